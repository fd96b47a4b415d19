"""A model with the calls to make, and its way through the official exporter."""

import copy
from dataclasses import dataclass, field

import torch
from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only

PROGRAMS = {}


def program(make):
    """Registers a function that returns a `Program`, under its name."""
    assert make.__name__ not in PROGRAMS
    PROGRAMS[make.__name__] = make
    return make


class Model(nn.Module):
    """Makes a module of a function, which takes the module and the inputs. Tensors become buffers."""

    def __init__(self, function, **members):
        super().__init__()
        self.function = function
        for name, member in members.items():
            (self.register_buffer if isinstance(member, torch.Tensor) else self.add_module)(name, member)

    def forward(self, *inputs):
        return self.function(self, *inputs)


def three_calls(*shapes):
    return [tuple(torch.randn(shape) for shape in shapes) for _ in range(3)]


def _cloned(values):
    return tree_map_only(torch.Tensor, torch.clone, values)


@dataclass(frozen=True)
class Program:
    module: nn.Module
    calls: list
    """The inputs of each call on one instance. The first is the exporter's example."""
    uses: str = ""
    """Operators and instructions that the file must hold, or the program has missed its point."""
    dynamic_shapes: tuple | None = None
    backend: dict = field(default_factory=dict)
    """Options of `ExecutorchBackendConfig`."""
    other_methods: dict = field(default_factory=dict)
    """Further programs in the same file."""
    constant_methods: dict = field(default_factory=dict)
    mutated_inputs: tuple = ()
    """The exporter returns these inputs before the model's own results."""

    def traced(self):
        shapes = self.dynamic_shapes
        if shapes and isinstance(self.module, Model):
            shapes = (shapes,)  # Its inputs are one variadic argument.
        return torch.export.export(
            copy.deepcopy(self.module).eval(), _cloned(self.calls[0]), dynamic_shapes=shapes
        )

    @torch.no_grad()  # Otherwise the exporter fails to write a result that depends on weights into a buffer.
    def export(self):
        methods = {name: each.traced() for name, each in {"forward": self, **self.other_methods}.items()}
        unchecked = EdgeCompileConfig(_check_ir_validity=False)  # Quantised operators are not core ATen.
        edge = to_edge(methods, constant_methods=self.constant_methods or None, compile_config=unchecked)
        return edge.to_executorch(ExecutorchBackendConfig(**self.backend))

    @torch.no_grad()
    def expected(self):
        """PyTorch's outputs for each call."""
        instance, results = copy.deepcopy(self.module).eval(), []
        for inputs in _cloned(self.calls):
            outputs = tree_leaves(instance(*inputs))
            results.append(_cloned([inputs[index] for index in self.mutated_inputs] + outputs))
        return results
