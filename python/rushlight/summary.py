"""What an export tells the user: its calibration, its error, its size and where it runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rushlight import origin, placement
from rushlight.check import Fidelity
from rushlight.lowering import Program
from rushlight.model import Model
from rushlight.placement import Place, Placed
from rushlight.targets import CortexM, Portable, Target, Vgf

# What runs a method's delegates, by the list of them that `rushlight inspect` gives.
_HELPERS = {"npu_jobs": " and the simulated NPU", "vgf_files": " and Arm's ML SDK"}
_VGF_NOT_RUN = "; the VGF file itself was not run, which needs `rushlight setup --vgf`"


def calibration(model: Model) -> str:
    if model.calibration:
        return f"calibrated on {len(model.calibration)} sample(s) from {model.calibration_source}"
    return (
        "calibrated on the example input alone; for accuracy, give real inputs in CalibrationInputs "
        "or with --calibration-data"
    )


def fidelity(found: Fidelity, target: Target) -> Iterator[str]:
    calls = len(found.run.results)
    if found.run.on_executor:
        methods = found.run.inspection["methods"]
        helpers = "".join(name for key, name in _HELPERS.items() if any(each[key] for each in methods))
        yield f"checked on the executor{helpers} over {calls} calls"
    else:
        caveat = _VGF_NOT_RUN if isinstance(target, Vgf) else ""
        yield f"checked on the TOSA reference model over {calls} calls{caveat}"
    for output, difference in enumerate(found.from_original):
        yield f"output {output} differs from PyTorch by {difference}"
        if found.from_quantised:
            yield f"output {output} differs from the quantised graph by {found.from_quantised[output]}"
        if found.from_reference_model:
            gap = found.from_reference_model[output]
            relation, amount = ("differs from", f" by {gap}") if gap.largest else ("equals", "")
            yield f"output {output} {relation} the TOSA reference model's on the first call{amount}"
        if output in found.flattened:
            yield f"output {output} is the same on every sample: PyTorch's varies too faintly to survive"


def integer_tensors(program: Program) -> Iterator[str]:
    if boundary := program.methods["forward"].boundary:
        for role, grids in (("input", boundary.inputs), ("output", boundary.outputs)):
            for index, grid in enumerate(grids):
                if grid:
                    dtype = str(grid.dtype).removeprefix("torch.")
                    scale = f"scale {grid.scale:.9g} and zero point {grid.zero_point}"
                    yield f"{role} {index} is {dtype}, with {scale}"


def size(program: Program, found: Fidelity) -> str:
    inspection = found.run.inspection
    if inspection["runnable"]:
        flash, ram = inspection["model_bytes"], max(each["arena_bytes"] for each in inspection["methods"])
        scope = f"when baked for {inspection['core']}; kernels come on top"
        if fast := inspection["fast_scratch_bytes"]:
            scope += f", and so do {fast:,} bytes of SRAM for the NPU"
    else:
        [plan] = program.serialised.executorch_program.execution_plan
        flash, ram, scope = (
            len(program.pte),
            sum(plan.non_const_buffer_sizes[1:]),
            "besides the delegate's own",
        )
    return f"flash {flash:,} bytes and RAM {ram:,} bytes, {scope}"


def places(placed: Sequence[Placed], target: Target) -> Iterator[str]:
    total = sum(each.cost for each in placed) or 1

    def share(group: Sequence[Placed]) -> str:
        percent = 100 * sum(each.cost for each in group) / total
        return "under 1%" if percent < 1 else f"about {percent:.0f}%"

    for place in Place:
        if not (group := [each for each in placed if each.place is place]):
            continue
        work = f"{len(group)} operator(s), {sum(each.operations for each in group):,} operations"
        yield f"{place.value}: {work}, {share(group)} of the cost"
        is_fallback = place is Place.FLOAT or (place is Place.INT8 and not isinstance(target, CortexM))
        if isinstance(target, Portable) or not is_fallback:
            continue
        causes = defaultdict(list)
        for each in group:
            causes[origin.operator(each.node), placement.reason(each)].append(each)
        for (_, reason), alike in sorted(
            causes.items(), key=lambda item: -sum(each.cost for each in item[1])
        ):
            others = len({origin.layer(each.node) for each in alike}) - 1
            where = origin.describe(alike[0].node) + (f" and {others} more" if others else "")
            yield f"  {where}, {share(alike)}: {reason}"
