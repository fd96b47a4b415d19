"""A model with its inputs, and the model files that define one."""

import copy
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from rushlight.errors import ExportError, explained

# The inputs, or the outputs, of one call.
Tensors = tuple[Tensor, ...]


@dataclass(frozen=True)
class Model:
    """A module in evaluation mode. Every calibration sample has the example's shapes and dtypes."""

    module: nn.Module
    example: Tensors
    calibration: Sequence[Tensors] = ()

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


def load_model(path: Path) -> Model:
    """Runs a model file, and checks that its model runs on its example input."""
    if not path.is_file():
        raise ExportError(f"there is no model file at {path}")
    if path.suffix != ".py":
        raise ExportError(f"{path} is not a Python file; export takes a .py file that defines the model")
    with explained(f"{path} failed to load"):
        names = _run(path.resolve())

    for name, meaning in (
        ("ModelUnderTest", "an instance of your torch.nn.Module"),
        ("ModelInputs", "a tuple of example tensors, such as (torch.rand(1, 3, 32, 32),)"),
    ):
        if name not in names:
            raise ExportError(f"{path} does not define {name}; set it to {meaning}")
    module = names["ModelUnderTest"]
    if not isinstance(module, nn.Module):
        raise ExportError(f"ModelUnderTest must be an instance of torch.nn.Module, not {module!r}")
    example = _tensors("ModelInputs", names["ModelInputs"])
    calibration = _calibration(names["CalibrationInputs"], example) if "CalibrationInputs" in names else []

    with explained(f"ModelUnderTest fails on ModelInputs ({describe(example)})"), torch.no_grad():
        outputs = copy.deepcopy(module.eval())(*cloned(example))
    _tensors("the result of ModelUnderTest", tree_leaves(outputs))
    return Model(module, example, calibration)


def describe(tensors: Tensors) -> str:
    return ", ".join(f"{str(each.dtype).removeprefix('torch.')} {list(each.shape)}" for each in tensors)


def _run(path: Path) -> dict[str, Any]:
    """Runs the file as a module that stays importable, since tracing looks up its globals by name."""
    module = sys.modules["rushlight_model"] = ModuleType("rushlight_model")
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))  # As for a script: it can import its neighbours.
    torch.manual_seed(0)  # A file that draws random weights or inputs gives the same export each time.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return vars(module)


def _tensors(name: str, value: object) -> Tensors:
    items: Sequence[Any] = value if isinstance(value, tuple | list) else [value]
    if not items:
        raise ExportError(f"{name} holds no tensor")
    for item in items:
        if not isinstance(item, Tensor):
            raise ExportError(f"{name} must hold only tensors, not {type(item).__name__}")
    return cloned(items)


def _calibration(value: object, example: Tensors) -> list[Tensors]:
    if not isinstance(value, Iterable):
        raise ExportError("CalibrationInputs must be an iterable of samples, each like ModelInputs")
    with explained("CalibrationInputs failed to give its samples"):
        samples = [_tensors(f"CalibrationInputs[{index}]", item) for index, item in enumerate(value)]
    if not samples:
        raise ExportError("CalibrationInputs is empty; add samples or remove it")
    for index, sample in enumerate(samples):
        if describe(sample) != describe(example):
            raise ExportError(
                f"CalibrationInputs[{index}] is {describe(sample)}, but ModelInputs is {describe(example)}; "
                "each sample must match it, batch dimension included"
            )
        if not all(tensor.isfinite().all() for tensor in sample):
            raise ExportError(f"CalibrationInputs[{index}] holds NaN or infinity")
    return samples
