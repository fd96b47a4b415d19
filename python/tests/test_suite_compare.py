import math

import numpy as np
import pytest

from rushlight.suite.compare import Tolerance, mismatch, output_error
from rushlight.suite.tolerances import EXACT, UPSTREAM


def differs(actual, expected, tolerance=UPSTREAM):
    return mismatch([np.array(actual)], [np.array(expected)], tolerance)


@pytest.mark.parametrize("special", [math.nan, math.inf, -math.inf])
def test_nan_and_infinity_match_only_themselves(special):
    assert not differs([special, 1.0], [special, 1.0], EXACT)
    assert differs([1.0], [special])
    assert differs([special], [1.0])


def test_infinities_have_signs():
    assert differs([math.inf], [-math.inf])


def test_large_integers_booleans_and_complex_numbers_are_told_apart():
    assert differs([2**62 + 1], [2**62], EXACT)
    assert differs([True], [False])
    assert differs([1 + 1j], [1 - 1j])


def test_scalars_and_empty_tensors_compare():
    assert differs(1.0, 2.0) == "output 0 differs in 1 of 1 elements: at [] it is 1.0, not 2.0 ± 0.18"
    assert not differs([], [])


def test_shapes_dtypes_and_counts_must_match():
    assert differs([[1.0]], [1.0]) == "output 0 is float64[1, 1], not float64[1]"
    assert differs([1], [1.0]) == "output 0 is int64[1], not float64[1]"
    assert mismatch([], [np.zeros(1)], EXACT) == "there are 0 outputs, not 1"


def test_the_worst_element_is_the_one_furthest_beyond_its_tolerance():
    assert "2 of 3 elements: at [2]" in differs([105.0, 1.2, 2.0], [100.0, 1.0, 1.0], Tolerance(relative=0.1))


def test_errors_are_measured_as_upstream_measures_them():
    import torch
    from executorch.backends.test.harness.error_statistics import ErrorStatistics

    expected = torch.randn(100)
    actual = expected + 1e-3 * torch.randn(100)
    theirs = ErrorStatistics.from_tensors(actual, expected)
    ours = output_error(actual.numpy(), expected.numpy())
    assert (ours.largest, ours.mean) == pytest.approx((theirs.error_max, theirs.error_mae))
    assert ours.snr_db == pytest.approx(theirs.sqnr, abs=0.01)
