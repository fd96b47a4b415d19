"""The Arm backend's flows: Ethos-U, TOSA and VGF. Here a target becomes the exporter's compile spec."""

import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

from executorch.backends.arm import quantizer as quantizers
from executorch.backends.arm.ethosu import EthosUBackend, EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.tosa.backend import TOSABackend
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.backends.arm.vgf import VgfBackend, VgfCompileSpec, VgfPartitioner
from executorch.backends.cortex_m.passes.replace_quant_nodes_pass import ReplaceQuantNodesPass
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir.backend.utils import WhyNoPartitionReporter
from torch.export import ExportedProgram
from torch.fx import Node

from rushlight import graphs, origin, vela
from rushlight.errors import ExportError
from rushlight.quantising import KeptInFloat
from rushlight.targets import Delegated, EthosU, Quantization, Tosa, Vgf


@dataclass(frozen=True)
class Partition:
    """A part of the model that one delegate runs."""

    # What it was compiled from.
    tosa: bytes
    compiler_log: str


# By each delegate's payload.
Partitions = Mapping[bytes, Partition]


@dataclass(frozen=True)
class _Backend:
    spec: Any
    quantizer: type
    partitioner: type
    compiler: Any


def _backend(target: Delegated) -> _Backend:
    match target:
        case EthosU(npu, system_config, memory_mode, config):
            spec = EthosUCompileSpec(npu, system_config, memory_mode, config_ini=vela.recorded_name(config))
            return _Backend(spec, quantizers.EthosUQuantizer, EthosUPartitioner, EthosUBackend)
        case Tosa(tosa):
            return _Backend(TosaCompileSpec(tosa), quantizers.TOSAQuantizer, TOSAPartitioner, TOSABackend)
        case Vgf(tosa):
            return _Backend(VgfCompileSpec(tosa), quantizers.VgfQuantizer, VgfPartitioner, VgfBackend)


def quantizer(target: Delegated, quantization: Quantization) -> Any:
    backend = _backend(target)
    if quantization.int16:
        config = quantizers.get_symmetric_a16w8_quantization_config(quantization.per_channel)
    else:
        config = quantizers.get_symmetric_quantization_config(quantization.per_channel)
    return backend.quantizer(backend.spec).set_global(config).set_node_finder(None, KeptInFloat())


def to_edge(programs: Mapping[str, ExportedProgram], target: Delegated) -> tuple[Any, Partitions]:
    backend = _backend(target)
    with ExitStack() as stack:
        logs = stack.enter_context(vela.watched(target.config)) if isinstance(target, EthosU) else []
        if isinstance(target, Vgf) and target.delegate:
            stack.enter_context(mock.patch.dict(os.environ, MODEL_CONVERTER_PATH=_model_converter()))
        partitions = stack.enter_context(_recorded_partitions(backend.compiler, logs))
        rejections = stack.enter_context(_recorded_rejections())
        edge = to_edge_transform_and_lower(
            programs,
            partitioner=[backend.partitioner(backend.spec)] if target.delegate else None,
            compile_config=EdgeCompileConfig(_check_ir_validity=False),
        )
    for name in programs:
        for each in graphs.with_subgraphs(edge.exported_program(name).graph_module):
            for node in graphs.calls(each):
                unexplained = "the partitioner left it out" if target.delegate else "--no-delegate"
                origin.explain_fallback(node, rejections.get(node.meta.get("debug_handle"), unexplained))
    # As in Arm's own compiler: these targets' firmware has the cortex_m conversions.
    return edge if isinstance(target, Vgf) else edge.transform([ReplaceQuantNodesPass()]), partitions


def _model_converter() -> str:
    search_path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    found = shutil.which(os.environ.get("MODEL_CONVERTER_PATH", "model-converter"), path=search_path)
    if found is None:
        raise ExportError("the target vgf needs Arm's model-converter; install python/requirements.txt")
    return found


@contextmanager
def _recorded_partitions(compiler: Any, logs: list[str]) -> Iterator[Partitions]:
    """The exporter's own way to keep TOSA graphs would write their folder's path into the .pte file."""
    partitions: dict[bytes, Partition] = {}
    tosa_graphs: list[bytes] = []
    serialise, compile_partition = TOSABackend._preprocess, compiler.preprocess

    def record_graph(*arguments: Any) -> Any:
        result = serialise(*arguments)
        tosa_graphs.append(result.processed_bytes)
        return result

    def record_payload(*arguments: Any) -> Any:
        result = compile_partition(*arguments)
        partitions[result.processed_bytes] = Partition(tosa_graphs.pop(), logs.pop() if logs else "")
        return result

    with (
        mock.patch.object(TOSABackend, "_preprocess", staticmethod(record_graph)),
        mock.patch.object(compiler, "preprocess", staticmethod(record_payload)),
    ):
        yield partitions


@contextmanager
def _recorded_rejections() -> Iterator[dict[object, str]]:
    """Why the partitioner refused each node, by its debug handle. It only logs this."""
    reasons: dict[object, str] = {}
    report = WhyNoPartitionReporter.report_reject

    def record(reporter: Any, node: Node, reason: str) -> None:
        if "debug_handle" in node.meta:
            reasons.setdefault(node.meta["debug_handle"], " ".join(reason.split()).removesuffix("."))
        report(reporter, node, reason)

    with mock.patch.object(WhyNoPartitionReporter, "report_reject", record):
        yield reasons
