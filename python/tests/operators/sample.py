"""Draws calls of an operator, with PyTorch's results and a way to lay them out in a program."""

import random
from dataclasses import dataclass

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from .draw import Draw, is_plain
from .listing import PYTHON_PRIMITIVES, SCHEMAS, functional, parameter_names
from .samplers import FAMILIES

DYNAMIC_SHARE = 0.3
CONSTANT_SHARE = 0.25
COMPUTED_SHARE = 0.5
STYLES = ("contiguous", "contiguous", "channels last", "mixed", "mixed")


class RejectedError(Exception):
    """PyTorch does not accept the arguments."""


@dataclass(frozen=True)
class Call:
    arguments: dict
    results: list
    """A result that PyTorch leaves out is None."""

    def tensors(self):
        return [each for each in tree_leaves(self.arguments) if isinstance(each, torch.Tensor)]


@dataclass(frozen=True)
class Slot:
    """A tensor in the program, with its value in each call."""

    values: list
    bounds: list
    dim_order: list
    dynamic: bool
    constant: bool = False

    def __repr__(self):
        first = self.values[0]
        words = [f"{str(first.dtype).removeprefix('torch.')}{list(first.shape)}"]
        words += [f"up to {self.bounds}"] * self.dynamic + ["constant"] * self.constant
        words += [f"order {self.dim_order}"] * (self.dim_order != sorted(self.dim_order))
        words += [f"= {first.tolist()}"] * (0 < first.numel() <= 4)
        return f"<{' '.join(words)}>"


@dataclass(frozen=True)
class Computed:
    """A number that the program learns only when it runs, with its value in each call."""

    values: list


@dataclass(frozen=True)
class Sample:
    name: str
    index: int
    calls: list
    """One call, or for dynamic shapes a call below the bounds and a call at them."""
    arguments: dict
    results: list

    def __str__(self):
        arguments = ", ".join(f"{name}={value!r}" for name, value in self.arguments.items())
        return f"{self.name} #{self.index}({arguments}) -> {', '.join(map(repr, self.results))}"


def evaluate(name, values):
    arguments = dict(zip(parameter_names(name), values, strict=False))
    copies = tree_map_only(torch.Tensor, torch.clone, arguments)
    reference = FAMILIES[name].reference or PYTHON_PRIMITIVES.get(name)
    # oneDNN pads with zeros, so on some processors it turns an infinity into NaN.
    with torch.backends.mkldnn.flags(enabled=False, allow_tf32=None):
        results = reference(*copies.values()) if reference else functional(name)(**copies)
    return Call(arguments, list(results) if isinstance(results, tuple | list) else [results])


def _draw_call(name, index, grown=False):
    try:  # Some samplers call PyTorch too.
        return evaluate(name, FAMILIES[name].sampler(Draw(name, index, grown)))
    except (RuntimeError, IndexError, ValueError, ZeroDivisionError, AssertionError) as error:
        raise RejectedError(str(error)) from error


def _largest(tensors):
    return [max(sizes) for sizes in zip(*(tensor.shape for tensor in tensors), strict=True)]


def _is_symbolic(parameter):
    return parameter.real_type.kind() == "NumberType" or "SymInt" in parameter.real_type.str()


def _outline(call, symbolic):
    """What an exported program fixes: all but sizes, data and symbolic numbers."""

    def fixed(value, is_symbolic):
        if isinstance(value, list):
            return [fixed(each, is_symbolic) for each in value]
        if isinstance(value, torch.Tensor):
            return value.dtype, value.dim()
        return type(value) if is_symbolic else value

    arguments = [fixed(value, name in symbolic) for name, value in call.arguments.items()]
    return arguments, fixed(call.results, True)


class Layout:
    """Chooses dim orders, and which operands are constants, inputs or computed."""

    def __init__(self, name, index, calls, constant_share=CONSTANT_SHARE):
        self.name, self.index, self.calls = name, index, calls
        self.family = FAMILIES[name]
        self.constant_share = constant_share
        self.random = random.Random(f"{name} {index} layout")
        self.style = "contiguous" if is_plain(index) else self.random.choice(STYLES)
        self.sized_at_run_time = False

    def dim_order(self, tensor):
        dims = list(range(tensor.dim()))
        if self.family.own_layout:
            return sorted(dims, key=lambda dim: -tensor.stride(dim)) if tensor.numel() > 1 else dims
        if self.style == "channels last":
            return dims[:1] + dims[2:] + dims[1:2]
        if self.style == "mixed":
            self.random.shuffle(dims)
        return dims

    def operand(self, parameter, values):
        first, last = values[0], values[-1]
        if isinstance(first, list):
            return [self.operand(parameter, list(each)) for each in zip(*values, strict=True)]
        if isinstance(first, torch.Tensor):
            fixed = not parameter.is_write and (first is last or torch.equal(first, last))
            constant = self.random.random() < self.constant_share and fixed
            return Slot(values, _largest(values), self.dim_order(first), first.shape != last.shape, constant)
        if first is None or not _is_symbolic(parameter):
            return first
        is_scalar = parameter.real_type.kind() == "NumberType"
        may_be_computed = is_scalar and (len(values) > 1 or self.name in PYTHON_PRIMITIVES)
        if repr(first) != repr(last) or (may_be_computed and self.random.random() < COMPUTED_SHARE):
            self.sized_at_run_time |= not is_scalar or self.name.startswith("aten::arange")
            return Computed(values)
        return first

    def fullest(self):
        """The results when every mask is set, which is how the exporter bounds them."""
        arguments = list(self.calls[-1].arguments.values())
        return evaluate(self.name, tree_map_only(torch.Tensor, torch.ones_like, arguments)).results

    def result(self, values):
        first = values[0]
        if not isinstance(first, torch.Tensor):
            return first
        by_data = self.family.sized_by_data(self.calls[0])
        bounds = _largest(values + (self.fullest() if by_data else []))
        dynamic = by_data or first.shape != values[-1].shape or (self.sized_at_run_time and first.dim() > 0)
        dim_order = self.calls[0].arguments.get("dim_order") or self.dim_order(first)
        return Slot(values, bounds, dim_order, dynamic)

    def sample(self):
        parameters = SCHEMAS[self.name].arguments
        arguments = {
            each.name: self.operand(each, [call.arguments[each.name] for call in self.calls])
            for each in parameters
            if each.name in self.calls[0].arguments
        }
        if written := [arguments[each.name] for each in parameters if each.is_write and each.name == "self"]:
            results = written
        else:
            columns = zip(*(call.results for call in self.calls), strict=True)
            results = [self.result(list(values)) for values in columns]
        return Sample(self.name, self.index, self.calls, arguments, results)


def _at_bounds(name, index, call):
    """The same call with larger sizes, if one program can make both."""
    try:
        grown = _draw_call(name, index, grown=True)
    except RejectedError:
        return []
    symbolic = {each.name for each in SCHEMAS[name].arguments if _is_symbolic(each)}
    return [grown] if _outline(grown, symbolic) == _outline(call, symbolic) else []


def draw_sample(name, index):
    calls = [_draw_call(name, index)]
    if random.Random(f"{name} {index} dynamic").random() < DYNAMIC_SHARE:
        calls += _at_bounds(name, index, calls[0])
    return Layout(name, index, calls).sample()


def draw_samples(name, indices):
    """The samples that PyTorch accepts, and its reasons for rejecting the others."""
    accepted, reasons = [], []
    for index in indices:
        try:
            accepted.append(draw_sample(name, index))
        except RejectedError as error:
            reasons.append(str(error))
    return accepted, reasons
