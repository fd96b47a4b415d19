"""Inputs whose sizes change from call to call, within bounds."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.export import Dim

from rushlight.errors import ExportError
from rushlight.model import Shapes, Tensors

_FORM = '({0: torch.export.Dim("batch", max=8)}, None)'


def checked(given: Any, example: Tensors) -> Shapes:
    """Checks the user's DynamicShapes."""
    if not isinstance(given, Sequence) or len(given) != len(example):
        raise ExportError(f"DynamicShapes must have an entry for each of ModelInputs, such as {_FORM}")
    for index, (dims, tensor) in enumerate(zip(given, example, strict=True)):
        if not isinstance(dims, Mapping | None) or not set(dims or {}) <= set(range(tensor.dim())):
            raise ExportError(f"DynamicShapes[{index}] must map dimensions of its input, as in {_FORM}")
        if not all(isinstance(dim, Dim) and isinstance(dim.max, int) for dim in (dims or {}).values()):
            raise ExportError(
                f"DynamicShapes[{index}] must hold only Dims with a max, to size the memory, as in {_FORM}"
            )
    return tuple(dict(dims or {}) for dims in given)


def at_bounds(shapes: Shapes, sample: Tensors) -> list[Tensors]:
    """The sample cut to its least sizes, and repeated to its greatest."""
    results = []
    for greatest in (False, True):
        tensors = list(sample)
        for index, dims in enumerate(shapes):
            for axis, dim in dims.items():
                kept = torch.arange(_bound(dim, greatest)) % sample[index].size(axis)
                tensors[index] = tensors[index].index_select(axis, kept)
        results.append(tuple(tensors))
    return results


def _bound(dim: Any, greatest: bool) -> int:
    # A dimension such as `2 * tokens` follows its root.
    if hasattr(dim, "root"):
        return int(dim.fn(_bound(dim.root, greatest)))
    return int(dim.max if greatest else max(dim.min, 1))
