"""Each function adds an operator with a window or weights, and gives its results."""

import numpy as np
import tosa_serializer as ts

from .builder import DOUBLE, IGNORE, PROPAGATE, SINGLE, dtype

# The input's type, the weights' and the output's.
_PRODUCTS = [
    *[("INT8", "INT8", "INT32")] * 4,
    ("INT8", "INT4", "INT32"),
    ("INT16", "INT8", "INT48"),
    ("FP32", "FP32", "FP32"),
    ("FP16", "FP16", "FP16"),
]


def _accumulator(type):
    return dtype("FP32" if type == "FP16" else type)


def _readable(g, tensor, per_channel=False):
    """The reference model cannot give int48 to Python."""
    if tensor.type != "INT48":
        return tensor
    return g.rescaled(tensor, *g.pick(("INT16", (37, 40)), ("INT32", (29, 31))), per_channel=per_channel)


def _ended(g, sums, per_channel=True):
    """As it is, or with what the exporter puts after it, or with both."""
    if sums.type == "INT48":
        return [_readable(g, sums, per_channel)]
    if sums.type.startswith("FP") or g.pick(True, *[False] * 5):
        return [sums]
    per_channel, rounding = per_channel and g.pick(True, True, False), g.pick(SINGLE, SINGLE, SINGLE, DOUBLE)
    narrow = g.rescaled(
        sums, "INT8", g.pick((36, 40), (36, 40), (30, 40)), per_channel=per_channel, rounding=rounding
    )
    return [g.clamped(narrow)] if g.pick(True, False) else g.pick([narrow], [narrow], [narrow, sums])


def _axis(g, dilates=True):
    """The input, the output, the kernel, the stride, the dilation and the two paddings."""
    kernel, stride, dilation = g.pick(1, 1, 2, 3, 3), g.pick(1, 1, 2, 3), g.pick(1, 1, 2) if dilates else 1
    before, after, output = g.size(0, kernel - 1), g.size(0, kernel - 1), g.size(1, 6)
    size = (output - 1) * stride + (kernel - 1) * dilation + 1 - before - after
    return (size, output, kernel, stride, dilation, (before, after)) if size > 0 else _axis(g, dilates)


def _layer(g, name, shapes, *attributes):
    (image, filters, shape), (values, weights, sums) = shapes, g.pick(*_PRODUCTS)
    drawn = g.values(filters, weights)
    is_plain = weights == "INT4" or g.pick(True, True, True, False)
    operands = [
        g.any(image, values),
        g.constant(drawn, weights) if is_plain else g.holding(drawn, weights),
        g.constant(g.values(g.pick(shape[-1], shape[-1], 1), sums), sums),
        g.zero_point(values),
        g.constant(0, weights) if is_plain else g.zero_point(weights),
    ]
    return _ended(g, g.call(name, operands, shape, sums, *attributes, False, _accumulator(sums)))


def convolution(g):
    name = g.pick("CONV2D", "CONV2D", "DEPTHWISE_CONV2D", "DEPTHWISE_CONV2D", "CONV3D")
    sizes, outputs, kernel, stride, dilation, pad = zip(
        *(_axis(g) for _ in range(int(name[-2]))), strict=True
    )
    batch, inputs, channels = g.pick(1, 1, 2), g.pick(1, 3, 8, 17), g.pick(1, 2, 8, 11)
    filters = (channels, *kernel, inputs)
    if name == "DEPTHWISE_CONV2D":
        filters = (*kernel, inputs, multiplier := g.pick(1, 1, 2, 7))
        channels = inputs * multiplier
    shapes = (batch, *sizes, inputs), filters, (batch, *outputs, channels)
    return _layer(g, name, shapes, list(sum(pad, ())), list(stride), list(dilation))


def linear(g):
    rows, inputs, outputs = g.pick(1, 1, 1, 5), g.pick(3, 16, 70, 128), g.pick(4, 8, 19, 40)
    shapes = (1, 1, rows, inputs), (outputs, 1, 1, inputs), (1, 1, rows, outputs)
    return _layer(g, "CONV2D", shapes, [0] * 4, [1, 1], [1, 1])


def transposed_convolution(g):
    sizes, kernel, stride = ([g.size(1, most) for _ in range(2)] for most in (4, 3, 3))
    pad = [g.size((1 - each) // 2 + (each == 2), 3) * g.pick(0, 1) for each in kernel for _ in range(2)]
    outputs = [(sizes[i] - 1) * stride[i] + kernel[i] + pad[2 * i] + pad[2 * i + 1] for i in range(2)]
    inputs, channels = g.size(1, 5), g.size(1, 9)
    shapes = (1, *sizes, inputs), (channels, *kernel, inputs), (1, *outputs, channels)
    return _layer(g, "TRANSPOSE_CONV2D", shapes, pad, stride)


def matrix_product(g):
    values, sums = g.pick(*[("INT8", "INT32")] * 3, ("INT16", "INT48"), ("FP32",) * 2, ("FP16", "FP32"))
    batch, rows, depth, columns = (g.size(1, most) for most in (3, 5, 20, 20))
    within = (-3000, 3000) if values == "INT16" else None
    matrices = [g.any(shape, values, within) for shape in ((batch, rows, depth), (batch, depth, columns))]
    product = g.call(
        "MATMUL", [*matrices, g.zero_point(values), g.zero_point(values)], (batch, rows, columns), sums
    )
    return _ended(g, product, per_channel=g.pick(True, False, False))


def pooling(g):
    sizes, outputs, kernel, stride, _, pad = zip(_axis(g, False), _axis(g, False), strict=True)
    type, batch, channels = g.pick("INT8", "INT8", "INT16", "FP32", "FP16"), g.size(1, 2), g.pick(1, 3, 20)
    name, window = g.pick("AVG_POOL2D", "MAX_POOL2D"), [list(kernel), list(stride), list(sum(pad, ()))]
    values = g.values((batch, *sizes, channels), type)
    if name == "AVG_POOL2D":
        zero_point = g.zero_point(type)
        operands = [g.holding(values, type), zero_point, g.pick(zero_point, g.zero_point(type))]
        last = dtype("FP32" if type.startswith("FP") else "INT32")
    else:
        operands, last = [g.holding(with_nan(g, values), type)], g.pick(PROPAGATE, IGNORE)
    if g.version > (1, 0):
        name, operands, window = f"{name}_ADAPTIVE", [*operands, *map(g.ints, window)], []
    return [g.call(name, operands, (batch, *outputs, channels), type, *window, last)]


def with_nan(g, values):
    if values.dtype.kind == "f":
        values[g.random.random(values.shape) < g.pick(0, 0.3)] = np.nan
    return values


def resize(g):
    type, mode = g.pick("INT8", "INT16", "FP32", "FP16"), g.pick("NEAREST", "BILINEAR")
    sizes, outputs, scale, offsets, borders = [g.size(1, 5), g.size(1, 5)], [], [], [], []
    for size in sizes:
        numerator, denominator = g.size(1, 8), g.size(1, 4)
        offsets.append(g.size(-numerator, 0))
        outputs.append(((size - 1) * numerator - offsets[-1]) // denominator + 1)
        borders.append((outputs[-1] - 1) * denominator - (size - 1) * numerator + offsets[-1])
        scale += [numerator, denominator]
    batch, channels = g.size(1, 2), g.size(1, 4)
    operands = [g.any((batch, *sizes, channels), type), *map(g.ints, (scale, offsets, borders))]
    gives = {"INT8": "INT32", "INT16": "INT48"}.get(type, type) if mode == "BILINEAR" else type
    return [
        _readable(
            g, g.call("RESIZE", operands, (batch, *outputs, channels), gives, getattr(ts.ResizeMode, mode))
        )
    ]


SAMPLERS = [convolution, convolution, linear, transposed_convolution, matrix_product, pooling, resize]
