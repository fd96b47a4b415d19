"""Operators that take positions from a tensor."""

import math

import torch

from ..draw import INDICES, NUMBERS
from ..family import samples
from ..precision import SUMMED, exact


def always(call):
    return True


def has_mask(call):
    return any(index is not None and index.dtype == torch.bool for index in call.arguments["indices"])


def exact_unless_accumulating(actual, expected, call):
    return (SUMMED if call.arguments["accumulate"] else exact)(actual, expected, call)


@samples("embedding.out")
def embedding(d):
    rows = d.between(1, 9)
    weight = d.extreme([rows, d.size(1)], d.dtype())
    return weight, d.integers(d.shape(most_rank=3), 0, rows - 1, d.pick(*INDICES)), d.pick(-1, 0)


@samples("index_select.out")
def index_select(d):
    shape = d.shape(least=1)
    dim = d.dim(shape)
    count, size = (d.pick([d.size()], [d.size()], []), shape[dim]) if shape else ([1], 1)
    return d.extreme(shape, d.dtype()), dim, d.integers(count, 0, size - 1, d.pick(*INDICES))


@samples("gather.out")
def gather(d):
    shape = d.shape(least=1)
    dim, counts = d.dim(shape), [d.pick(size, d.between(1, size)) for size in shape]
    if shape:
        counts[dim] = d.size()
    index = d.integers(counts, 0, (shape or [1])[dim] - 1, d.pick(torch.int64, *INDICES))
    return d.extreme(shape, d.dtype()), dim, index


@samples("scatter_add.out", SUMMED)
def scatter_add(d):
    x, dim, index = gather(d)
    source = d.tensor([size + d.chance(0.2) for size in index.shape], x.dtype)
    return d.tensor(x.shape, x.dtype), dim, index, source


@samples("scatter.src_out")
def scatter(d):
    """No position is written twice, since PyTorch does not say which write wins."""
    x, dim, index, source = scatter_add(d)
    if x.dim():
        shape = list(index.shape)
        shape[dim] = x.shape[dim]
        unique = d.uniform(shape, 0, 1).argsort(dim).narrow(dim, 0, min(index.shape[dim], shape[dim]))
        index = unique.to(index.dtype).contiguous()
    return x, dim, index, source


@samples("scatter.value_out")
def scatter_value(d):
    x, dim, index, _ = scatter(d)
    return x, dim, index, d.filler(x.dtype)


def advanced_indices(d, shape, unique):
    """Integer tensors for some dims, adjacent or not, or else one mask over one or two dims."""
    if d.chance(0.25):
        first = d.between(0, len(shape) - 1)
        return [None] * first + [d.mask(shape[first : first + d.between(1, 2)])]
    dims = sorted(d.shuffled(range(len(shape)))[: d.between(1, 3)])
    sizes, dtype = [shape[dim] for dim in dims], d.pick(torch.int64, *INDICES)
    if unique:
        total = math.prod(sizes)
        chosen = torch.randperm(total, generator=d.generator())[: d.size()].reshape(d.pick([-1], [-1, 1]))
        columns = torch.unravel_index(chosen, sizes)
    else:
        common = d.shape(most_rank=min(2, 9 - len(shape)))
        columns = [d.integers(d.broadcastable(common), 0, size - 1) for size in sizes]
    indices = [None] * (dims[-1] + 1)
    for dim, size, column in zip(dims, sizes, columns, strict=True):
        indices[dim] = (column - size * d.mask(column.shape)).to(dtype)
    return indices


@samples("index.Tensor_out", sized_by_data=has_mask)
def index(d):
    shape = d.shape(1, least=1, most_rank=6)
    return d.extreme(shape, d.dtype()), advanced_indices(d, shape, unique=False)


@samples("index_put.out index_put_", exact_unless_accumulating)
def index_put(d):
    shape, dtype, accumulate = d.shape(1, least=1, most_rank=6), d.dtype(), d.chance(0.4)
    x, indices = d.tensor(shape, dtype), advanced_indices(d, shape, unique=not accumulate)
    values = d.tensor(d.broadcastable(torch.ops.aten.index(x, indices).shape), dtype)
    return x, indices, values, accumulate


@samples("masked_select.out", sized_by_data=always)
def masked_select(d):
    shape = d.shape()
    return d.extreme(d.pick(shape, d.broadcastable(shape)), d.dtype()), d.mask(d.broadcastable(shape))


@samples("masked_scatter.out")
def masked_scatter(d):
    shape, dtype = d.shape(), d.dtype()
    source = d.extreme(d.pick([math.prod(shape) + 2], shape[::-1]), dtype)
    return d.tensor(shape, dtype), d.mask(d.broadcastable(shape)), source


@samples("nonzero.out", sized_by_data=always)
def nonzero(d):
    shape = d.shape()
    return (d.tensor(shape, d.dtype()).masked_fill(d.mask(shape), 0),)


@samples("repeat_interleave.Tensor_out", sized_by_data=lambda call: call.arguments["output_size"] is None)
def repeat_interleave(d):
    repeats = d.integers([d.size()], 0, 3, d.dtype(INDICES))
    return repeats, d.maybe(int(repeats.sum()))


def boundaries(d, dtype):
    return d.finite([d.size()], dtype).sort().values


@samples("bucketize.Tensor_out")
def bucketize(d):
    dtype = d.dtype(NUMBERS)
    return d.tensor(d.shape(), dtype), boundaries(d, d.other_dtype(dtype, NUMBERS)), d.flag(), d.flag()


@samples("bucketize.Scalar_out")
def bucketize_scalar(d):
    dtype = d.dtype(NUMBERS)
    return d.number(d.pick(dtype, torch.float32)), boundaries(d, dtype), d.flag(), d.flag()
