"""Quantises a graph for Cortex-M, and lowers it to the `cortex_m` operators."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from executorch.backends.cortex_m.edge_compile_config import cortex_m_edge_compile_config
from executorch.exir import to_edge_transform_and_lower
from torch.export import ExportedProgram
from torch.fx import GraphModule

from rushlight import graphs, layers, quantising
from rushlight.cortex_m import branches, layout, rows
from rushlight.cortex_m.quantizer import Quantizer, passes
from rushlight.model import Tensors
from rushlight.quantising import Quantised
from rushlight.targets import CortexM


def laid_out(inputs: Tensors, target: CortexM) -> Tensors:
    return tuple(each.contiguous() if target.explicit_layout else layout.arranged(each) for each in inputs)


def prepare(graph: GraphModule, example: Tensors, target: CortexM) -> GraphModule:
    """Consumes a graph without state, and gives a fresh one that the quantiser can do the most with."""
    layers.respell(graph)
    if target.explicit_layout:
        return graphs.plain(graphs.capture(graph, example))
    rows.widen(graph)
    return layout.channels_last(graph, example)


def quantise(graph: GraphModule, samples: Sequence[Tensors], target: CortexM) -> Quantised:
    """Consumes a prepared graph."""
    pairs = [
        [_quantise_branch(branch, calls, target) for branch, calls in branches.split(cond, samples)]
        for cond in graphs.calls(graph, branches.COND)
    ]
    result = quantising.quantise(graph, samples, Quantizer(target))
    for cond, pair in zip(graphs.calls(result.graph, branches.COND), pairs, strict=True):
        branches.join(cond, pair)
    graphs.tidy(result.graph)
    return result


def _quantise_branch(branch: GraphModule, calls: list[Tensors], target: CortexM) -> GraphModule:
    calls = [laid_out(each, target) for each in calls]
    graph = quantise(prepare(branch, calls[0], target), calls, target).graph
    graph.meta["example"] = calls[0]
    return graph


def capture(graph: GraphModule, example: Tensors, target: CortexM) -> ExportedProgram:
    """The quantised graph as a program, with its branches lowered already."""

    def lower_branch(branch: GraphModule) -> ExportedProgram:
        program: ExportedProgram = to_edge(
            {"forward": capture(branch, branch.meta["example"], target)}, target
        ).exported_program()
        return program

    graph = copy.deepcopy(graph)
    for node in graphs.calls(graph, branches.either):
        branches.splice(node, lower_branch)
    return torch.export.export(graphs.tidy(graph), example)


def to_edge(programs: Mapping[str, ExportedProgram], target: CortexM) -> Any:
    return to_edge_transform_and_lower(
        programs, passes(target), compile_config=cortex_m_edge_compile_config()
    )
