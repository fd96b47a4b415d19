"""Takes the branches of `torch.cond` out of a graph and puts them back.

The exporter converts only the outermost graph, so each branch goes through it as a model of its own.
"""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from executorch.backends.arm.common.annotation_meta import ArmAnnotationInfo
from torch import Tensor
from torch.export import ExportedProgram
from torch.fx import GraphModule, Interpreter, Node
from torch.fx.traceback import preserve_node_meta

from rushlight import graphs
from rushlight.model import Tensors

COND = torch.ops.higher_order.cond


def either(test: Tensor, if_true: GraphModule, if_false: GraphModule, operands: Tensors) -> Any:
    """Stands for `torch.cond` where branches hold their own weights, which it does not allow."""
    return (if_true if test else if_false)(*operands)


def _operands(cond: Node) -> list[Node]:
    operands: Any = cond.args[3]
    return list(operands)


def split(cond: Node, samples: Sequence[Tensors]) -> list[tuple[GraphModule, list[Tensors]]]:
    """Both branches with their weights moved inside, each with the operands of the samples that take it.

    If none does, it gets those of all the samples.
    """
    graph, test, operands = cond.graph.owning_module, graphs.operand(cond), _operands(cond)
    assert isinstance(graph, GraphModule)
    weights = [graphs.constant(each) for each in operands]
    varying = [each for each, weight in zip(operands, weights, strict=True) if weight is None]
    seen = graphs.watch(graph, samples, [each.name for each in (test, *varying)])
    calls = [tuple(seen[each.name][index] for each in varying) for index in range(len(samples))]

    branches = []
    for position, outcome in ((1, True), (2, False)):
        branch = copy.deepcopy(graphs.attribute(graphs.operand(cond, position)))
        first = graphs.after_inputs(branch)
        for parameter, weight in zip(graphs.inputs(branch), weights, strict=True):
            if weight is not None:
                graphs.replace(parameter, graphs.add_attribute(first, weight))
        taken = [call for call, result in zip(calls, seen[test.name], strict=True) if bool(result) == outcome]
        branches.append((graphs.tidy(branch), taken or calls))
    return branches


def join(cond: Node, branches: Sequence[GraphModule]) -> None:
    """Makes the node call `either` with branches that came from `split`."""
    varying = tuple(each for each in _operands(cond) if graphs.constant(each) is None)
    cond.target = either
    cond.args = (cond.args[0], *(graphs.add_attribute(cond, each, "branch") for each in branches), varying)


def splice(node: Node, lower: Callable[[GraphModule], ExportedProgram]) -> None:
    """Makes a call of `either` a call of `torch.cond`, between the lowered forms of its branches."""
    programs = [lower(graphs.attribute(graphs.operand(node, position))) for position in (1, 2)]
    branches = [graphs.plain(program) for program in programs]
    weights = [list(branch.graph.find_nodes(op="get_attr")) for branch in branches]
    weights = [[each for each in found if isinstance(graphs.attribute(each), Tensor)] for found in weights]
    hoisted = [graphs.add_attribute(node, graphs.attribute(each)) for found in weights for each in found]

    for branch in branches:
        # Each takes the weights of both, since they share one list of operands.
        parameters = [graphs.add_input(branch, f"shared_{index}") for index in range(len(hoisted))]
        for weight, parameter in zip((each for found in weights for each in found), parameters, strict=True):
            if weight.graph is branch.graph:
                graphs.replace(weight, parameter)
        for each in branch.graph.nodes:
            # Otherwise the passes over the outer graph would convert it again.
            notes = each.meta.get("custom", {})
            each.meta["custom"] = {
                key: notes[key] for key in notes if key != ArmAnnotationInfo.CUSTOM_META_KEY
            }

    def cond(test: Tensor, operands: Tensors) -> Any:
        return COND(test, *(_with_notes(branch) for branch in branches), operands)

    node.target = cond
    node.args = (node.args[0], (*_operands(node), *hoisted))


def _with_notes(branch: GraphModule) -> Callable[..., Any]:
    """The branch as a function that, when traced, passes on its nodes' origins."""

    def run(*operands: Tensor) -> Any:
        with preserve_node_meta():
            return Interpreter(branch).run(*operands)

    return run
