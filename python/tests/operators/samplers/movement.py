"""Operators that rearrange elements by their position."""

import math

import torch

from ..family import samples


def data(d, shape):
    return d.extreme(shape, d.dtype())


def along_a_dim(d, least=0):
    """A tensor of rank one or more, one of its dims, and that dim's size."""
    shape = d.shape(1, least)
    dim = d.dim(shape)
    return data(d, shape), dim, shape[dim]


def in_any_memory_order(d, x):
    order = d.shuffled(range(x.dim()))
    return x.permute(order).contiguous().permute([order.index(dim) for dim in range(x.dim())])


@samples("alias_copy.out clone.out detach_copy.out lift_fresh_copy.out")
@samples("_h2d_copy.out _d2h_copy.out", namespace="et_copy")
def identity(d):
    return (data(d, d.shape()),)


@samples("view_copy.out")
@samples("executorch_prim::et_view", reference=torch.Tensor.view, own_layout=True)
def view(d):
    shape = d.shape()
    factors = d.shuffled(shape)
    cuts = sorted(d.between(0, len(factors)) for _ in range(d.between(0, 3)))
    size = [math.prod(factors[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    if d.chance(0.3):
        size[d.dim(size)] = -1
    return data(d, shape), size


@samples("as_strided_copy.out", own_layout=True)
def as_strided(d):
    size = [d.between(1, 3) for _ in range(d.between(0, 3))]
    stride, offset = [d.between(0, 4) for _ in size], d.maybe(d.between(0, 5))
    x = data(d, [d.between(2, 3), d.size(3), d.between(5, 6)])
    return d.pick(x, in_any_memory_order(d, x)), size, stride, offset


@samples("permute_copy.out")
def permute(d):
    shape = d.shape()
    return data(d, shape), [d.signed(dim, len(shape)) for dim in d.shuffled(range(len(shape)))]


@samples("transpose_copy.int_out")
def transpose(d):
    shape = d.shape()
    return data(d, shape), d.dim(shape), d.dim(shape)


@samples("t_copy.out")
def transpose_matrix(d):
    return (data(d, d.shape(most_rank=2)),)


def with_ones(d):
    return [d.pick(1, size + 1) for size in d.shape()]


@samples("squeeze_copy.dim_out")
def squeeze(d):
    shape = with_ones(d)
    return data(d, shape), d.dim(shape)


@samples("squeeze_copy.dims_out flip.out")
def along_some_dims(d):
    shape = with_ones(d)
    return data(d, shape), d.dims(shape, least=0)


@samples("unsqueeze_copy.out")
def unsqueeze(d):
    shape = d.shape(most_rank=7)
    return data(d, shape), d.dim([*shape, 1])


@samples("expand_copy.out")
def expand(d):
    size = d.shape()
    shape = d.broadcastable(size)
    for dim in range(-len(shape), 0):
        size[dim] = -1 if d.chance(0.2) else size[dim]
    return data(d, shape), size


@samples("repeat.out")
def repeat(d):
    shape = d.shape(most_rank=4)
    return data(d, shape), [d.pick(1, 1, d.size(most=2)) for _ in range(len(shape) + d.between(0, 2))]


@samples("roll.out")
def roll(d):
    shape = d.shape(1)
    dims = [d.dim(shape) for _ in range(d.between(0, 3))]
    return data(d, shape), [d.between(-7, 7) for _ in dims or [0]], dims


@samples("tril.out")
def tril(d):
    return data(d, d.shape(2)), d.between(-4, 4)


@samples("diagonal_copy.out")
def diagonal(d):
    shape = d.shape(2)
    return data(d, shape), d.between(-3, 3), *d.dims(shape, least=2)[:2]


@samples("unfold_copy.out")
def unfold(d):
    shape, size = d.shape(1, most_rank=7), d.between(1, 3)
    dim = d.dim(shape)
    shape[dim] += size
    return data(d, shape), dim, size, d.between(1, 3)


@samples("select_copy.int_out")
def select(d):
    x, dim, size = along_a_dim(d, least=1)
    return x, dim, d.between(-size, size - 1)


@samples("select_scatter.out")
def select_scatter(d):
    x, dim, index = select(d)
    return x, d.convertible(x.select(dim, index).shape, d.other_dtype(x.dtype), x.dtype), dim, index


@samples("narrow_copy.out")
def narrow(d):
    x, dim, size = along_a_dim(d, least=1)
    start = d.between(0, size - 1)
    return x, dim, d.signed(start, size), d.between(d.chance(0.9), size - start)


@samples("slice_copy.Tensor_out")
def take_slice(d):
    x, dim, size = along_a_dim(d)
    start = d.pick(None, -size - 2, d.between(-size, size), d.between(0, size // 2))
    end = d.pick(None, 2**63 - 1, d.between(-size - 1, size + 1), d.between(size // 2, size))
    return x, dim, start, end, d.pick(1, 1, 2, 3)


@samples("slice_scatter.out")
def slice_scatter(d):
    x, *where = take_slice(d)
    shape = torch.ops.aten.slice(x, *where).shape
    return x, d.convertible(shape, d.other_dtype(x.dtype), x.dtype), *where


@samples("split_copy.Tensor_out")
def split(d):
    x, dim, size = along_a_dim(d)
    return x, max(math.ceil(size / d.between(1, 4)), 1) + d.chance(0.2), dim


@samples("split_with_sizes_copy.out")
def split_with_sizes(d):
    shape, sizes = d.shape(1), [d.size(most=3) for _ in range(d.between(1, 4))]
    dim = d.dim(shape)
    shape[dim] = sum(sizes)
    return data(d, shape), sizes, dim


@samples("unbind_copy.int_out")
def unbind(d):
    shape = d.shape(1)
    dim = d.dim(shape)
    shape[dim] = d.between(1, 4)
    return data(d, shape), dim


@samples("cat.out")
def concatenate(d):
    shape, dtype, tensors = d.shape(1), d.dtype(), []
    dim, mixed = d.dim(shape), d.chance(0.3)
    for _ in range(d.between(1, 4)):
        shape[dim] = d.size(most=3)
        tensors.append(d.tensor(shape, d.other_dtype(dtype) if mixed else dtype))
    if d.chance(0.1):  # PyTorch skips a tensor of this shape, whatever the others' rank.
        tensors.insert(d.between(0, len(tensors)), d.tensor([0], dtype))
    return tensors, dim


@samples("stack.out")
def stack(d):
    shape, dtype, mixed = d.shape(most_rank=7), d.dtype(), d.chance(0.3)
    tensors = [d.tensor(shape, d.other_dtype(dtype) if mixed else dtype) for _ in range(d.between(1, 4))]
    return tensors, d.dim([*shape, 1])


@samples("constant_pad_nd.out")
def pad_with_constant(d):
    shape = d.shape(1)
    x = data(d, shape)
    pads = [d.pick(0, 1, 2, 0, 1, 3, -1) for _ in range(2 * d.between(0, min(len(shape), 3)))]
    return x, pads, d.filler(x.dtype)


def pad_from_edges(d, rank):
    pads = [d.pick(0, 1, 2, 1, 3, -1) for _ in range(2 * rank)]
    widths = [max(map(abs, pads[2 * axis : 2 * axis + 2])) + d.size(1, 2) for axis in range(rank)]
    leading = [d.size(most=2)] * d.flag() + [d.size(1, 3)]
    return data(d, leading + widths[::-1]), pads


@samples("reflection_pad1d.out replication_pad1d.out")
def pad_line(d):
    return pad_from_edges(d, 1)


@samples("reflection_pad2d.out replication_pad2d.out")
def pad_plane(d):
    return pad_from_edges(d, 2)


@samples("reflection_pad3d.out replication_pad3d.out")
def pad_volume(d):
    return pad_from_edges(d, 3)


@samples("pixel_shuffle.out")
def pixel_shuffle(d):
    shape, factor = d.shape(3, most_rank=5), d.between(1, 3)
    shape[-3] = factor**2 * d.between(1, 3)
    return data(d, shape), factor


@samples("pixel_unshuffle.out")
def pixel_unshuffle(d):
    shape, factor = d.shape(3, least=1, most_rank=5), d.between(1, 3)
    return data(d, shape[:-2] + [factor * size for size in shape[-2:]]), factor
