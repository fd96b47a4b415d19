"""Operators that combine the elements along some dims."""

import math

import torch

from ..draw import ALL, FLOATS, NUMBERS
from ..family import samples
from ..precision import SUMMED, Within

# Every factor adds a rounding, and PyTorch multiplies 16-bit floats in 16 bits.
MULTIPLIED = Within(16, 8)


def optional_dims(d, shape):
    return d.pick(d.dims(shape), d.dims(shape), d.dims(shape), d.pick(None, []))


@samples("any.all_out")
def any_at_all(d):
    shape = d.shape()
    return (d.tensor(shape, d.dtype()).masked_fill(d.uniform(shape, 0, 1) < d.pick(0.6, 0.9, 1), 0),)


@samples("any.out")
def any_along_a_dim(d):
    [x] = any_at_all(d)
    return x, d.dim(x.shape), d.flag()


@samples("any.dims_out")
def any_along_dims(d):
    [x] = any_at_all(d)
    return x, optional_dims(d, x.shape), d.flag()


@samples("max.unary_out min.unary_out")
def extremum(d):
    return (d.extreme(d.shape(least=1), d.dtype()),)


@samples("amax.out amin.out")
def extremum_along_dims(d):
    x = d.extreme(d.shape(), d.dtype())
    return x, d.dims(x.shape, least=0), d.flag()


@samples("max.dim_max min.dim_min")
def extremum_along_a_dim(d):
    x = d.extreme(d.shape(), d.dtype())
    return x, d.dim(x.shape), d.flag()


@samples("argmax.out argmin.out")
def position_of_extremum(d):
    x = d.extreme(d.shape(), d.dtype(NUMBERS))
    return x, d.maybe(d.dim(x.shape)), d.flag()


@samples("cummin.out")
def running_minimum(d):
    return extremum_along_a_dim(d)[:2]


@samples("topk.values")
def topk(d):
    """No two values along the dim are equal, and the result is sorted: PyTorch fixes no order otherwise."""
    shape, dtype = d.shape(), d.dtype(NUMBERS)
    dim = d.dim(shape)
    ranks = d.uniform(shape, 0, 1).argsort(dim).contiguous()
    x = (ranks - 3 * dtype.is_signed).to(dtype)
    if dtype.is_floating_point and d.chance(0.3):
        x = x.masked_fill(ranks == 1, math.nan).masked_fill(ranks == 2, -math.inf)
    size = (shape or [1])[dim]
    return x, d.between(min(d.chance(0.9), size), size), dim, d.flag(), True


def accumulated(d, group):
    """An operand, and at times a dtype to convert it to first."""
    dtype = d.dtype(group)
    target = d.pick(None, None, d.dtype(FLOATS if dtype.is_floating_point else ALL))
    return d.tensor(d.shape(), dtype), target


@samples("sum.IntList_out", SUMMED)
def total(d, group=ALL):
    x, dtype = accumulated(d, group)
    return x, optional_dims(d, x.shape), d.flag(), dtype


@samples("mean.out", SUMMED)
def mean(d):
    return total(d, FLOATS)


@samples("mean.dtype_out", SUMMED)
def mean_of_all(d):
    x = d.tensor(d.shape(), d.dtype(FLOATS + ALL))
    dtype = d.dtype(FLOATS)
    return x, d.maybe(dtype) if x.is_floating_point() else dtype


@samples("cumsum.out", SUMMED)
def running_total(d):
    x, dtype = accumulated(d, ALL)
    return x, d.dim(x.shape), dtype


@samples("prod.out", MULTIPLIED)
def product(d):
    """Most factors are one, so that whether a partial product overflows does not depend on the order."""
    x, dtype = accumulated(d, ALL)
    if x.is_floating_point():
        x = x.masked_fill(x.abs() < 0.25, -0.5)
    least = 3 if dtype == torch.float16 else 6
    ranks = torch.randperm(x.numel(), generator=d.generator()).reshape(x.shape)
    return x.masked_fill(ranks > least, 1), dtype


@samples("prod.int_out", MULTIPLIED)
def product_along_a_dim(d):
    x, dtype = product(d)
    return x, d.dim(x.shape), d.flag(), dtype


@samples("var.correction_out", SUMMED)
def variance(d):
    x = d.tensor(d.shape(), d.dtype(FLOATS))
    return x, optional_dims(d, x.shape), d.pick(None, 0, 1, 2, 0.5), d.flag()


def without_infinities(x):
    """PyTorch keeps a running mean, which an infinity turns to NaN or not according to where it comes."""
    return x.masked_fill(x.isinf(), math.nan)


@samples("var_mean.correction_out", SUMMED)
def variance_and_mean(d):
    x, *others = variance(d)
    return without_infinities(x), *others


@samples("var.out", SUMMED)
def variance_unbiased_or_not(d):
    x, dims, _, keepdim = variance(d)
    return x, dims, d.flag(), keepdim


@samples("_softmax.out", Within(16, 1))
@samples("_log_softmax.out", SUMMED)
def softmax(d):
    x = d.tensor(d.shape(), d.dtype(FLOATS))
    # An offset overflows a kernel that does not subtract the maximum.
    return x + d.pick(0, 0, 0, 100), d.dim(x.shape), False


def norm_order(d):
    return d.pick(2.0, 2.0, 1.0, 0.0, 0.5, 3.0, math.inf)


@samples("_pdist_forward.out", SUMMED)
def distances_within(d):
    return d.finite([d.size(1), d.size(1)], d.dtype((torch.float32, torch.float64))), norm_order(d)


@samples("_cdist_forward.out", SUMMED)
def distances_between(d):
    batch, width, dtype = d.shape(most_rank=2), d.size(), d.dtype((torch.float32, torch.float64))
    a, b = (d.finite([*d.broadcastable(batch), d.size(most=3), width], dtype) for _ in range(2))
    return a, b, norm_order(d), d.pick(None, 2)


@samples("_fft_r2c.out", SUMMED)
def fourier(d):
    shape = d.shape(1, least=1, most_rank=4)
    dims = d.shuffled(range(len(shape)))[: d.pick(1, 1, 2, 3)]
    shape[dims[-1]] = d.pick(shape[dims[-1]], 2 ** d.between(1, 6))
    return d.finite(shape, d.dtype((torch.float32, torch.float64))), dims, d.between(0, 2), d.chance(0.8)
