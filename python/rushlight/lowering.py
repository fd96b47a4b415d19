"""From PyTorch modules to the bytes of a .pte file, through the official exporter."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from executorch.exir import ExecutorchBackendConfig, to_edge_transform_and_lower
from executorch.exir.passes.init_mutable_pass import InitializedMutableBufferPass
from torch import Tensor, nn
from torch.export import ExportedProgram
from torch.fx import GraphModule

from rushlight import boundary, delegates, graphs, origin, quantising, state, views
from rushlight.boundary import Boundary
from rushlight.cortex_m import flow as cortex_m
from rushlight.delegates import Partitions
from rushlight.errors import ExportError
from rushlight.model import Model, Shapes, Tensors, call_each
from rushlight.quantising import Quantised
from rushlight.targets import CortexM, Portable, Target


@dataclass(frozen=True)
class Source:
    """A method that is ready to be lowered. A node has the same name in both graphs."""

    # Quantised, if the target is: float operators between quantise and dequantise pairs.
    graph: GraphModule
    in_float: GraphModule
    example: Tensors
    dynamic_shapes: Shapes | None = None


@dataclass(frozen=True)
class Method:
    """One method of a program, at each stage of its export."""

    source: Source
    # The conversions that integer inputs and outputs leave to the caller.
    boundary: Boundary | None
    # The operators that the file holds.
    lowered: ExportedProgram
    operators: list[str]


@dataclass(frozen=True)
class Program:
    pte: bytes
    methods: Mapping[str, Method]
    partitions: Partitions
    # The exporter's ExecutorchProgramManager.
    serialised: Any


def lower(models: Mapping[str, Model], target: Target) -> Program:
    """Exports each model as the method of that name. Nothing here checks the result."""
    return serialise({name: prepare(model, target) for name, model in models.items()}, target)


@torch.no_grad()
def prepare(model: Model, target: Target) -> Source:
    """Traces the model and, if the target says so, calibrates and quantises it."""
    if model.dynamic_shapes and not isinstance(target, Portable):
        raise ExportError(
            "DynamicShapes needs the target `portable`; choose that, or remove it to fix the sizes"
        )
    graph = graphs.trace(model.module, model.example, model.dynamic_shapes)
    example = laid_out(model.example, target)
    if isinstance(target, Portable):
        return Source(graph, graph, example, model.dynamic_shapes)

    quantising.keep_in_float(graph, model.keep_float)
    initial = state.detach(graph)
    samples = [laid_out(sample, target) for sample in state.threaded(graph, model.samples, initial)]
    initial = laid_out(initial, target)
    if isinstance(target, CortexM):
        graph = cortex_m.prepare(graph, example + initial, target)
    else:
        graph = delegates.prepare(graph, example + initial, target)
    for carried in graphs.inputs(graph)[len(example) :]:
        origin.keep_in_float(carried, state.REASON)

    if isinstance(target, CortexM):
        result = cortex_m.quantise(graph, samples, target)
    elif target.quantization:
        result = quantising.quantise(graph, samples, delegates.quantizer(target, target.quantization))
    else:
        result = Quantised(graph, copy.deepcopy(graph))
    return Source(state.attach(result.graph, initial), state.attach(result.in_float, initial), example)


@torch.no_grad()
def serialise(sources: Mapping[str, Source], target: Target) -> Program:
    programs: dict[str, ExportedProgram] = {}
    boundaries: dict[str, Boundary] = {}
    for name, source in sources.items():
        graph, example = source.graph, source.example
        if target.quantization and target.quantization.integer_io:
            graph, boundaries[name] = boundary.strip(graph)
            example = laid_out(boundaries[name].encode(example), target)
        if isinstance(target, Portable):
            programs[name] = graphs.capture(graph, example, source.dynamic_shapes)
        elif isinstance(target, CortexM):
            programs[name] = cortex_m.capture(graph, example, target)
        else:
            programs[name] = delegates.capture(graph, example)

    partitions: Partitions = {}
    if isinstance(target, Portable):
        edge = to_edge_transform_and_lower(programs)
    elif isinstance(target, CortexM):
        edge = cortex_m.to_edge(programs, target)
    else:
        edge, partitions = delegates.to_edge(programs, target)

    edge = views.made_safe(edge)
    # Serialising rewrites the graphs in place, into a form that PyTorch cannot run.
    lowered = {name: copy.deepcopy(edge.exported_program(name)) for name in sources}
    # Without this pass the file would lack the state's initial values. Every name contains "".
    has_state = any(state.writes(source.graph) for source in sources.values())
    passes = [InitializedMutableBufferPass([""])] if has_state else []
    serialised = edge.to_executorch(ExecutorchBackendConfig(passes=passes, extract_delegate_segments=False))
    methods = {
        plan.name: Method(
            sources[plan.name],
            boundaries.get(plan.name),
            lowered[plan.name],
            sorted(f"{operator.name}.{operator.overload}".rstrip(".") for operator in plan.operators),
        )
        for plan in serialised.executorch_program.execution_plan
    }
    return Program(serialised.buffer, methods, partitions, serialised)


def computes_in_float(method: Method) -> list[str]:
    """The operators that are neither int8 kernels nor mere copies."""
    copies = ("aten::cat.", "aten::clone.", "aten::view_copy.", "dim_order_ops::")
    return [name for name in method.operators if not name.startswith(("cortex_m::", *copies))]


def call_lowered(method: Method, calls: Iterable[Tensors], target: Target) -> list[Tensors]:
    """Runs the file's operators through the exporter's own Python versions of them."""
    with mock.patch.object(nn.functional, "conv2d", _conv2d_in_double):
        return call_each(method.lowered.module(), [laid_out(inputs, target) for inputs in calls])


def _conv2d_in_double(image: Tensor, weight: Tensor, bias: Tensor, **geometry: Any) -> Tensor:
    # PyTorch cannot dilate an int32 convolution, and a double holds any int32 exactly.
    return torch.conv2d(image.double(), weight.double(), bias.double(), **geometry).to(image.dtype)


def laid_out(inputs: Tensors, target: Target) -> Tensors:
    """The inputs in the memory layout that the target's graphs take."""
    if isinstance(target, Portable):
        return inputs
    if isinstance(target, CortexM):
        return cortex_m.laid_out(inputs, target)
    return tuple(each.contiguous() for each in inputs)
