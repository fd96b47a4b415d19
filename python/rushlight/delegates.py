"""The Arm backend's flows: Ethos-U, TOSA and VGF. Here a target becomes the exporter's compile spec."""

import copy
import os
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from executorch.backends.arm import quantizer as quantizers
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.tosa.compile_spec import TosaCompileSpec
from executorch.backends.arm.tosa.partitioner import TOSAPartitioner
from executorch.backends.arm.vgf import VgfCompileSpec, VgfPartitioner
from executorch.backends.cortex_m.passes.replace_quant_nodes_pass import ReplaceQuantNodesPass
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from executorch.exir.backend.utils import WhyNoPartitionReporter
from torch.export import ExportedProgram
from torch.fx import GraphModule, Node
from torch.fx.passes.operator_support import OperatorSupportBase

from rushlight import graphs, layers, origin, quantising, tosa, vela
from rushlight.errors import ExportError
from rushlight.graphs import aten
from rushlight.model import Tensors
from rushlight.quantising import DEQUANTIZE, QUANTIZE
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


def _backend(target: Delegated) -> _Backend:
    match target:
        case EthosU(npu, system_config, memory_mode, config):
            spec = EthosUCompileSpec(npu, system_config, memory_mode, config_ini=vela.recorded_name(config))
            return _Backend(spec, quantizers.EthosUQuantizer, EthosUPartitioner)
        case Tosa(version):
            return _Backend(TosaCompileSpec(version), quantizers.TOSAQuantizer, TOSAPartitioner)
        case Vgf(version):
            return _Backend(VgfCompileSpec(version), quantizers.VgfQuantizer, VgfPartitioner)


def prepare(graph: GraphModule, example: Tensors, target: Delegated) -> GraphModule:
    """Consumes a graph without state, and gives a fresh one that the backend can do the most with."""
    layers.respell(graph)
    if isinstance(target, EthosU):
        for convolution in graphs.calls(graph, aten.conv1d.default, aten.conv2d.default):
            _pad_first_if_split(convolution)
        if "u85" not in target.npu:
            for convolution in graphs.calls(graph, aten.conv_transpose2d.input):
                _copy_before_joining(convolution)
    graph = graphs.plain(graphs.capture(graphs.tidy(graph), example))
    quantising.keep_control_flow_in_float(graph)
    return graph


def _pad_first_if_split(convolution: Node) -> None:
    """Vela splits up a stride over 3, a dilation over 2 or a depth multiplier. If a stride also leaves
    some of the input unread, the backend slices that off, and Vela 5.2 then loses the padding."""
    image, weight, bias, stride, padding, dilation, groups = graphs.arguments(convolution).values()
    outputs, inputs, *kernel = graphs.shape(weight)
    is_split = max(stride) > 3 or max(dilation) > 2 or (inputs == 1 and 1 < groups < outputs)
    if is_split and any(padding) and max(stride) > 1:
        rank = len(kernel)
        sides = [side for side in reversed(list(padding) * (rank // len(padding))) for _ in range(2)]
        padded = graphs.add_call(convolution, aten.pad.default, image, sides)
        convolution.args, convolution.kwargs = (
            (padded, weight, bias, stride, [0] * rank, dilation, groups),
            {},
        )


def _copy_before_joining(result: Node) -> None:
    """A U55 or U65 rescales a transposed convolution with a multiplication. Vela 5.2 has that write straight
    into a concatenation, and at its start. A pool of one element between them writes to the right place."""
    clamps = (aten.relu.default, aten.relu_.default, aten.hardtanh.default, aten.hardtanh_.default)
    while len(result.users) == 1:
        [user] = result.users
        if user.target is aten.cat.default and len(graphs.shape(result)) == 4:
            user.replace_input_with(result, graphs.add_call(user, aten.max_pool2d.default, result, [1, 1]))
        if user.target not in clamps:
            return
        result = user


class _OutsideControlFlow(OperatorSupportBase):
    """A branch gets its weights as operands, and the backend fails on a weight that is not a constant."""

    def is_node_supported(self, submodules: object, node: Node) -> bool:
        return origin.fallback_reason(node) != quantising.INSIDE_CONTROL_FLOW


def quantizer(target: Delegated, quantization: Quantization) -> Any:
    backend = _backend(target)
    if quantization.int16:
        config = quantizers.get_symmetric_a16w8_quantization_config(quantization.per_channel)
    else:
        config = quantizers.get_symmetric_quantization_config(quantization.per_channel)
    return backend.quantizer(backend.spec).set_global(config).set_node_finder(None, quantising.KeptInFloat())


def capture(graph: GraphModule, example: Tensors) -> ExportedProgram:
    graph = copy.deepcopy(graph)
    for activation in graphs.calls(graph, aten.relu.default, aten.hardtanh.default):
        _separate_if_it_clamps(activation)
    return torch.export.export(graphs.tidy(graph), example)


def _separate_if_it_clamps(activation: Node) -> None:
    """The backend drops a ReLU after a convolution or a linear layer, trusting their range to end at zero.

    It does not if the result shares its scale with a wider tensor, as in a concatenation. Quantising
    the layer's result first changes no value, and makes the activation an operator of its own.
    """
    layer, users = graphs.operand(activation), list(activation.users)
    if layer.target is DEQUANTIZE or len(users) != 1 or users[0].target is not QUANTIZE:
        return
    grid = _, zero_point, lowest, _, _ = users[0].args[1:6]
    if zero_point != lowest:
        with activation.graph.inserting_before(activation):
            integers = activation.graph.call_function(QUANTIZE, (layer, *grid))
            activation.update_arg(0, activation.graph.call_function(DEQUANTIZE, (integers, *grid)))


def to_edge(programs: Mapping[str, ExportedProgram], target: Delegated) -> tuple[Any, Partitions]:
    backend = _backend(target)
    with ExitStack() as stack:
        logs = stack.enter_context(vela.watched(target.config)) if isinstance(target, EthosU) else []
        if isinstance(target, Vgf) and target.delegate:
            stack.enter_context(mock.patch.dict(os.environ, MODEL_CONVERTER_PATH=_model_converter()))
        compiled = stack.enter_context(tosa.recorded())
        rejections = stack.enter_context(_recorded_rejections())
        edge = to_edge_transform_and_lower(
            programs,
            partitioner=[backend.partitioner(backend.spec, [_OutsideControlFlow()])]
            if target.delegate
            else None,
            compile_config=EdgeCompileConfig(_check_ir_validity=False),
        )
    partitions = {
        payload: Partition(graph, logs[index] if logs else "")
        for index, (payload, graph) in enumerate(compiled)
    }
    unexplained = "the partitioner left it out" if target.delegate else "--no-delegate"
    for name in programs:
        for node in graphs.all_calls(edge.exported_program(name).graph_module):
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
