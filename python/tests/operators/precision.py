"""Judges of one result. Each takes the array we gave, PyTorch's value and the call, and names any fault."""

from dataclasses import dataclass

import numpy as np
import torch
from running import as_array, difference, wrong_kind


def exact(actual, expected, call):
    return difference(actual, as_array(expected))


def unspecified(actual, expected, call):
    return wrong_kind(actual, as_array(expected))


def _largest_finite(tensors):
    arrays = (np.abs(as_array(each)) for each in tensors if each.is_floating_point() or each.is_complex())
    return max(float(each[np.isfinite(each)].max(initial=0)) for each in arrays)


@dataclass(frozen=True)
class Within:
    """Floats may differ by some multiples of their dtype's epsilon. Other dtypes may not differ."""

    wide: float
    """For float32 and float64."""
    narrow: float
    """For float16 and bfloat16, which are computed in float32 and rounded."""
    of_largest: bool = False
    """Where terms cancel, the error is relative to the largest operand or result."""
    computed_in: torch.dtype | None = None

    def __call__(self, actual, expected, call):
        if not (expected.is_floating_point() or expected.is_complex()):
            return exact(actual, expected, call)
        limits = torch.finfo(self.computed_in or expected.dtype)
        relative = limits.eps * (self.narrow if limits.bits == 16 else self.wide)
        # Helium flushes subnormal float32 values, and a subnormal float16 has fewer digits.
        absolute = limits.tiny * (relative if expected.dtype == torch.float16 else 1)
        if self.of_largest:
            absolute += relative * _largest_finite([expected, *call.tensors()])
        return difference(actual, as_array(expected), relative, absolute)


ROUNDED = Within(4, 1)
CANCELLING = Within(2, 1, of_largest=True)
SUMMED = Within(8, 2, of_largest=True)
