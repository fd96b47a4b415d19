"""The `quantized_decomposed` operators."""

from functools import partial

import torch

from ..family import samples
from ..precision import ROUNDED, SUMMED, Within

quantised = partial(samples, namespace="quantized_decomposed")
ops = torch.ops.quantized_decomposed

STORAGE = (torch.int8, torch.uint8, torch.int16, torch.uint16, torch.int32)
BYTES = STORAGE[:2]
REALS = (torch.float32, torch.float16, torch.bfloat16)
# A 16-bit result is rounded after the subtraction and again after the product.
DEQUANTISED = Within(2, 2)
CHOSEN = Within(2, 2, computed_in=torch.float32)


def storage(d, group=STORAGE):
    """The least and greatest levels, and their dtype."""
    dtype = d.dtype(group)
    limits = torch.iinfo(dtype)
    low, high = max(limits.min, -(2**20)), min(limits.max, 2**20)
    return *d.pick((low, high), (low, high), (low + 1, high), (low // 16, high // 16)), dtype


def scales(d, shape, dtype):
    """Powers of two put values exactly between two levels."""
    return d.pick(d.uniform(shape, 0.005, 0.2, dtype), 2 ** -d.integers(shape, 1, 6).to(dtype))


def zero_points(d, shape, low, high, dtype=torch.int64):
    return d.integers(shape, max(low, -100), min(high, 150), dtype)


def reals(d, shape):
    """Values that saturate at times. NaN has no level."""
    x = d.extreme(shape, d.pick(torch.float32, d.dtype(REALS)))
    return x.masked_fill(x.isnan(), 0)


def levels(d, shape, low, high, dtype):
    # float16 cannot hold the larger levels, so PyTorch would give infinity before it scales them.
    return d.integers(shape, max(low, -60000), min(high, 60000), dtype)


def per_tensor(d, group=STORAGE):
    low, high, dtype = storage(d, group)
    shape = d.pick([], [1])
    return scales(d, shape, torch.float64), zero_points(d, shape, low, high), low, high, dtype


def with_numbers(x, scale, zero_point, *others):
    return x, scale.item(), zero_point.item(), *others


def out_dtype(d):
    return d.pick(None, None, *REALS)


@quantised("quantize_per_tensor.Tensor_out")
def quantise_by_tensors(d):
    parameters = per_tensor(d)
    return reals(d, d.shape()), *parameters


@quantised("quantize_per_tensor.out")
def quantise(d):
    return with_numbers(*quantise_by_tensors(d))


@quantised("dequantize_per_tensor.Tensor_out", Within(2, 2, of_largest=True))
def dequantise_by_tensors(d):
    parameters = per_tensor(d)
    return levels(d, d.shape(), *parameters[2:]), *parameters, out_dtype(d)


@quantised("dequantize_per_tensor.out", Within(2, 2, of_largest=True))
def dequantise(d):
    return with_numbers(*dequantise_by_tensors(d))


def per_channel(d, group):
    low, high, dtype = storage(d, group)
    shape = d.shape(1)
    axis = d.between(0, len(shape) - 1)
    channels = [shape[axis]]
    scale = scales(d, channels, d.pick(torch.float32, torch.float64))
    return shape, scale, zero_points(d, channels, low, high), d.signed(axis, len(shape)), low, high, dtype


@quantised("quantize_per_channel.out")
def quantise_per_channel(d):
    shape, *parameters = per_channel(d, STORAGE)
    return reals(d, shape), *parameters


def dequantise_channels(x, scale, zero_point, axis, low, high, dtype, result):
    """PyTorch has no arithmetic between uint16 and int64."""
    wide = x.to(torch.int32) if dtype == torch.uint16 else x
    return ops.dequantize_per_channel(wide, scale, zero_point, axis, low, high, wide.dtype, out_dtype=result)


@quantised("dequantize_per_channel.out", DEQUANTISED, reference=dequantise_channels)
def dequantise_per_channel(d):
    shape, scale, zero_point, axis, *kind = per_channel(d, STORAGE)
    return levels(d, shape, *kind), scale, d.maybe(zero_point), axis, *kind, out_dtype(d)


def per_token(d, group):
    low, high, dtype = storage(d, group)
    shape = d.shape(2, least=1)
    tokens = [*shape[:-1], 1]
    scale = scales(d, tokens, d.pick(torch.float32, torch.float64))
    return shape, scale, zero_points(d, tokens, low, high), low, high, dtype


@quantised("quantize_per_token.out")
def quantise_per_token(d):
    shape, *parameters = per_token(d, STORAGE)
    return reals(d, shape), *parameters


@quantised("dequantize_per_token.out", DEQUANTISED)
def dequantise_per_token(d):
    shape, *parameters = per_token(d, (*BYTES, torch.int16, torch.int32))
    return levels(d, shape, *parameters[2:]), *parameters, d.pick(torch.float32, *REALS)


def observed(d, least_rank):
    """Values of both signs, of one sign, or all zero. They avoid a zero point between two levels."""
    low, high = d.pick((-3, 3), (-3, 3), (-1, 9), (1, 4), (-4, -1), (0, 0))
    return d.uniform(d.shape(least_rank, least=1), low, high)


@quantised("choose_qparams.Tensor_out", CHOSEN)
def choose_parameters(d):
    low, high, dtype = storage(d, STORAGE[:3])
    return observed(d, 0), low, high, d.pick(2**-23, 2**-12), dtype


@quantised("choose_qparams_per_token_asymmetric.out", CHOSEN)
def choose_parameters_per_token(d):
    return observed(d, 1), torch.int8


def sum_of_dequantised(*arguments):
    operands = (ops.dequantize_per_tensor(*arguments[at : at + 5], arguments[0].dtype) for at in (0, 5))
    return ops.quantize_per_tensor(torch.add(*operands), *arguments[10:], arguments[0].dtype)


@quantised("add.out", reference=sum_of_dequantised)
def add(d):
    shape, (low, high, dtype) = d.shape(), storage(d, BYTES[::-1])

    def parameters():
        return scales(d, [], torch.float32).item(), zero_points(d, [], low, high).item(), low, high

    a, b = (levels(d, shape, low, high, dtype) for _ in range(2))
    return a, *parameters(), b, *parameters(), *parameters()


def embedding(d, bits):
    rows, groups, dtype = d.between(1, 7), d.between(1, 3), d.dtype(REALS)
    stored = d.pick(*BYTES) if bits == 8 else torch.uint8
    limits = torch.iinfo(stored)
    weight = d.integers([rows, groups * d.between(2, 5)], limits.min, limits.max, stored)
    shape = [rows] if groups == 1 and d.flag() else [rows, groups]
    low, high = (limits.min, limits.max) if bits == 8 else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    indices = d.integers(d.shape(1, most_rank=3), 0, rows - 1, d.pick(torch.int64, torch.int64, torch.int32))
    return weight, scales(d, shape, dtype), d.maybe(d.integers(shape, -2, 2, dtype)), low, high, indices


def register_embeddings(name, bits):
    @quantised(f"{name}.out", ROUNDED)
    def in_the_dtype_of_the_scales(d):
        return embedding(d, bits)

    @quantised(f"{name}.dtype_out", Within(2, 2))
    def in_a_given_dtype(d):
        weight, scale, *others = embedding(d, bits)
        # PyTorch multiplies in the scales' dtype, so a wider result would show that rounding.
        return weight, scale, *others, d.pick(*REALS) if scale.dtype == torch.float32 else scale.dtype


register_embeddings("embedding_byte", 8)
register_embeddings("embedding_4bit", 4)
register_embeddings("embedding_2bit", 2)


# PyTorch has no version of the last two. ExecuTorch's kernels define them, and take no zero points.
def scaled_product(x, weight, scale, _):
    return (x.double() @ (weight * scale.double()[:, None])).to(x.dtype)


def scaled_linear(x, weight, scale, _, dtype):
    groups = scale.double().reshape(len(weight), -1)
    each = groups.repeat_interleave(weight.shape[1] // groups.shape[1], dim=1)
    return (x.double() @ (weight * each).T).to(dtype or x.dtype)


def mixed_operands(d, depth, weight_shape, scale_shape):
    dtype = d.dtype(REALS[:2])
    weight = d.integers(weight_shape, -128, 127, torch.int8)
    return d.finite([d.size(), depth], dtype), weight, scales(d, scale_shape, dtype) / 16, None


@quantised("mixed_mm.out", SUMMED, reference=scaled_product)
def mixed_product(d):
    depth = d.between(1, 20)
    return mixed_operands(d, depth, [depth, d.between(1, 9)], [depth])


@quantised("mixed_linear.out", SUMMED, reference=scaled_linear)
def mixed_linear(d):
    groups, outputs = d.between(1, 3), d.between(1, 9)
    depth = groups * d.between(1, 8)
    x, *others = mixed_operands(d, depth, [outputs, depth], d.pick([outputs], [outputs, groups]))
    return x, *others, d.pick(None, x.dtype, torch.float16)
