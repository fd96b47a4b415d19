"""The calls to the official exporter: from PyTorch modules to the bytes of a .pte file."""

import copy
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from unittest import mock

import torch
from executorch.backends.cortex_m.edge_compile_config import cortex_m_edge_compile_config
from executorch.backends.cortex_m.passes.cortex_m_pass_manager import CortexMPassManager
from executorch.backends.cortex_m.quantizer import quantization_configs
from executorch.backends.cortex_m.quantizer.quantizer import CortexMQuantizer
from executorch.backends.cortex_m.target_config import CortexMTargetConfig
from executorch.exir import to_edge_transform_and_lower
from torch import Tensor, nn
from torch.export import ExportedProgram
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

from rushlight.model import Model, Tensors, call_each, cloned
from rushlight.targets import CortexM, Target


@dataclass(frozen=True)
class Method:
    """One method of a program, at each stage of its export."""

    # Float operators between quantise and dequantise pairs; None for a float target.
    quantised: nn.Module | None
    # The operators that the file holds.
    lowered: ExportedProgram
    operators: list[str]


@dataclass(frozen=True)
class Program:
    pte: bytes
    methods: Mapping[str, Method]


@torch.no_grad()
def lower(models: Mapping[str, Model], target: Target) -> Program:
    """Exports each model as the method of that name. Nothing here checks the result."""
    quantised: dict[str, nn.Module] = {}
    if isinstance(target, CortexM):
        programs = {}
        for name, model in models.items():
            quantised[name] = _quantise(model, target)
            programs[name] = _capture(quantised[name], laid_out(model.example, target))
        passes = CortexMPassManager(
            target_config=CortexMTargetConfig.from_target_string(target.name),
            use_explicit_layout=target.explicit_layout,
        )
        edge = to_edge_transform_and_lower(programs, passes, compile_config=cortex_m_edge_compile_config())
    else:
        programs = {name: _capture(model.module, model.example) for name, model in models.items()}
        edge = to_edge_transform_and_lower(programs)

    # Serialising rewrites the graphs in place, into a form that PyTorch cannot run.
    lowered = {name: copy.deepcopy(edge.exported_program(name)) for name in models}
    serialised = edge.to_executorch()
    methods = {
        plan.name: Method(
            quantised.get(plan.name),
            lowered[plan.name],
            sorted(f"{operator.name}.{operator.overload}".rstrip(".") for operator in plan.operators),
        )
        for plan in serialised.executorch_program.execution_plan
    }
    return Program(serialised.buffer, methods)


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
    if not isinstance(target, CortexM):
        return inputs
    # With dim orders, the quantiser leaves a convolution in float unless it is channels-last.
    images = torch.contiguous_format if target.explicit_layout else torch.channels_last
    return tuple(
        each.clone(memory_format=images) if each.dim() == 4 else each.contiguous() for each in inputs
    )


def _capture(module: nn.Module, example: Tensors) -> ExportedProgram:
    # The program shares its weights with the module, and later stages change them.
    return torch.export.export(copy.deepcopy(module), cloned(example))


def _quantise(model: Model, target: CortexM) -> nn.Module:
    module = _capture(model.module, model.example).module(check_guards=False)
    if not target.explicit_layout:
        module = _capture(_channels_last(module), laid_out(model.example, target)).module(check_guards=False)
    activations = quantization_configs.INT16_PER_TENSOR_CONFIG if target.int16 else None
    observed = prepare_pt2e(module, CortexMQuantizer(activations, use_explicit_layout=target.explicit_layout))
    for sample in model.samples:
        observed(*cloned(laid_out(sample, target)))
    quantised: nn.Module = convert_pt2e(observed)
    return quantised


def _channels_last(module: torch.fx.GraphModule) -> nn.Module:
    # The usual x.view(batch, -1) after a convolution is an error on a channels-last tensor.
    for node in module.graph.find_nodes(op="call_function", target=torch.ops.aten.view.default):
        node.target = torch.ops.aten.reshape.default
    module.recompile()
    return module.to(memory_format=torch.channels_last)
