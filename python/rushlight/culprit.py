"""After a failed check, finds the first operator that goes wrong."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace

from torch.fx import GraphModule, Node
from torchao.quantization.pt2e.quantizer.quantizer import Q_ANNOTATION_KEY

from rushlight import graphs, origin, running, tolerance
from rushlight.difference import Difference, differences
from rushlight.executor import Executor
from rushlight.lowering import Source, serialise
from rushlight.model import Tensors
from rushlight.quantising import DEQUANTIZE, QUANTIZE
from rushlight.targets import Target

# Well under the executor's limit on a method's outputs.
_OUTPUTS_PER_EXPORT = 24


@dataclass(frozen=True)
class Culprit:
    node: Node
    difference: Difference

    def __str__(self) -> str:
        name = f"input '{self.node.name}'" if self.node.op == "placeholder" else origin.describe(self.node)
        return f"\n  it first goes wrong at {name}, by {self.difference}{origin.source_line(self.node)}"


def _checkpoints(source: Source) -> dict[Node, Node]:
    """The operators whose results exist in the program, each with the node that gives its own in float."""
    in_float = {node.name for node in source.in_float.graph.nodes}
    found = {}
    for node in graphs.inputs(source.graph) + graphs.calls(source.graph):
        if (
            node.name not in in_float
            or not graphs.is_float(node)
            or (node.is_impure() and node.op != "placeholder")
        ):
            continue
        conversions = [each for user in node.users if user.target is QUANTIZE for each in user.users]
        annotation = node.meta.get(Q_ANNOTATION_KEY)
        if conversions and conversions[0].target is DEQUANTIZE:
            found[node] = conversions[0]
        elif not (annotation and any(annotation.input_qspec_map.values())):
            found[node] = node
    return found


def _values(graph: GraphModule, calls: Sequence[Tensors], nodes: Sequence[Node]) -> list[Tensors]:
    seen = graphs.watch(graph, calls, [node.name for node in nodes])
    return list(zip(*(seen[node.name] for node in nodes), strict=True))


def first_lost(source: Source, calls: Sequence[Tensors]) -> Culprit | None:
    """Where the quantised graph leaves the float one behind."""
    points = _checkpoints(source)
    quantised = _values(source.graph, calls, list(points.values()))
    losses = differences(quantised, _values(source.in_float, calls, list(points)))
    return next(
        (Culprit(*pair) for pair in zip(points, losses, strict=True) if tolerance.is_lost(pair[1])), None
    )


def first_miscompiled(
    source: Source, target: Target, executor: Executor, calls: Sequence[Tensors]
) -> Culprit | None:
    """Where the program leaves its graph. Exports the graph again with its inner results as its outputs."""
    if target.quantization:
        target = replace(target, quantization=replace(target.quantization, integer_io=False))
    points = [pair for pair in _checkpoints(source).items() if pair[0].op != "placeholder"]
    for start in range(0, len(points), _OUTPUTS_PER_EXPORT):
        nodes, results = zip(*points[start : start + _OUTPUTS_PER_EXPORT], strict=True)
        graph = copy.deepcopy(source.graph)
        by_name = {node.name: node for node in graph.graph.nodes}
        graphs.set_outputs(graph, [by_name[node.name] for node in results])
        program = serialise({"forward": replace(source, graph=graphs.tidy(graph))}, target)

        expected = _values(source.graph, calls, results)
        found = differences(running.run(program, executor, calls).results, expected)
        losses = differences(expected, _values(source.in_float, calls, nodes))
        for node, difference, loss, value in zip(nodes, found, losses, expected[0], strict=True):
            if (
                tolerance.exceeds_rounding(difference, loss)
                if target.quantization
                else tolerance.exceeds_float_noise(difference, value.dtype)
            ):
                return Culprit(node, difference)
    return None
