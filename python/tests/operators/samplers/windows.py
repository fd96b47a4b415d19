"""Operators that slide over an image or resample it."""

import torch

from ..draw import FLOATS, NUMBERS
from ..family import samples
from ..precision import SUMMED, Within

aten = torch.ops.aten
# The weights come from coordinates, whose rounding grows with the size of the image.
INTERPOLATED = Within(32, 2, of_largest=True)


def per_axis(d, rank, *options):
    return [d.pick(*options) for _ in range(rank)]


def extents(d, kernel, dilation):
    """Sizes that hold the window at least once."""
    most = 4 if len(kernel) < 3 else 2
    return [(size - 1) * gap + d.size(1, most) for size, gap in zip(kernel, dilation, strict=True)]


def convolution_arguments(d, rank, fill):
    dtype, groups, transposed = d.dtype((torch.float32, *FLOATS)), d.pick(1, 1, 1, 2, 5), d.chance(0.3)
    inputs, outputs = (d.pick(1, d.between(1, 9 if groups == 1 else 3)) for _ in range(2))
    kernel, stride = per_axis(d, rank, 1, 2, 3, 3), per_axis(d, rank, 1, 1, 2, 3)
    dilation, padding = per_axis(d, rank, 1, 1, 1, 2), per_axis(d, rank, 0, 0, 1, 1, 2)
    extra = [d.between(0, step - 1) * transposed for step in stride]
    x = fill([d.size(most=2), groups * inputs, *extents(d, kernel, dilation)], dtype)
    channels = [groups * inputs, outputs] if transposed else [groups * outputs, inputs]
    weight, bias = d.finite(channels + kernel, dtype), d.maybe(d.finite([groups * outputs], dtype))
    return x, weight, bias, stride, padding, dilation, transposed, extra, groups


@samples("convolution.out", SUMMED)
def convolution(d):
    x, weight, bias, *geometry = convolution_arguments(d, d.pick(1, 2, 2, 2, 3), d.tensor)
    if d.chance(0.15):  # One number stands for every axis.
        geometry = [each[:1] if isinstance(each, list) else each for each in geometry]
    return x, weight, bias, *geometry


def wanted_gradients(*arguments):
    """Some of PyTorch's kernels also return gradients that were not asked for."""
    gradients = aten.convolution_backward(*arguments)
    return [each if wanted else None for each, wanted in zip(gradients, arguments[-1], strict=True)]


@samples("convolution_backward.out", SUMMED, reference=wanted_gradients)
def convolution_gradients(d):
    x, weight, _, *geometry = convolution_arguments(d, d.pick(1, 2, 2, 2), d.finite)
    shape = aten.convolution(x, weight, None, *geometry).shape
    wanted = d.shuffled([True, d.chance(0.7), d.chance(0.7)])
    return d.finite(shape, x.dtype), x, weight, [shape[1]], *geometry, wanted


def images(d, sizes, group):
    return d.tensor([d.size(most=2)] * d.chance(0.8) + [d.between(1, 6), *sizes], d.dtype(group))


def pooling(d, dilation, group):
    kernel = per_axis(d, 2, 1, 2, 2, 3, 4)
    stride = d.pick([], per_axis(d, 2, 1, 2, 3), per_axis(d, 2, 1, 2), [2])
    return (
        images(d, extents(d, kernel, dilation), group),
        kernel,
        stride,
        [d.between(0, k // 2) for k in kernel],
    )


@samples("avg_pool2d.out", SUMMED)
def average_pool(d):
    return *pooling(d, [1, 1], (*FLOATS, torch.int64)), d.flag(), d.flag(), d.pick(None, None, None, 3)


@samples("max_pool2d_with_indices.out")
def max_pool(d, group=FLOATS + NUMBERS):
    dilation = per_axis(d, 2, 1, 1, 2)
    return *pooling(d, dilation, group), dilation, d.flag()


@samples("max_pool2d_with_indices_backward.grad_input", SUMMED)
def max_pool_gradient(d):
    arguments = max_pool(d, FLOATS)
    pooled, indices = aten.max_pool2d_with_indices(*arguments)
    return d.finite(pooled.shape, pooled.dtype), *arguments, indices


def plane(d):
    return [d.size(1, 7), d.size(1, 7)]


@samples("_adaptive_avg_pool2d.out", SUMMED)
def adaptive_average_pool(d):
    return images(d, plane(d), FLOATS), per_axis(d, 2, 1, 2, 3, 5)


def batch_of_images(d, group=FLOATS):
    """Finite, since a weight of zero on an infinite neighbour gives NaN in only some of PyTorch's kernels."""
    return d.finite([d.size(1, 2), d.between(1, 5), *plane(d)], d.dtype(group))


def size_or_scale(d):
    return d.pick((plane(d), None), (None, per_axis(d, 2, 2.0, 2.0, 1.0, 3.0, 1.5, 1.7, 0.75)))


@samples("upsample_nearest2d.vec_out")
def nearest(d):
    return batch_of_images(d, (*FLOATS, torch.uint8)), *size_or_scale(d)


@samples("upsample_bilinear2d.vec_out", INTERPOLATED)
def bilinear(d):
    size, scale = size_or_scale(d)
    return batch_of_images(d), size, d.flag(), scale


@samples("_upsample_bilinear2d_aa.out _upsample_bicubic2d_aa.out", INTERPOLATED)
def antialiased(d):
    x, (size, scale) = batch_of_images(d, (torch.float32, torch.float64)), size_or_scale(d)
    size = size or [int(extent * factor) for extent, factor in zip(x.shape[2:], scale, strict=True)]
    if size[1] < 2:  # PyTorch's kernel then repeats the first row.
        size, scale = [size[0], 2], None
    return x, size, d.flag(), *(scale or [])


@samples("grid_sampler_2d.out", INTERPOLATED)
def grid_sample(d):
    x, mode = batch_of_images(d, (torch.float32, torch.float64)), d.between(0, 2)
    grid = d.uniform([x.shape[0], d.size(1), d.size(1), 2], -1, 1, x.dtype) * d.pick(1, 1.3, 2.5)
    return x, grid, mode, d.between(0, 2), d.flag()
