"""Calibrates and quantises a graph with any backend's quantiser."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from torch.fx import GraphModule, Node
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from rushlight import graphs, origin
from rushlight.errors import ExportError
from rushlight.model import Tensors, cloned

QUANTIZE = torch.ops.quantized_decomposed.quantize_per_tensor.default
DEQUANTIZE = torch.ops.quantized_decomposed.dequantize_per_tensor.default
INSIDE_CONTROL_FLOW = "the exporter cannot convert it inside control flow"


@dataclass(frozen=True)
class Quantised:
    """Two graphs in which a node has the same name."""

    # Float operators between quantise and dequantise pairs.
    graph: GraphModule
    in_float: GraphModule


class KeptInFloat:
    """Finds the nodes that a quantiser must leave alone."""

    def find_nodes(self, model: GraphModule) -> Iterator[Node]:
        return (node for node in model.graph.nodes if origin.is_kept_in_float(node))


def keep_in_float(graph: GraphModule, names: Iterable[str]) -> None:
    """Marks each layer or operator of these names."""
    nodes = graphs.all_calls(graph)
    for name in names:
        named = [
            node
            for node in nodes
            if origin.operator(node).rstrip("_") == name or f"{origin.layer(node)}.".startswith(f"{name}.")
        ]
        if not named:
            layers = sorted({origin.layer(node).partition(".")[0] for node in nodes} - {""})
            operators = sorted({origin.operator(node).rstrip("_") for node in nodes})
            raise ExportError(
                f"--keep-float names '{name}', which is no layer or operator of the model; "
                f"it has {', '.join(layers + operators)}"
            )
        for node in named:
            origin.keep_in_float(node, f"--keep-float {name}")


def quantise(graph: GraphModule, samples: Sequence[Tensors], quantizer: Any) -> Quantised:
    """Consumes a freshly captured graph."""
    if graphs.calls(graph, QUANTIZE, DEQUANTIZE):
        raise ExportError("the model is already quantised; give the float model, and its calibration data")
    keep_control_flow_in_float(graph)
    decompose = quantizer.transform_for_annotation
    with mock.patch.object(
        quantizer, "transform_for_annotation", lambda each: origin.unshared(decompose(each))
    ):
        observed = prepare_pt2e(origin.unshared(graph), quantizer)
    in_float = copy.deepcopy(observed)
    for observer in [node for node in in_float.graph.nodes if node.op == "call_module"]:
        graphs.replace(observer, graphs.operand(observer))
    for sample in samples:
        observed(*cloned(sample))
    # Removing the observers that way would also remove any branch that lies within a branch.
    with mock.patch.object(GraphModule, "delete_all_unused_submodules"):
        converted = convert_pt2e(observed)
    return Quantised(graphs.rebuilt(converted), graphs.rebuilt(graphs.tidy(in_float)))


def keep_control_flow_in_float(graph: GraphModule) -> None:
    """The quantisers take a branch or a loop for a copy, and pass it integers that it reads as floats."""
    for node in graphs.calls(graph):
        if isinstance(node.target, torch._ops.HigherOrderOperator):
            for each in (node, *node.users):
                origin.keep_in_float(each, "control flow")
    for subgraph in list(graphs.with_subgraphs(graph))[1:]:
        for node in subgraph.graph.nodes:
            origin.keep_in_float(node, INSIDE_CONTROL_FLOW)
