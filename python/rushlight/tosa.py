"""The TOSA graphs behind Arm's delegates: keeping them as the exporter runs, and running them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch.fx import GraphModule
from torch.utils._pytree import tree_leaves

from rushlight import graphs
from rushlight.errors import ExportError

# What each delegate was compiled from, by its payload.
Graphs = Mapping[bytes, bytes]


@contextmanager
def recorded() -> Iterator[list[tuple[bytes, bytes]]]:
    """Each payload with its graph. The exporter's own way would write a folder's path into the .pte file."""
    from executorch.backends.arm.ethosu import EthosUBackend
    from executorch.backends.arm.tosa.backend import TOSABackend
    from executorch.backends.arm.vgf import VgfBackend

    compiled: list[tuple[bytes, bytes]] = []
    serialised: list[bytes] = []
    serialise = TOSABackend._preprocess

    def record_graph(*arguments: Any) -> Any:
        result = serialise(*arguments)
        serialised.append(result.processed_bytes)
        return result

    def recording(compile_partition: Callable[..., Any]) -> Any:
        def record_payload(*arguments: Any) -> Any:
            result = compile_partition(*arguments)
            compiled.append((result.processed_bytes, serialised.pop()))
            return result

        return staticmethod(record_payload)

    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(TOSABackend, "_preprocess", staticmethod(record_graph)))
        for backend in (EthosUBackend, TOSABackend, VgfBackend):
            stack.enter_context(mock.patch.object(backend, "preprocess", recording(backend.preprocess)))
        yield compiled


def with_reference_model(lowered: GraphModule, by_payload: Graphs) -> GraphModule:
    """Consumes a lowered graph, and gives one whose delegates run their TOSA graphs."""
    from executorch.exir.delegate import executorch_call_delegate

    for each in list(graphs.with_subgraphs(lowered)):
        for node in graphs.calls(each, executorch_call_delegate):
            graph = by_payload[graphs.attribute(graphs.operand(node)).processed_bytes]
            node.target, node.args = _reference_model(graph, tree_leaves(node.meta["val"])), node.args[1:]
        graphs.tidy(each)
    return lowered


def _reference_model(graph: bytes, results: list[torch.Tensor]) -> Callable[..., list[torch.Tensor]]:
    import tosa_reference_model

    def run_graph(*tensors: torch.Tensor) -> list[torch.Tensor]:
        arrays = [np.array(each.numpy(), order="C") for each in tensors]
        outputs, status = tosa_reference_model.run(graph, arrays)
        if status != tosa_reference_model.GraphStatus.TOSA_VALID:
            raise ExportError(f"the TOSA reference model rejects a delegate's graph as {status.name}")
        return [
            torch.from_numpy(each).reshape(like.shape) for each, like in zip(outputs, results, strict=True)
        ]

    return run_graph
