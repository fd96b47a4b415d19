"""Holds an exported program to PyTorch: a wrong one is refused, and quantisation loss is measured."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import torch

from rushlight import culprit, dynamic, running, state, tolerance
from rushlight.difference import Difference, differences
from rushlight.errors import ExportError
from rushlight.executor import Executor
from rushlight.lowering import Program, Source, laid_out
from rushlight.model import Model, Tensors, call_each
from rushlight.running import Run
from rushlight.targets import EthosU, Target, Vgf

MOST_SAMPLES = 8
FEWEST_SAMPLES = 3
# What runs a target's graphs.
_SUSPECTS: dict[type, str] = {EthosU: "Vela or the simulator", Vgf: "Arm's ML SDK"}
# A result that varies by less than this share of its size can fall within one int8 step.
FAINT_VARIATION = 0.02


@dataclass(frozen=True)
class Fidelity:
    """What the check measured. The lists have an entry for each output."""

    run: Run
    from_original: Sequence[Difference]
    from_quantised: Sequence[Difference] | None
    # The outputs that vary between calls in PyTorch, but too little for the export to show it.
    flattened: Sequence[int] = ()
    # Of the first call, if the executor ran delegates. The reference model is too slow for them all.
    from_reference_model: Sequence[Difference] = ()


def check(model: Model, target: Target, program: Program, executor: Executor) -> Fidelity:
    """Raises ExportError unless the results of the program's method `forward` are those of the model."""
    source = program.methods["forward"].source
    samples = _samples(model, in_sequence=bool(state.writes(source.graph)))
    calls = samples + _probes(model, samples[0])
    if model.dynamic_shapes:
        calls += dynamic.at_bounds(model.dynamic_shapes, samples[0])
    original = call_each(model.module, calls)
    calls = [laid_out(inputs, target) for inputs in calls]
    _refuse_changed_by_tracing(call_each(source.in_float, calls), original)

    def refusal(output: int, reference: str, difference: Difference) -> ExportError:
        found = None
        with suppress(Exception):  # The refusal stands even if its cause cannot be traced.
            found = culprit.first_miscompiled(source, target, executor, calls)
        remedy = (
            "leave that layer in float with --keep-float"
            if target.quantization
            else "write that step another way"
        )
        advice = f"{found}\n  that is a fault in the exporter or in Rushlight; {remedy}" if found else ""
        return ExportError(f"output {output} differs from {reference} by {_with_call(difference)}{advice}")

    if target.quantization is None:
        run = running.run(program, executor, calls)
        found = differences(run.results, original)
        for output, (difference, value) in enumerate(zip(found, original[0], strict=True)):
            if tolerance.exceeds_float_noise(difference, value.dtype):
                raise refusal(output, "PyTorch", difference)
        return Fidelity(run, found, None)

    # Probes, and repeats of a sample that add to a state, may leave the calibrated ranges.
    in_range = slice(min(len(samples), len(model.samples)))
    quantised = call_each(source.graph, calls)
    losses = differences(quantised[in_range], original[in_range])
    flattened = _refuse_lost_model(source, calls[in_range], quantised[in_range], original[in_range])
    run = running.run(program, executor, calls)
    from_quantised = differences(run.results, quantised)
    from_original = differences(run.results[in_range], original[in_range])
    from_reference_model: Sequence[Difference] = ()
    if run.on_executor and program.partitions:
        from_reference_model = differences(
            run.outputs[:1], running.on_reference_model(program, run.inputs[:1])
        )
    for output, (difference, loss) in enumerate(zip(from_quantised, losses, strict=True)):
        if tolerance.exceeds_rounding(difference, loss):
            error = refusal(output, "the quantised PyTorch graph", difference)
            if from_reference_model and tolerance.exceeds_rounding(from_reference_model[output], loss):
                cause = f"so the fault is in {_SUSPECTS.get(type(target), 'Rushlight')}"
                raise ExportError(f"{error}\n  it differs from the TOSA reference model too, {cause}")
            raise error
        if tolerance.is_lost(from_original[output]):
            raise refusal(output, "PyTorch", from_original[output])
    return Fidelity(run, from_original, from_quantised, flattened, from_reference_model)


def _with_call(difference: Difference) -> str:
    return f"{difference} (worst on call {difference.worst_call + 1})"


def _samples(model: Model, in_sequence: bool) -> list[Tensors]:
    """Samples from all over the set, or its start for a stream. Too few to show any state are repeated."""
    available = model.samples[:MOST_SAMPLES] if in_sequence else model.samples
    count = min(len(available), MOST_SAMPLES)
    chosen = [available[index * len(available) // count] for index in range(count)]
    return (chosen * FEWEST_SAMPLES)[: max(count, FEWEST_SAMPLES)]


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


def _refuse_changed_by_tracing(traced: Sequence[Tensors], original: Sequence[Tensors]) -> None:
    for output, (difference, value) in enumerate(
        zip(differences(traced, original), original[0], strict=True)
    ):
        if tolerance.exceeds_float_noise(difference, value.dtype):
            raise ExportError(
                f"once traced, output {output} differs from PyTorch by {_with_call(difference)}\n"
                "  tracing sees only tensors: keep state in a buffer made with register_buffer, and take "
                "random numbers as an input"
            )


def _refuse_lost_model(
    source: Source, calls: Sequence[Tensors], quantised: Sequence[Tensors], original: Sequence[Tensors]
) -> list[int]:
    """Returns the outputs whose faint variation is gone, which is ordinary loss."""
    flattened = []
    for output, loss in enumerate(differences(quantised, original)):
        variation = differences(original, [original[0]] * len(original))[output]
        is_flat = variation.relative > 0 and all(
            each[output].equal(quantised[0][output]) for each in quantised
        )
        if tolerance.is_lost(loss):
            symptom = f"differs from PyTorch by {loss}"
        elif is_flat and not loss.discrete and variation.relative > FAINT_VARIATION:
            symptom = "no longer depends on the input"
        else:
            flattened += [output] * is_flat
            continue
        place = culprit.first_lost(source, calls) or ""
        raise ExportError(
            f"quantising has lost the model: output {output} {symptom}{place}\n"
            "  calibrate on real inputs, bring values of very different sizes to a common scale, or leave "
            "that layer in float with --keep-float"
        )
    return flattened
