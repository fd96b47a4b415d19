"""A model with its inputs."""

import copy
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from rushlight.errors import ExportError

# The inputs, or the outputs, of one call.
Tensors = tuple[Tensor, ...]
# For each input, the dimensions whose size may change.
Shapes = tuple[dict[int, torch.export.Dim], ...]


@dataclass(frozen=True)
class Model:
    """A module in evaluation mode. Every calibration sample has the example's shapes and dtypes."""

    module: nn.Module
    example: Tensors
    calibration: Sequence[Tensors] = ()
    # Where the calibration samples came from, for the summary.
    calibration_source: str = "CalibrationInputs"
    # The layers and operators that are not to be quantised.
    keep_float: Sequence[str] = ()
    # Lines for the summary, about how it was loaded.
    notes: Sequence[str] = ()
    dynamic_shapes: Shapes | None = None

    @property
    def samples(self) -> Sequence[Tensors]:
        """The inputs that set the quantisation ranges."""
        return self.calibration or [self.example]


def call_each(module: nn.Module, calls: Iterable[Tensors]) -> list[Tensors]:
    """Makes the calls in order on one copy of the module, so that any state starts afresh."""
    instance = copy.deepcopy(module)
    with torch.no_grad():
        return [cloned(tree_leaves(instance(*cloned(inputs)))) for inputs in calls]


def cloned(tensors: Iterable[Tensor]) -> Tensors:
    """Copies tensors that a model might go on to change in place."""
    return tuple(tensor.detach().clone() for tensor in tensors)


def describe(tensors: Tensors) -> str:
    return ", ".join(f"{str(each.dtype).removeprefix('torch.')} {list(each.shape)}" for each in tensors)


def as_tensors(name: str, value: object) -> Tensors:
    """Checks something that the user gave as a tensor, or as a tuple of them."""
    items: Sequence[Any] = value if isinstance(value, tuple | list) else [value]
    if not items:
        raise ExportError(f"{name} holds no tensor")
    for item in items:
        if not isinstance(item, Tensor):
            raise ExportError(f"{name} must hold only tensors, not {type(item).__name__}")
    return cloned(items)
