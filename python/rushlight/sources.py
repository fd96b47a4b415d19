"""Where a model comes from: a model file, a saved program, or the name of a pretrained one."""

import copy
import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from rushlight import calibration, dynamic, graphs, pretrained
from rushlight.errors import ExportError, explained
from rushlight.model import Model, as_tensors, cloned, describe


def load_model(source: str | Path, calibration_data: Sequence[Path] = ()) -> Model:
    """Loads a model, and checks that it runs on its example. `calibration_data` replaces its own."""
    path, transform = Path(source), None
    if pretrained.is_name(str(source)):
        module, transform = pretrained.load(str(source))
        photographs = pretrained.photographs(transform)
        origin = "the photographs that scikit-image ships; give your own with --calibration-data"
        model = Model(module, photographs[0], photographs, origin)
    elif path.suffix not in (".py", ".pt2"):
        raise ExportError(
            f"{source} is not a model to export; give a .py or .pt2 file, timm/NAME or torchvision/NAME"
        )
    elif not path.is_file():
        raise ExportError(f"there is no model file at {path}")
    else:
        model = _from_program(path) if path.suffix == ".pt2" else _from_python(path, not calibration_data)

    if calibration_data:
        samples = calibration.read(calibration_data, model.example, transform)
        model = replace(model, calibration=samples, calibration_source=", ".join(map(str, calibration_data)))
    problem = f"the model fails on its example input ({describe(model.example)})"
    with explained(problem, "mend the model, or give it the inputs that it expects"), torch.no_grad():
        outputs = copy.deepcopy(model.module)(*cloned(model.example))
    as_tensors("the model's result", tree_leaves(outputs))
    return model


def _from_python(path: Path, with_calibration: bool) -> Model:
    with explained(f"{path} failed to load", "mend the model file; --verbose shows the whole traceback"):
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
    example = as_tensors("ModelInputs", names["ModelInputs"])
    shapes = dynamic.checked(names["DynamicShapes"], example) if "DynamicShapes" in names else None
    model = Model(_for_inference(module), example, dynamic_shapes=shapes)
    if not with_calibration or "CalibrationInputs" not in names:
        return model

    if not isinstance(given := names["CalibrationInputs"], Iterable):
        raise ExportError("CalibrationInputs must be an iterable of samples, each like ModelInputs")
    with explained("CalibrationInputs failed to give its samples"):
        samples = [
            calibration.checked(f"CalibrationInputs[{index}]", item, example)
            for index, item in enumerate(given)
        ]
    if not samples:
        raise ExportError("CalibrationInputs is empty; add samples or remove it")
    return replace(model, calibration=samples)


def _for_inference(module: nn.Module) -> nn.Module:
    # An exported graph refuses `eval`: it stays in the mode that it was traced in.
    return module if isinstance(module, torch.fx.GraphModule) else module.eval()


def _run(path: Path) -> dict[str, Any]:
    """Runs the file as a module that stays importable, since tracing looks up its globals by name."""
    module = sys.modules["rushlight_model"] = ModuleType("rushlight_model")
    module.__file__ = str(path)
    sys.path.insert(0, str(path.parent))  # As for a script: it can import its neighbours.
    torch.manual_seed(0)  # A file that draws random weights or inputs gives the same export each time.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return vars(module)


def _from_program(path: Path) -> Model:
    remedy = f"save it with torch.export.save, from PyTorch {torch.__version__.partition('+')[0]} or older"
    with explained(f"{path} failed to load", remedy), path.open("rb") as file:
        program = torch.export.load(file)
    if not program.example_inputs:
        raise ExportError(f"{path} was saved without its example inputs; keep them in program.example_inputs")
    leaves = tree_leaves(program.example_inputs)
    example = as_tensors(f"the example in {path}", [leaf for leaf in leaves if isinstance(leaf, Tensor)])
    graph = graphs.plain(program)
    for node, leaf in zip(graphs.inputs(graph), leaves, strict=True):
        # Exporting has fixed any other argument's value.
        if not isinstance(leaf, Tensor) and not node.users:
            graph.graph.erase_node(node)
    for node in graphs.calls(graph):
        if isinstance(node.target, torch._ops.OpOverload):
            settings = graphs.arguments(node)
            if settings.get("training") or (settings.get("train") and settings.get("p")):
                raise ExportError(
                    f"{path} was exported in training mode; call model.eval() and export it again"
                )
    fixed = f"its dynamic dimensions are fixed at those of its example: {describe(example)}"
    return Model(graphs.tidy(graph), example, notes=[fixed] if program.range_constraints else [])
