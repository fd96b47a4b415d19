"""Matrix products and normalisations."""

import math

import numpy as np
import torch

from ..draw import FLOATS, NUMBERS
from ..family import samples
from ..precision import SUMMED, Within
from .reductions import without_infinities

# Dividing by a deviation amplifies the rounding of the mean.
NORMALISED = Within(32, 2, of_largest=True)


def matrices(d, batch=()):
    rows, depth, columns, dtype = d.size(), d.size(), d.size(), d.dtype(FLOATS + NUMBERS)
    return d.tensor([*batch, rows, depth], dtype), d.tensor([*batch, depth, columns], dtype)


@samples("mm.out", SUMMED)
def product(d):
    return matrices(d)


@samples("bmm.out", SUMMED)
def batched_product(d):
    return matrices(d, [d.size(most=3)])


@samples("addmm.out", SUMMED)
def product_and_sum(d):
    a, b = matrices(d)
    addend = d.tensor(d.broadcastable([a.shape[0], b.shape[1]]), a.dtype)
    # With an alpha of zero, whether NaN spreads depends on the BLAS library.
    return addend, a, b, d.pick(1, 1, 0, d.number(a.dtype)), d.pick(1, d.number(a.dtype) or 2)


@samples("linear.out", SUMMED)
def linear(d):
    inputs, outputs, dtype = d.between(1, d.pick(6, 40)), d.between(1, 11), d.dtype(FLOATS)
    x = d.tensor([*d.shape(most_rank=3), inputs], dtype)
    return x, d.finite([outputs, inputs], dtype), d.maybe(d.finite([outputs], dtype))


def affine(d, shape, dtype):
    return d.maybe(d.finite(shape, dtype)), d.maybe(d.finite(shape, dtype))


def epsilon(d):
    return d.pick(1e-5, 1e-3, 0.1)


def spread(d, shape, dtype):
    """Values whose variance along any dim is far from zero, where normalising is ill-conditioned."""
    checkerboard = torch.from_numpy(np.indices(shape).sum(0) % 2)
    return d.tensor(shape, dtype) / 4 + (4 * checkerboard - 1.5).to(dtype)


def feature_maps(d, channels, least_rank=0):
    extents = d.shape(least_rank, least=2, most_rank=3)
    shape = [d.size(1 if extents else 2, 3), channels, *extents]
    dtype = d.dtype(FLOATS)
    return spread(d, shape, dtype), *affine(d, [channels], dtype)


def with_statistics(d):
    channels = d.between(1, 9)
    x, weight, bias = feature_maps(d, channels)
    return x, weight, bias, d.finite([channels], x.dtype), d.uniform([channels], 0.2, 3, x.dtype)


@samples("_native_batch_norm_legit_no_training.out", SUMMED)
def batch_norm(d):
    return *with_statistics(d), 0.1, epsilon(d)


@samples("_native_batch_norm_legit.out", SUMMED)
def batch_norm_with_flag(d):
    """In training it updates its statistics, and the exporter then writes another operator."""
    return *with_statistics(d), False, 0.1, epsilon(d)


@samples("_native_batch_norm_legit.no_stats_out", NORMALISED)
def batch_norm_of_this_batch(d):
    x, weight, bias = feature_maps(d, d.between(1, 9))
    return without_infinities(x), weight, bias, True, 0.1, epsilon(d)


@samples("native_group_norm.out", NORMALISED)
def group_norm(d):
    groups = d.between(1, 3)
    x, weight, bias = feature_maps(d, groups * d.between(1, 3), least_rank=1)
    return without_infinities(x), weight, bias, *x.shape[:2], math.prod(x.shape[2:]), groups, epsilon(d)


@samples("native_layer_norm.out", NORMALISED)
def layer_norm(d):
    normalised = [d.between(1, 4) for _ in range(d.pick(0, 0, 1, 2))] + [d.between(2, d.pick(5, 40))]
    x = spread(d, d.shape(most_rank=2) + normalised, d.dtype(FLOATS))
    return without_infinities(x), normalised, *affine(d, normalised, x.dtype), epsilon(d)
