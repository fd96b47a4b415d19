"""Holds an exported program to PyTorch: a wrong one is refused, and quantisation loss is measured."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from rushlight.difference import Difference, differences
from rushlight.errors import ExportError
from rushlight.executor import Executor
from rushlight.lowering import Method, call_lowered, laid_out
from rushlight.model import Model, Tensors, call_each, cloned
from rushlight.targets import Target

MOST_SAMPLES = 8
FEWEST_SAMPLES = 3
# Float kernels differ from PyTorch's only in the order of their sums.
FLOAT_TOLERANCE = 1e-3
# Integer kernels round differently from the quantised graph's float ones. That costs about one int8
# step, plus what later layers make of it, which is of the size of the quantisation loss itself.
STEP_TOLERANCE = 0.03
LOSS_TOLERANCE = 2.0
# An error of half the signal is no longer noise on top of the model.
MOST_LOSS = 0.5


@dataclass(frozen=True)
class Fidelity:
    """What the check measured, for each output."""

    calls: int
    from_original: Sequence[Difference]
    from_quantised: Sequence[Difference] | None


@dataclass(frozen=True)
class _Reference:
    """The results that a correct export gives, and the RMS error allowed on each output."""

    name: str
    results: Sequence[Tensors]
    allowed: Sequence[float]

    def hold(self, actual: Sequence[Tensors]) -> list[Difference]:
        found = differences(actual, self.results)
        for output, (difference, allowed) in enumerate(zip(found, self.allowed, strict=True)):
            if difference.error_rms > allowed:
                raise ExportError(
                    f"output {output} differs from {self.name} by {difference} "
                    f"(worst on call {difference.worst_call + 1} of {len(actual)})"
                )
        return found


def refuse_state(model: Model) -> None:
    """The Cortex-M exporter freezes buffers, which a few calls would not reveal if they change slowly."""
    instance = copy.deepcopy(model.module)
    with torch.no_grad():
        for inputs in _samples(model):
            instance(*cloned(inputs))
    for name, before in model.module.named_buffers():
        if not torch.equal(instance.get_buffer(name).nan_to_num(), before.nan_to_num()):
            raise ExportError(
                f"the model changes its buffer '{name}' when called, and the Cortex-M exporter would freeze "
                "it; take the state as an input and return its new value as an output"
            )


def check(model: Model, target: Target, pte: bytes, method: Method, executor: Executor) -> Fidelity:
    """Raises ExportError unless the executor's results on `pte` are those of the model."""
    samples = _samples(model)
    calls = samples + _probes(model, samples[0])
    original = call_each(model.module, calls)

    if method.quantised is None:
        allowed = [FLOAT_TOLERANCE * each.signal_rms for each in differences(original, original)]
        actual = executor.call_each(pte, calls)
        return Fidelity(len(calls), _Reference("PyTorch", original, allowed).hold(actual), None)

    # Probes may leave the calibrated ranges, so only samples measure the loss.
    in_range = slice(len(samples))
    quantised = call_each(method.quantised, [laid_out(inputs, target) for inputs in calls])
    loss = differences(quantised[in_range], original[in_range])
    _refuse_lost_model(loss)
    allowed = [STEP_TOLERANCE * each.signal_rms + LOSS_TOLERANCE * each.error_rms for each in loss]
    reference = _Reference("the quantised PyTorch graph", quantised, allowed)
    try:
        actual = executor.call_each(pte, calls)
        from_quantised = reference.hold(actual)
    except ExportError:
        _refuse_miscompiled(method, calls, target, reference)
        raise
    return Fidelity(len(calls), differences(actual[in_range], original[in_range]), from_quantised)


def _samples(model: Model) -> list[Tensors]:
    """Calibration samples from all over the set, repeated if they are too few to show any state."""
    count = min(max(len(model.samples), FEWEST_SAMPLES), MOST_SAMPLES)
    return [model.samples[index * len(model.samples) // count] for index in range(count)]


def _probes(model: Model, sample: Tensors) -> list[Tensors]:
    """The sample mirrored and negated, which reach branches and clamps that it does not."""
    probes = [
        tuple(change(each) if each.is_floating_point() else each for each in sample)
        for change in (lambda each: each.flip(list(range(each.dim()))), torch.neg)
    ]
    return [probe for probe in probes if _is_in_domain(model, probe)]


def _is_in_domain(model: Model, inputs: Tensors) -> bool:
    try:
        [outputs] = call_each(model.module, [inputs])
    except Exception:  # A model may assert what its inputs are like.
        return False
    return all(output.isfinite().all() for output in outputs)


def _refuse_lost_model(loss: Sequence[Difference]) -> None:
    for output, difference in enumerate(loss):
        if difference.relative > MOST_LOSS:
            raise ExportError(
                f"quantising has lost the model: output {output} differs from PyTorch by {difference}; "
                "give real inputs in CalibrationInputs, bring values of very different sizes to a common "
                "scale, or use the target 'portable'"
            )


def _refuse_miscompiled(method: Method, calls: list[Tensors], target: Target, reference: _Reference) -> None:
    """After a failure, tells the exporter's faults from the executor's by running without the executor."""
    try:
        results = call_lowered(method, calls, target)
    except Exception:  # No verdict, so the executor's own message stands.
        return
    try:
        reference.hold(results)
    except ExportError as error:
        raise ExportError(
            f"the Cortex-M exporter miscompiled the model: {error}. It is known to do so for torch.cond "
            "and for a convolution whose ReLU feeds torch.cat; restructure that part, or use the target "
            "'portable'"
        ) from error
