"""One checked export, with its summary and the files that can go with it."""

import io
from dataclasses import dataclass

import torch

from rushlight import graphs, origin, placement, summary
from rushlight.check import Fidelity, check
from rushlight.errors import explained
from rushlight.executor import Executor
from rushlight.lowering import Program, lower
from rushlight.model import Model
from rushlight.placement import Placed
from rushlight.targets import Target, Vgf


@dataclass(frozen=True)
class Export:
    program: Program
    fidelity: Fidelity
    placed: list[Placed]
    summary: list[str]

    @property
    def pte(self) -> bytes:
        return self.program.pte


def export(model: Model, target: Target, executor: Executor) -> Export:
    """Exports the model as the method `forward`. Raises ExportError rather than return a wrong one."""
    with explained("the exporter cannot convert the model", lambda error: _remedy(error, target)):
        program = lower({"forward": model}, target)
    with explained("the export could not be checked"):
        fidelity = check(model, target, program, executor)

    placed = placement.place(program.methods["forward"].lowered, target, executor.core)
    lines = [
        *model.notes,
        *([summary.calibration(model)] if target.quantization else []),
        *summary.fidelity(fidelity, target),
        *summary.integer_tensors(program),
        summary.size(program, fidelity),
        *summary.places(placed, target),
    ]
    return Export(program, fidelity, placed, lines)


def _remedy(error: BaseException, target: Target) -> str:
    if (node := origin.of_failure(error)) is None:
        return "write that step another way; a branch on a tensor's value needs torch.cond"
    escape = ", or leave it in float with --keep-float" if target.quantization else ""
    return f"it fails at {origin.describe(node)}; write that another way{escape}{origin.source_line(node)}"


def bundled(result: Export) -> bytes:
    """A .bpte file, whose test cases are the check's calls with the results that passed it."""
    from executorch.devtools import BundledProgram
    from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
    from executorch.devtools.bundled_program.serialize import serialize_from_bundled_program_to_flatbuffer

    run, serialised = result.fidelity.run, result.program.serialised
    calls = list(zip(run.inputs, run.outputs, strict=True))
    bundle = BundledProgram(
        serialised, [MethodTestSuite("forward", [MethodTestCase(*call) for call in calls])]
    )

    # The bundler stores every tensor contiguously, and a runner copies bytes into the program's own order.
    [plan], [suite] = (
        serialised.executorch_program.execution_plan,
        bundle.serialize_to_schema().method_test_suites,
    )
    orders = [list(plan.values[index].val.dim_order) for index in (*plan.inputs, *plan.outputs)]
    for case, (inputs, outputs) in zip(suite.test_cases, calls, strict=True):
        for stored, tensor, order in zip(
            case.inputs + case.expected_outputs, inputs + outputs, orders, strict=True
        ):
            stored.val.dim_order = order
            stored.val.data = tensor.permute(order).flatten().contiguous().view(torch.uint8).numpy().tobytes()
    return bytes(serialize_from_bundled_program_to_flatbuffer(bundle))


def intermediates(model: Model, target: Target, result: Export) -> dict[str, bytes]:
    """Each stage of the export, by file name."""
    method, saved = result.program.methods["forward"], io.BytesIO()
    torch.export.save(graphs.capture(model.module, model.example, model.dynamic_shapes), saved)
    texts = {"lowered.txt": str(method.lowered), "summary.txt": "\n".join(result.summary) + "\n"}
    if target.quantization:
        texts["quantised.txt"] = method.source.graph.print_readable(print_output=False)
    files = {"exported.pt2": saved.getvalue()}
    for index, (payload, partition) in enumerate(result.program.partitions.items()):
        files[f"delegate_{index}.tosa"] = partition.tosa
        if isinstance(target, Vgf):
            files[f"delegate_{index}.vgf"] = payload
        if partition.compiler_log:
            texts[f"delegate_{index}_vela.txt"] = partition.compiler_log
    return files | {name: text.encode() for name, text in texts.items()}
