"""Integer inputs and outputs: a quantised graph without its outer conversions."""

import copy
from dataclasses import dataclass
from typing import Any

from torch import Tensor
from torch.fx import GraphModule, Node

from rushlight import graphs, origin
from rushlight.errors import ExportError
from rushlight.model import Tensors
from rushlight.quantising import DEQUANTIZE, QUANTIZE


@dataclass(frozen=True)
class Grid:
    """The arguments of a quantise or dequantise call."""

    scale: float
    zero_point: int
    lowest: int
    highest: int
    dtype: Any

    def apply(self, conversion: Any, tensor: Tensor) -> Tensor:
        result: Tensor = conversion(
            tensor, self.scale, self.zero_point, self.lowest, self.highest, self.dtype
        )
        return result


@dataclass(frozen=True)
class Boundary:
    """The conversions that are left to the caller. None stands for a tensor that was never float."""

    inputs: list[Grid | None]
    outputs: list[Grid | None]

    def encode(self, inputs: Tensors) -> Tensors:
        return _convert(QUANTIZE, self.inputs, inputs)

    def decode(self, outputs: Tensors) -> Tensors:
        return _convert(DEQUANTIZE, self.outputs, outputs)


def _convert(conversion: Any, grids: list[Grid | None], tensors: Tensors) -> Tensors:
    pairs = zip(grids, tensors, strict=True)
    return tuple(grid.apply(conversion, tensor) if grid else tensor for grid, tensor in pairs)


def _grid(conversion: Node) -> Grid:
    settings: Any = conversion.args[1:6]
    return Grid(*settings)


def strip(quantised: GraphModule) -> tuple[GraphModule, Boundary]:
    graph = copy.deepcopy(quantised)
    inputs = [_strip_input(index, node) for index, node in enumerate(graphs.inputs(graph))]
    results = graphs.outputs(graph)
    for index, node in enumerate(results):
        if node.target is not DEQUANTIZE and graphs.is_float(node):
            raise _refusal(f"output {index} comes from", node)
    outputs = [_grid(node) if node.target is DEQUANTIZE else None for node in results]
    graphs.set_outputs(
        graph, [graphs.operand(node) if node.target is DEQUANTIZE else node for node in results]
    )
    return graphs.tidy(graph), Boundary(inputs, outputs)


def _strip_input(index: int, node: Node) -> Grid | None:
    conversions = list(node.users)
    if not conversions or not graphs.is_float(node):
        return None
    for user in conversions:
        if user.target is not QUANTIZE or _grid(user) != _grid(conversions[0]):
            raise _refusal(f"input {index} goes to", user)
    grid = _grid(conversions[0])
    for conversion in conversions:
        graphs.replace(conversion, node)
    return grid


def _refusal(relation: str, node: Node) -> ExportError:
    return ExportError(
        f"--int8-io needs quantised inputs and outputs, but {relation} {origin.describe(node)}, which is in "
        f"float; move that step into the application, or drop the option{origin.source_line(node)}"
    )
