"""How far a correct export may be from its references."""

import torch

from rushlight.difference import Difference

# Float kernels differ from PyTorch's only in the order of their sums.
FLOAT = 1e-3
# Integer kernels round differently from the quantised graph's float ones. That costs about one int8
# step, plus what later layers make of it, which is of the size of the quantisation loss itself.
STEP = 0.03
LOSSES = 2.0
# One step can turn a near tie, and the check makes few calls.
TURNED_DECISIONS = 0.25
# An error of half the signal is no longer noise on top of the model.
MOST_LOSS = 0.5


def exceeds_float_noise(difference: Difference, dtype: torch.dtype) -> bool:
    rounding = 8 * torch.finfo(dtype).eps if dtype.is_floating_point else 0
    return difference.relative > max(FLOAT, rounding)


def exceeds_rounding(difference: Difference, loss: Difference) -> bool:
    """`difference` is from the quantised graph, and `loss` is that graph's own from the original."""
    steps = TURNED_DECISIONS if difference.discrete else STEP
    return (
        difference.error_rms > steps * max(loss.signal_rms, difference.signal_rms) + LOSSES * loss.error_rms
    )


def is_lost(loss: Difference) -> bool:
    return loss.relative > MOST_LOSS
