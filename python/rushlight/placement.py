"""Where each operator of a lowered method runs, why, and roughly what it costs there."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from executorch.exir import memory
from executorch.exir.delegate import executorch_call_delegate
from torch import Tensor
from torch._ops import HigherOrderOperator
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.utils._pytree import tree_leaves

from rushlight import graphs, origin
from rushlight.targets import EthosU, Target


class Place(Enum):
    NPU = "on the NPU"
    DELEGATE = "in the delegate"
    INT8 = "on int8 kernels"
    FLOAT = "in float"
    CONVERSION = "converting to and from float"


@dataclass(frozen=True)
class Placed:
    node: Node
    place: Place
    # Multiply-accumulates for a product, and elements for anything else.
    operations: int
    cost: float


@dataclass(frozen=True)
class _Rates:
    """Instructions for an operation: round figures from the benchmarks, good only for ranking."""

    product: float
    element: float


_HELIUM = _Rates(0.2, 1.5), _Rates(0.9, 2)
_DSP_AND_FPU = _Rates(1.3, 10), _Rates(3, 10)
_PLAIN = _Rates(4, 15), _Rates(100, 100)
# Those of int8 and of float, for each core that costs are given for.
_RATES = {"cortex-m55": _HELIUM, "cortex-m3": _PLAIN, "cortex-m0plus": _PLAIN}

_FREE = (operator.getitem, memory.alloc)


def place(program: ExportedProgram, target: Target, core: str) -> list[Placed]:
    """Both branches of a condition count, and a loop's body counts once."""
    integer, floating = _RATES.get(core, _DSP_AND_FPU)
    placed = []
    for node, delegated in _working_nodes(program):
        products = _products(node)
        operations = products or max((int(each.numel()) for each in _tensors(node)[:2]), default=1)
        in_float = any(each.is_floating_point() for each in _tensors(node))
        if not delegated:
            where = Place.CONVERSION if _is_conversion(node) else Place.FLOAT if in_float else Place.INT8
            rates = floating if in_float else integer
        elif _is_conversion(node):
            continue
        elif isinstance(target, EthosU):
            macs_per_cycle = int(target.npu.rpartition("-")[2])
            where, rates = Place.NPU, _Rates(2 / macs_per_cycle, 32 / macs_per_cycle)
        else:
            where, rates = Place.DELEGATE, integer if target.quantization else floating
        placed.append(
            Placed(node, where, operations, operations * (rates.product if products else rates.element))
        )
    return placed


def _working_nodes(program: ExportedProgram) -> Iterator[tuple[Node, bool]]:
    """The nodes that do work on each call, and whether a delegate does it."""
    signature = program.graph_signature
    state = {
        name
        for name, buffer in signature.inputs_to_buffers.items()
        if buffer in signature.buffers_to_mutate.values()
    }
    varying = {
        node for node in graphs.inputs(program.graph_module) if node.name in {*signature.user_inputs, *state}
    }
    yield from _walk(program.graph_module, varying)


def _walk(graph: GraphModule, varying: set[Node]) -> Iterator[tuple[Node, bool]]:
    for node in graphs.calls(graph):
        if varying.isdisjoint(node.all_input_nodes):
            continue
        varying.add(node)
        parts = [graphs.attribute(each) for each in node.all_input_nodes if each.op == "get_attr"]
        if node.target is executorch_call_delegate:
            yield from ((each, True) for each, _ in _working_nodes(parts[0].original_module))
        elif isinstance(node.target, HigherOrderOperator):
            for subgraph in parts:
                yield from _walk(subgraph, set(graphs.inputs(subgraph)))
        elif node.target not in _FREE and _tensors(node):
            yield node, False


def _tensors(node: Node) -> list[Tensor]:
    """Its first result, and then its operands."""
    values = [tree_leaves(each.meta.get("val"))[:1] for each in (node, *node.all_input_nodes)]
    return [value for found in values for value in found if isinstance(value, Tensor)]


def name(node: Node) -> str:
    """Such as `cortex_m.quantized_conv2d`."""
    return str(getattr(node.target, "__name__", node.target)).removesuffix(".default")


def _is_conversion(node: Node) -> bool:
    return "quantize_per_" in name(node)


def _products(node: Node) -> int:
    kind = name(node).partition(".")[2]
    if kind in ("mm", "bmm", "addmm", "linear", "quantized_linear", "quantized_batch_matmul"):
        return int(node.meta["val"].numel() * graphs.shape(graphs.operand(node, int(kind == "addmm")))[-1])
    if kind != "convolution" and "conv2d" not in kind:
        return 0
    is_transposed = "transpose" in kind or (kind == "convolution" and node.args[6])
    image = (graphs.operand(node) if is_transposed else node).meta["val"]
    pixels = image.numel() // image.shape[-1 if kind.endswith("_nhwc") else 1]
    return int(pixels * graphs.operand(node, 1).meta["val"].numel())


def reason(placed: Placed) -> str:
    """Why it is not in the fastest place."""
    return origin.fallback_reason(placed.node) or "the exporter left it there"
