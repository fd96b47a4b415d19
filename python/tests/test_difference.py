from math import inf, nan

import pytest
import torch

from rushlight.difference import differences
from rushlight.errors import ExportError


def calls(*rows):
    return [(torch.tensor(row),) for row in rows]


def test_the_error_is_pooled_over_calls_and_the_worst_is_named():
    [found] = differences(calls([2.0, 2.0], [2.0, 3.0]), calls([2.0, 2.0], [2.0, 2.0]))
    assert (found.relative, found.largest, found.worst_call) == (0.25, 1, 1)


@pytest.mark.parametrize(
    ("actual", "expected"), [(nan, 1.0), (1.0, nan), (inf, 1.0), (-inf, inf), (1.0, 0.0)]
)
def test_odd_values_do_not_hide_an_error(actual, expected):
    [found] = differences(calls([actual]), calls([expected]))
    assert found.relative == inf


def test_matching_odd_values_are_no_error():
    [found] = differences(calls([nan, -inf, 0.0]), calls([nan, -inf, 0.0]))
    assert found.relative == 0


def test_a_wrong_shape_is_refused():
    with pytest.raises(ExportError, match=r"returns float32 \[1, 2\], but PyTorch returns float32 \[2\]"):
        differences(calls([[1.0, 2.0]]), calls([1.0, 2.0]))
