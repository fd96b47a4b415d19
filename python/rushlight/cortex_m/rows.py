"""Turns one-dimensional layers into two-dimensional ones on images of a single row.

The operators between them follow, so that a stack of such layers changes its layout only at its ends.
"""

from typing import Any

import torch
from torch.fx import GraphModule, Node
from torch.fx.node import map_arg

from rushlight import graphs
from rushlight.graphs import add_call, arguments, aten, operand, shape

_TWO_DIMENSIONAL: dict[object, object] = {
    aten.conv1d.default: aten.conv2d.default,
    aten.conv_transpose1d.default: aten.conv_transpose2d.input,
    aten.max_pool1d.default: aten.max_pool2d.default,
    aten.avg_pool1d.default: aten.avg_pool2d.default,
    aten.adaptive_avg_pool1d.default: aten.adaptive_avg_pool2d.default,
}
# What each of their settings is along the new dimension.
_ACROSS = {"kernel_size": 1, "stride": 1, "dilation": 1, "output_size": 1, "padding": 0, "output_padding": 0}
# Elementwise, though PyTorch does not tag them so.
_ACTIVATIONS = (aten.hardswish.default, aten.hardsigmoid.default, aten.hardtanh.default)


class _Widener:
    def __init__(self) -> None:
        # For each [N, C, L] tensor that has one, the [N, C, 1, L] image of the same values.
        self.images: dict[Node, Node] = {}

    def visit(self, node: Node) -> None:
        if node.target in _TWO_DIMENSIONAL and len(shape(operand(node))) == 3:
            result: Node | None = self._layer(node)
        elif any(source in self.images for source in node.all_input_nodes):
            result = self._follower(node)
        else:
            return
        if result is not None:
            narrow = add_call(
                node, aten.reshape.default, add_call(node, aten.contiguous.default, result), shape(node)
            )
            graphs.replace(node, narrow)
            if len(shape(narrow)) == 3:
                self.images[narrow] = result

    def _image(self, tensor: Node, user: Node) -> Node:
        if tensor in self.images or not shape(tensor):
            return self.images.get(tensor, tensor)
        *outer, length = [1] * (3 - len(shape(tensor))) + shape(tensor)
        if (value := graphs.constant(tensor)) is not None:
            return graphs.add_attribute(user, value.reshape(*outer, 1, length))
        image = add_call(user, aten.reshape.default, tensor, [*outer, 1, length])
        return add_call(user, aten.contiguous.default, image, memory_format=torch.channels_last)

    def _layer(self, node: Node) -> Node:
        def widened(name: str, value: Any) -> Any:
            if name in ("self", "input", "weight"):
                return self._image(value, node)
            # A pool's stride is empty if it is the size of the kernel.
            return [_ACROSS[name], *value] if name in _ACROSS and value else value

        values = (widened(name, value) for name, value in arguments(node).items())
        return add_call(node, _TWO_DIMENSIONAL[node.target], *values)

    def _follower(self, node: Node) -> Node | None:
        """The same work on images, for an operator that can do it."""
        if not isinstance(node.target, torch._ops.OpOverload) or not graphs.is_float(node):
            return None
        given = arguments(node)
        if node.target is aten.mean.dim and given["dim"] in ([2], [-1]) and given["dtype"] is None:
            return add_call(node, aten.mean.dim, self.images[operand(node)], [2, 3], True)
        if len(shape(node)) != 3:
            return None
        if node.target in (aten.cat.default, aten.slice.Tensor):
            given["dim"] = (0, 1, 3)[given["dim"]]
            args, kwargs = tuple(given.values()), {}
        elif (
            (node.target is aten.pad.default and given["mode"] == "constant" and len(given["pad"]) == 2)
            or torch.Tag.pointwise in node.target.tags
            or node.target in _ACTIVATIONS
        ) and not any(isinstance(each, Node) for each in node.kwargs.values()):
            args, kwargs = node.args, node.kwargs
        else:
            return None
        return add_call(node, node.target, *map_arg(args, lambda each: self._image(each, node)), **kwargs)


def widen(graph: GraphModule) -> None:
    widener = _Widener()
    for node in graphs.calls(graph):
        widener.visit(node)
    graphs.tidy(graph)
