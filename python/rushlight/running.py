"""Runs an exported program: on the executor, or on the TOSA reference model if that lacks its delegate."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from executorch.exir.delegate import executorch_call_delegate
from torch.fx import GraphModule
from torch.utils._pytree import tree_leaves

from rushlight import graphs
from rushlight.delegates import Partitions
from rushlight.errors import ExportError
from rushlight.executor import Executor
from rushlight.lowering import Method, Program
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
        return bool(self.inspection["runnable"])


def run(program: Program, executor: Executor, calls: Sequence[Tensors]) -> Run:
    """Makes the calls in order on one instance of the method `forward`."""
    method, inspection = program.methods["forward"], executor.inspect(program.pte)
    inputs = [method.boundary.encode(each) if method.boundary else each for each in calls]
    if inspection["runnable"] or not program.partitions:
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
    return call_each(_with_reference_model(program.methods["forward"], program.partitions), calls)


def _with_reference_model(method: Method, partitions: Partitions) -> GraphModule:
    """The lowered graph, in which each delegate runs the TOSA graph that it was compiled from."""
    graph = graphs.plain(method.lowered)
    for each in list(graphs.with_subgraphs(graph)):
        for node in graphs.calls(each, executorch_call_delegate):
            tosa = partitions[graphs.attribute(graphs.operand(node)).processed_bytes].tosa
            shapes = [list(result.shape) for result in tree_leaves(node.meta["val"])]
            node.target, node.args = _reference_model(tosa, shapes), node.args[1:]
        graphs.tidy(each)
    return graphs.rebuilt(graph)


def _reference_model(tosa: bytes, shapes: list[list[int]]) -> Any:
    import tosa_reference_model

    def run_graph(*tensors: torch.Tensor) -> list[torch.Tensor]:
        outputs, status = tosa_reference_model.run(
            tosa, [np.array(each.numpy(), order="C") for each in tensors]
        )
        if status != tosa_reference_model.GraphStatus.TOSA_VALID:
            raise ExportError(f"the TOSA reference model rejects a delegate's graph as {status.name}")
        return [torch.from_numpy(each).reshape(shape) for each, shape in zip(outputs, shapes, strict=True)]

    return run_graph
