"""Operators that work element by element."""

import math

import torch

from ..draw import ALL, COMPLEX, FLOATS, INTEGERS, INTEGRAL, NUMBERS
from ..family import samples
from ..precision import CANCELLING, ROUNDED, Within

# These reach their result through several roundings, or amplify the first.
COMPOSED = Within(8, 2)


def broadcasting(d, count, group=ALL):
    """Shapes that broadcast together, each with a dtype."""
    shape, dtype = d.shape(), d.dtype(group)
    others = [(d.broadcastable(shape), d.other_dtype(dtype, group)) for _ in range(count - 1)]
    return [(d.pick(shape, d.broadcastable(shape)), dtype), *others]


def without_integer_zeros(tensor):
    return tensor if tensor.is_floating_point() else tensor.masked_fill(tensor == 0, 1)


@samples("isinf.out isnan.out logical_not.out sign.out")
@samples("acosh.out asinh.out atan.out cos.out cosh.out erf.out exp.out expm1.out log.out", ROUNDED)
@samples("log10.out log1p.out log2.out reciprocal.out rsqrt.out sigmoid.out sin.out sinh.out", ROUNDED)
@samples("sqrt.out tan.out tanh.out", ROUNDED)
def unary(d):
    return (d.extreme(d.shape(), d.dtype()),)


@samples("ceil.out floor.out neg.out relu.out round.out trunc.out")
def unary_on_numbers(d):
    return (d.extreme(d.shape(), d.dtype(NUMBERS)),)


@samples("acos.out asin.out atanh.out", ROUNDED)
def unary_within_one(d):
    x = d.tensor(d.shape(), d.dtype())
    return (x / 2.5 if x.is_floating_point() else x,)


@samples("abs.out", ROUNDED)
def magnitude(d):
    return (d.extreme(d.shape(), d.dtype(NUMBERS + COMPLEX)),)


@samples("_conj_physical.out view_as_real_copy.out")
def unary_on_complex(d):
    return (d.tensor(d.shape(most_rank=7), d.dtype(COMPLEX)),)


@samples("bitwise_not.out")
def unary_on_bits(d):
    return (d.extreme(d.shape(), d.dtype(INTEGRAL)),)


@samples("logit.out", Within(4, 2, of_largest=True))
def logit(d):
    [x] = unary_within_one(d)
    return x, d.maybe(d.pick(0.125, 2**-6))


def activation_input(d):
    return d.tensor(d.shape(), d.dtype(FLOATS))


@samples("gelu.out", CANCELLING)
def gelu(d):
    # PyTorch's own kernels disagree on whether an infinity gives NaN.
    return activation_input(d).nan_to_num(math.nan, 9.0, -9.0), d.pick("none", "tanh")


@samples("elu.out", COMPOSED)
def elu(d):
    return activation_input(d), d.number(), d.pick(1, 1.0507), d.pick(1, 0.5, 2)


@samples("leaky_relu.out", ROUNDED)
def leaky_relu(d):
    return activation_input(d), d.pick(0.01, d.number())


@samples("glu.out", COMPOSED)
def glu(d):
    shape = d.shape(1)
    dim = d.dim(shape)
    shape[dim] *= 2
    return d.tensor(shape, d.dtype(FLOATS)), dim


@samples("hardtanh.out")
def hardtanh(d):
    dtype = d.dtype(NUMBERS)
    return d.extreme(d.shape(), dtype), *sorted([d.number(dtype), d.number(dtype)])


@samples("clamp.out")
def clamp(d):
    dtype = d.dtype(NUMBERS)
    low, high = (d.number(d.pick(dtype, torch.float32)) for _ in range(2))
    return d.extreme(d.shape(), dtype), *d.pick((low, high), (low, high), (low, None), (None, high))


@samples("clamp.Tensor_out")
def clamp_by_tensors(d):
    x, low, high = (d.tensor(*each) for each in broadcasting(d, 3, NUMBERS))
    return x, *d.pick((low, high), (low, high), (low, None), (None, high))


def pair(d, group):
    """Two operands. Only like ones are extreme, since narrowing a 0-d operand need not keep its value."""
    operands = broadcasting(d, 2, group)
    fill = d.extreme if operands[0][1] == operands[1][1] else d.tensor
    return tuple(fill(*each) for each in operands)


@samples("eq.Tensor_out ne.Tensor_out ge.Tensor_out gt.Tensor_out le.Tensor_out lt.Tensor_out")
@samples("logical_and.out logical_or.out logical_xor.out maximum.out minimum.out")
@samples("atan2.out div.out mul.out", ROUNDED)
def binary(d):
    return pair(d, ALL)


@samples("eq.Scalar_out ne.Scalar_out ge.Scalar_out gt.Scalar_out le.Scalar_out lt.Scalar_out")
@samples("div.Scalar_out mul.Scalar_out", ROUNDED)
def with_scalar(d):
    return d.extreme(d.shape(), d.dtype()), d.pick(d.scalar(), d.scalar(), d.scalar(), 0.1, -math.inf)


def kept_small(x):
    """Keeps the largest finite float a fair measure of the error in a sum."""
    return x.where(x.isinf(), x.clamp(-9, 9)) if torch.is_tensor(x) and x.is_floating_point() else x


def with_alpha(d, a, b):
    return kept_small(a), kept_small(b), d.pick(1, d.number(torch.result_type(a, b)))


@samples("add.out", CANCELLING)
def add(d):
    return with_alpha(d, *pair(d, ALL))


@samples("sub.out", CANCELLING)
def subtract(d):
    return with_alpha(d, *pair(d, NUMBERS))


@samples("add.Scalar_out", CANCELLING)
def add_scalar(d):
    return with_alpha(d, d.extreme(d.shape(), d.dtype()), d.scalar())


@samples("sub.Scalar_out rsub.Scalar_out", CANCELLING)
def subtract_scalar(d):
    return with_alpha(d, d.extreme(d.shape(), d.dtype(NUMBERS)), d.number())


@samples("floor_divide.out fmod.Tensor_out remainder.Tensor_out", ROUNDED)
def divide(d):
    a, b = pair(d, NUMBERS)
    return a, without_integer_zeros(b)


@samples("fmod.Scalar_out remainder.Scalar_out", ROUNDED)
def divide_by_scalar(d):
    return d.extreme(d.shape(), d.dtype(NUMBERS)), d.number() or 0.0


@samples("div.out_mode", ROUNDED)
def divide_and_round(d):
    return *divide(d), d.pick("floor", "trunc", "floor", "trunc", None)


@samples("div.Scalar_mode_out", ROUNDED)
def divide_by_scalar_and_round(d):
    return *divide_by_scalar(d), d.pick("floor", "trunc", "floor", "trunc", None)


@samples("pow.Tensor_Tensor_out", ROUNDED)
def power(d):
    return tuple(d.tensor(*each) for each in broadcasting(d, 2, NUMBERS))


@samples("pow.Tensor_Scalar_out", COMPOSED)
def power_of_tensor(d):
    return d.tensor(d.shape(), d.dtype(NUMBERS)), d.pick(
        d.number(), d.pick(0, 1, 2, 3, 0.5, -0.5, -1.0, -2.0)
    )


@samples("pow.Scalar_out", ROUNDED)
def power_of_scalar(d):
    return d.number(), d.tensor(d.shape(), d.dtype(NUMBERS))


@samples("bitwise_and.Tensor_out bitwise_or.Tensor_out bitwise_xor.Tensor_out")
def bitwise(d):
    return pair(d, INTEGRAL)


@samples("bitwise_and.Scalar_out bitwise_or.Scalar_out bitwise_xor.Scalar_out")
def bitwise_with_scalar(d):
    dtype = d.dtype(INTEGRAL)
    return d.extreme(d.shape(), dtype), d.number(d.other_dtype(dtype, INTEGRAL))


@samples("bitwise_left_shift.Tensor_out bitwise_right_shift.Tensor_out")
def shift(d):
    values, (shape, dtype) = broadcasting(d, 2, INTEGERS)
    return d.extreme(*values), d.integers(shape, 0, d.pick(7, 7, 70), dtype)


@samples("bitwise_left_shift.Tensor_Scalar_out bitwise_right_shift.Tensor_Scalar_out")
def shift_by_scalar(d):
    return d.extreme(d.shape(), d.dtype(INTEGERS)), d.between(0, d.pick(7, 7, 70))


@samples("where.self_out")
def where(d):
    a, b, (shape, _) = broadcasting(d, 3)
    return d.mask(shape), d.tensor(*a), d.tensor(*b)


@samples("masked_fill.Scalar_out")
def masked_fill(d):
    shape, dtype = d.shape(), d.dtype()
    return d.extreme(shape, dtype), d.mask(d.broadcastable(shape)), d.filler(dtype)
