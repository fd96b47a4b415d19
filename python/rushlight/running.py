"""Runs an exported program: on the executor, or on the TOSA reference model if that lacks its delegate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from rushlight import graphs, tosa
from rushlight.errors import ExportError
from rushlight.executor import Executor
from rushlight.lowering import Program
from rushlight.model import Tensors, call_each


@dataclass(frozen=True)
class Run:
    # What `rushlight inspect --json` says of the file.
    inspection: dict[str, Any]
    # The tensors as the file takes and gives them.
    inputs: list[Tensors]
    outputs: list[Tensors]
    # The outputs as the model gives them: float, even if the file's are integers.
    results: list[Tensors]

    @property
    def on_executor(self) -> bool:
        return bool(self.inspection["runnable_on_host"])


def run(program: Program, executor: Executor, calls: Sequence[Tensors]) -> Run:
    """Makes the calls in order on one instance of the method `forward`."""
    method, inspection = program.methods["forward"], executor.inspect(program.pte)
    inputs = [method.boundary.encode(each) if method.boundary else each for each in calls]
    if inspection["runnable_on_host"] or not program.partitions:
        outputs = executor.call_each(program.pte, inputs)
    elif missing := [name for each in inspection["methods"] for name in each["missing_operators"]]:
        raise ExportError(f"Rushlight cannot run the exported model: it lacks {', '.join(missing)}")
    else:
        outputs = on_reference_model(program, inputs)
    return Run(
        inspection,
        inputs,
        outputs,
        [method.boundary.decode(each) if method.boundary else each for each in outputs],
    )


def on_reference_model(program: Program, calls: Sequence[Tensors]) -> list[Tensors]:
    """Makes calls in PyTorch and the TOSA reference model, with tensors as the file takes and gives them."""
    by_payload = {payload: partition.tosa for payload, partition in program.partitions.items()}
    graph = tosa.with_reference_model(graphs.plain(program.methods["forward"].lowered), by_payload)
    return call_each(graphs.rebuilt(graph), calls)
