"""How far one set of results is from another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from rushlight.errors import ExportError
from rushlight.model import Tensors, describe


@dataclass(frozen=True)
class Difference:
    """Describes one output over several calls. Neither side's NaN or infinity hides an error."""

    signal_rms: float
    error_rms: float
    largest: float
    worst_call: int
    # Indices and flags are right or wrong, so their signal is 1 and their error the share that is wrong.
    discrete: bool = False

    @property
    def relative(self) -> float:
        if self.error_rms == 0:
            return 0.0
        return self.error_rms / self.signal_rms if self.signal_rms else math.inf

    def __str__(self) -> str:
        if self.discrete:
            return f"{100 * self.relative:.3g}% of its elements"
        return f"{100 * self.relative:.3g}% RMS, at most {self.largest:.3g}"


def differences(actual: Sequence[Tensors], expected: Sequence[Tensors]) -> list[Difference]:
    """Compares the results of the same calls, giving one Difference for each output."""
    for got, wanted in zip(actual, expected, strict=True):
        if describe(got) != describe(wanted):
            raise ExportError(f"the export returns {describe(got)}, but PyTorch returns {describe(wanted)}")
    return [_difference(_rows(actual, output), _rows(expected, output)) for output in range(len(expected[0]))]


def _rows(calls: Sequence[Tensors], output: int) -> list[Tensor]:
    return [outputs[output].flatten() for outputs in calls]


def _difference(actual_rows: list[Tensor], expected_rows: list[Tensor]) -> Difference:
    actual, expected = torch.cat(actual_rows), torch.cat(expected_rows)
    if not expected.numel():
        return Difference(0, 0, 0, 0)

    def worst_call(errors: Tensor) -> int:
        rows = torch.split(errors, [len(row) for row in expected_rows])
        return int(torch.stack([row.sum() for row in rows]).argmax())

    if not expected.is_floating_point():
        wrong = (actual != expected).double()
        return Difference(1, float(wrong.mean()), float(wrong.max()), worst_call(wrong), discrete=True)
    actual, expected = actual.double(), expected.double()
    same = actual.isclose(expected, rtol=0, atol=0, equal_nan=True)
    error = (actual - expected).abs().nan_to_num(nan=math.inf, posinf=math.inf).masked_fill(same, 0)
    return Difference(
        signal_rms=_rms(expected.nan_to_num(nan=0, posinf=0, neginf=0)),
        error_rms=_rms(error),
        largest=float(error.max()),
        worst_call=worst_call(error.square()),
    )


def _rms(values: Tensor) -> float:
    return float(values.square().mean().sqrt())
