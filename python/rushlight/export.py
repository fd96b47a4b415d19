"""One checked export, and its summary."""

from dataclasses import dataclass

from rushlight.check import Fidelity, check, refuse_state
from rushlight.errors import explained
from rushlight.executor import Executor
from rushlight.lowering import Method, computes_in_float, lower
from rushlight.model import Model
from rushlight.targets import CortexM, Target


@dataclass(frozen=True)
class Export:
    pte: bytes
    summary: list[str]


def export(model: Model, target: Target, executor: Executor) -> Export:
    """Exports the model as the method `forward`. Raises ExportError rather than return a wrong one."""
    if isinstance(target, CortexM):
        with explained("the model fails on its calibration data"):
            refuse_state(model)
    with explained("the exporter cannot convert the model"):
        program = lower({"forward": model}, target)
    method = program.methods["forward"]
    with explained("the export could not be checked"):
        fidelity = check(model, target, program.pte, method, executor)

    summary = _quantisation(model, method) if isinstance(target, CortexM) else []
    return Export(program.pte, summary + _fidelity(fidelity))


def _quantisation(model: Model, method: Method) -> list[str]:
    lines = [
        f"calibrated on {len(model.calibration)} sample(s) from CalibrationInputs"
        if model.calibration
        else "calibrated on the example input alone; define CalibrationInputs with real inputs for accuracy"
    ]
    if in_float := computes_in_float(method):
        lines.append(f"not on int8 kernels: {', '.join(in_float)}")
    return lines


def _fidelity(fidelity: Fidelity) -> list[str]:
    lines = [f"checked on the executor over {fidelity.calls} calls"]
    for output, difference in enumerate(fidelity.from_original):
        lines.append(f"output {output} differs from PyTorch by {difference}")
        if fidelity.from_quantised:
            lines.append(
                f"output {output} differs from the quantised graph by {fidelity.from_quantised[output]}"
            )
    return lines
