"""Puts images in the channels-last layout, without which the quantiser leaves a convolution in float."""

import torch
from torch import Tensor
from torch.fx import GraphModule, Node

from rushlight import graphs
from rushlight.graphs import add_call, aten, operand, shape
from rushlight.model import Tensors

_ON_IMAGES = (
    aten.conv2d.default,
    aten.conv_transpose2d.input,
    aten.max_pool2d.default,
    aten.avg_pool2d.default,
    aten.adaptive_avg_pool2d.default,
)


def _format(rank: int) -> torch.memory_format:
    return torch.channels_last if rank == 4 else torch.contiguous_format


def arranged(tensor: Tensor) -> Tensor:
    return tensor.clone(memory_format=_format(tensor.dim()))


def _arrange(tensor: Node, user: Node) -> Node:
    return add_call(user, aten.contiguous.default, tensor, memory_format=_format(len(shape(tensor))))


def channels_last(graph: GraphModule, example: Tensors) -> GraphModule:
    """Consumes the graph, and captures it afresh for inputs that are `arranged`."""
    for each in graphs.with_subgraphs(graph):
        # The usual x.view(batch, -1) after a convolution is an error on a channels-last tensor.
        for node in graphs.calls(each, aten.view.default, aten._unsafe_view.default):
            node.target = aten.reshape.default
        # An image can come from a reshape or a permutation as well as from the input.
        for node in graphs.calls(each, *_ON_IMAGES):
            node.update_arg(0, _arrange(operand(node), node))
        for node in graphs.calls(each, torch.ops.higher_order.cond):
            _fix_layouts_around(node)
    for each in graphs.with_subgraphs(graph):
        each.recompile()

    graph = graphs.plain(graphs.capture(graph.to(memory_format=torch.channels_last), example))
    for node in graphs.calls(graph, aten.contiguous.default):
        if operand(node).meta["val"].stride() == node.meta["val"].stride():
            graphs.replace(node, operand(node))
    return graphs.tidy(graph)


def _fix_layouts_around(cond: Node) -> None:
    """Each branch is converted alone, and the two must agree on how their tensors lie."""
    operands = cond.args[3]
    assert isinstance(operands, tuple | list)
    cond.update_arg(3, tuple(_arrange(each, cond) if isinstance(each, Node) else each for each in operands))
    for branch in (graphs.attribute(operand(cond, index)) for index in (1, 2)):
        end = branch.graph.output_node()
        copies = [
            add_call(end, aten.clone.default, each, memory_format=_format(len(shape(each))))
            for each in graphs.outputs(branch)
        ]
        graphs.set_outputs(branch, copies)
