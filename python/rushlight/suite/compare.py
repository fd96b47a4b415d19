"""Measures how far outputs are from the expected ones, and says when that is too far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rushlight.suite.case import Array


@dataclass(frozen=True)
class Tolerance:
    """An element may be off by `absolute + relative * |expected|`. NaN and infinity must match."""

    absolute: float = 0.0
    relative: float = 0.0


@dataclass(frozen=True)
class OutputError:
    largest: float
    mean: float
    snr_db: float


def widened(values: Array) -> Array:
    return values.astype(np.complex128 if np.iscomplexobj(values) else np.float64)


def magnitudes(values: Array) -> Array:
    """With zero for NaN and infinity."""
    return np.asarray(np.nan_to_num(np.abs(widened(values)), nan=0, posinf=0))


def distances(actual: Array, expected: Array) -> Array:
    """Zero where both sides hold the same NaN or infinity, and infinite where only one does."""
    same = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    with np.errstate(all="ignore"):
        apart = np.nan_to_num(np.abs(widened(actual) - widened(expected)), nan=math.inf, posinf=math.inf)
    if expected.dtype.kind in "iu":
        # A double cannot tell large neighbouring integers apart.
        apart = np.maximum(apart, 1)
    return np.where(same, 0.0, apart)


def output_error(actual: Array, expected: Array) -> OutputError | None:
    if actual.shape != expected.shape:
        return None
    errors = distances(actual, expected)
    if not errors.any():
        return OutputError(0.0, 0.0, math.inf)
    with np.errstate(all="ignore"):
        snr = 20 * np.log10(np.linalg.norm(magnitudes(expected).ravel()) / np.linalg.norm(errors.ravel()))
        return OutputError(float(errors.max()), float(errors.mean()), float(snr))


def mismatch(
    actual: Sequence[Array], expected: Sequence[Array], tolerances: Sequence[Tolerance] | Tolerance
) -> str | None:
    """Describes the first output that is out of tolerance."""
    if len(actual) != len(expected):
        return f"there are {len(actual)} outputs, not {len(expected)}"
    if isinstance(tolerances, Tolerance):
        tolerances = [tolerances] * len(expected)
    for index, (got, wanted, tolerance) in enumerate(zip(actual, expected, tolerances, strict=True)):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"output {index} is {got.dtype}{list(got.shape)}, not {wanted.dtype}{list(wanted.shape)}"
        allowed = tolerance.absolute + tolerance.relative * magnitudes(wanted)
        excess = distances(got, wanted) - allowed
        if wrong := np.count_nonzero(excess > 0):
            worst = np.unravel_index(np.argmax(excess), excess.shape)
            return (
                f"output {index} differs in {wrong} of {wanted.size} elements: at {list(map(int, worst))} "
                f"it is {got[worst]!s}, not {wanted[worst]!s} ± {allowed[worst]:.2g}"
            )
    return None
