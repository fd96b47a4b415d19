"""Operators that make or convert a tensor."""

import math

import numpy as np
import torch
from running import as_array, difference

from ..draw import FLOATS, NUMBERS
from ..family import samples
from ..precision import CANCELLING, ROUNDED, unspecified

# How many standard errors a statistic of random numbers may stray.
STRAY = 5


@samples("empty.out", unspecified)
@samples("ones.out zeros.out")
def blank(d):
    return d.shape(), d.dtype()


@samples("full.out")
def full(d):
    dtype = d.dtype()
    return d.shape(), d.filler(dtype), dtype


@samples("scalar_tensor.out")
def scalar_tensor(d):
    return full(d)[1:]


@samples("full_like.out")
def full_like(d):
    shape, value, dtype = full(d)
    return d.tensor(shape, d.other_dtype(dtype)), value, dtype


@samples("fill.Scalar_out")
def fill(d):
    shape, value, dtype = full(d)
    return d.tensor(shape, dtype), value


@samples("fill.Tensor_out")
def fill_from_tensor(d):
    dtype = d.dtype()
    return d.tensor(d.shape(), dtype), d.convertible([], d.other_dtype(dtype), dtype).clamp(0, 100)


@samples("arange.out")
def count_up(d):
    dtype = d.dtype(NUMBERS)
    return d.size() + (d.pick(0, 0.5) if dtype.is_floating_point else 0), dtype


@samples("arange.start_out", CANCELLING)
def count_in_steps(d):
    dtype = d.dtype(NUMBERS)
    start = d.number(dtype)
    step = d.pick(1, 2, 3, *[-1, -2] * dtype.is_signed, *[0.25, 0.3, -0.7] * dtype.is_floating_point)
    short = d.pick(0, step / 2 if dtype.is_floating_point else int(step / 2))
    return start, start + step * d.size() - short, step, dtype


@samples("_to_copy.out")
def convert(d):
    source, target = d.dtype(), d.dtype()
    return d.convertible(d.shape(), source, target), target


@samples("copy.out copy_")
def copy(d):
    shape, dtype = d.shape(), d.dtype()
    return d.tensor(shape, dtype), d.convertible(d.broadcastable(shape), d.other_dtype(dtype), dtype)


def any_dim_order(d, rank):
    return d.pick(d.shuffled(range(rank)), d.shuffled(range(rank)), list(range(rank)))


# The wheel's Python versions of these three know only two dim orders, which do not alter the values.
@samples("dim_order_ops::_to_dim_order_copy.out", reference=lambda x, dtype, *_: x.to(dtype))
def convert_with_dim_order(d):
    x, dtype = convert(d)
    return x, dtype, None, None, None, False, any_dim_order(d, x.dim())


@samples("dim_order_ops::_clone_dim_order.out", reference=lambda x, *_: x.clone())
def clone_with_dim_order(d):
    x = d.extreme(d.shape(), d.dtype())
    return x, False, any_dim_order(d, x.dim())


@samples(
    "dim_order_ops::_empty_dim_order.out",
    unspecified,
    reference=lambda size, dtype, *_: torch.empty(size, dtype=dtype),
)
def empty_with_dim_order(d):
    shape, dtype = blank(d)
    return shape, dtype, None, None, None, any_dim_order(d, len(shape))


def strays(name, observed, mean, deviation, count):
    if abs(observed - mean) <= STRAY * deviation / math.sqrt(count):
        return None
    return f"the {name} of {count} values is {observed}, expected about {mean}"


def distributed_as(cumulative, low, high):
    """Judges random numbers by their range, the shares below some points, and their independence."""

    def judge(actual, expected, call):
        if problem := unspecified(actual, expected, call):
            return problem
        values = actual.astype(np.float64).ravel()
        if not ((low <= values) & (values < high)).all():
            return f"values from {values.min()} to {values.max()} are outside [{low}, {high})"
        shares = np.array([cumulative(value) for value in values])
        problems = [
            strays(f"share below quantile {p}", (shares < p).mean(), p, math.sqrt(p - p * p), values.size)
            for p in (0.1, 0.3, 0.5, 0.7, 0.9)
        ]
        neighbours = ((shares[1:] - 0.5) * (shares[:-1] - 0.5)).mean()
        problems.append(strays("covariance of neighbours", neighbours, 0, 1 / 12, values.size))
        return next(filter(None, problems), None)

    return judge


@samples("rand.out", distributed_as(lambda x: x, 0, 1))
@samples("randn.out", distributed_as(lambda x: (1 + math.erf(x / math.sqrt(2))) / 2, -8, 8))
def noise(d):
    return [d.size(1, 3), d.between(20, 30), 25], d.dtype(FLOATS)


def dropped_out(actual, expected, call):
    """The mask is random, so each result is judged by itself. The input has no zeros."""
    x, p, train = call.arguments.values()
    if train is False or p in (0, 1):
        return difference(actual, as_array(expected))
    if problem := unspecified(actual, expected, call):
        return problem
    kept = actual != 0
    problem = strays("share kept", kept.mean(), 1 - p, math.sqrt(p - p * p), kept.size)
    if problem or expected.dtype == torch.bool:
        return problem
    return ROUNDED(actual, x * torch.from_numpy(kept) * (1 / (1 - p)), call)


@samples("native_dropout.out", dropped_out)
def dropout(d):
    shape, dtype = noise(d)
    return d.uniform(shape, 0.5, 3, dtype), d.pick(0.0, 0.1, 0.5, 0.75, 1.0), d.pick(True, True, None, False)
