"""Each function adds an elementwise operator, a reduction or a move, and gives its results."""

import math

import numpy as np

from .builder import DOUBLE, IGNORE, NUMPY, PROPAGATE, SINGLE
from .layers import with_nan

FLOATS, INTEGERS = ("FP32", "FP16"), ("INT8", "INT16", "INT32")
EVERY = ("BOOL", *INTEGERS, *FLOATS)


def _pair(g, type, within=(None, None)):
    shape = g.shape()
    return [
        g.any(each, type, range) for each, range in zip(g.broadcasting(shape), within, strict=True)
    ], shape


def unary(g):
    name, types = g.pick(
        *((name, FLOATS) for name in ("CEIL", "FLOOR", "COS", "SIN", "EXP", "LOG", "ERF")),
        *((name, FLOATS) for name in ("SIGMOID", "TANH", "RECIPROCAL", "RSQRT")),
        ("ABS", ("INT32", *FLOATS)),
        ("CLZ", ("INT32",)),
        ("BITWISE_NOT", INTEGERS),
        ("LOGICAL_NOT", ("BOOL",)),
        ("IDENTITY", EVERY),
    )
    tensor = g.any(g.shape(), g.pick(*types), (0.1, 3) if name in ("LOG", "RSQRT", "RECIPROCAL") else None)
    return [g.call(name, [tensor], tensor.shape, tensor.type)]


def binary(g):
    name, types = g.pick(
        *((name, ("INT32", *FLOATS)) for name in ("ADD", "SUB", "EQUAL", "GREATER", "GREATER_EQUAL")),
        *((f"BITWISE_{name}", INTEGERS) for name in ("AND", "OR", "XOR")),
        *((f"LOGICAL_{name}", ("BOOL",)) for name in ("AND", "OR", "XOR")),
        ("INTDIV", ("INT32",)),
        ("POW", FLOATS),
    )
    type, compares = g.pick(*types), name.startswith(("EQUAL", "GREATER"))
    within = {"INTDIV": (None, g.pick((1, 99), (-99, -1))), "POW": ((0.1, 3), None)}.get(name, (None, None))
    operands, shape = _pair(g, type, [(-2, 2)] * 2 if compares else within)
    return [g.call(name, operands, shape, "BOOL" if compares else type)]


def extremum(g):
    type, shape = g.pick("INT32", *FLOATS), g.shape()
    operands = [g.holding(with_nan(g, g.values(each, type)), type) for each in g.broadcasting(shape)]
    return [g.call(g.pick("MAXIMUM", "MINIMUM"), operands, shape, type, g.pick(PROPAGATE, IGNORE))]


def shift(g):
    type, name = (
        g.pick(*INTEGERS),
        g.pick("LOGICAL_LEFT_SHIFT", "LOGICAL_RIGHT_SHIFT", "ARITHMETIC_RIGHT_SHIFT"),
    )
    operands, shape = _pair(g, type, (None, (0, int(type[3:]) - 1)))
    return [g.call(name, operands, shape, type, *[g.pick(True, False)] * name.startswith("ARITHMETIC"))]


def product(g):
    operands, shape = _pair(g, type := g.pick(*INTEGERS, "INT32", *FLOATS))
    operands.append(g.constant(g.pick(0, g.size(1, 20)) if type == "INT32" else 0, "INT8"))
    return [g.call("MUL", operands, shape, type if type in FLOATS else "INT32")]


def quantised_arithmetic(g):
    """As the exporter writes it."""
    name, (operands, shape) = g.pick("ADD", "SUB", "MUL"), _pair(g, "INT8")
    if name == "MUL":
        operands = [g.rescaled(each, "INT32", (30, 30), multiplier=1 << 30) for each in operands]
        wide = g.call(name, [*operands, g.constant(0, "INT8")], shape, "INT32")
    else:
        operands = [g.rescaled(each, "INT32", g.pick((11, 13), (11, 13), (11, 40))) for each in operands]
        wide = g.call(name, operands, shape, "INT32")
    narrow = g.rescaled(wide, "INT8", (30, 39) if name == "MUL" else (48, 51))
    return (
        [g.clamped(narrow)]
        if g.pick(True, False)
        else g.pick([narrow], [narrow], [narrow, wide, operands[0]])
    )


def rescale(g):
    tensor, type = g.any(g.shape(), g.pick(*INTEGERS)), g.pick(*INTEGERS)
    shifts = g.pick((17, 45), (29, 40), (40, 62))
    return [
        g.rescaled(
            tensor, type, shifts, per_channel=g.pick(True, False), rounding=g.pick(SINGLE, SINGLE, DOUBLE)
        )
    ]


def unsigned_rescale(g):
    tensor, is_input = g.any(g.shape(), "INT8"), g.pick(True, False)
    operands = [
        tensor,
        g.constant(1 << 30, "INT32"),
        g.constant(30, "INT8"),
        g.zero_point("INT8"),
        g.zero_point("INT8"),
    ]
    return [g.call("RESCALE", operands, tensor.shape, "INT8", True, SINGLE, False, is_input, not is_input)]


def other_maps(g):
    name = g.pick("NEGATE", "CLAMP", "TABLE", "SELECT")
    if name == "NEGATE":
        tensor = g.any(g.shape(), g.pick(*INTEGERS, *FLOATS))
        return [
            g.call(
                name,
                [tensor, g.zero_point(tensor.type), g.zero_point(tensor.type)],
                tensor.shape,
                tensor.type,
            )
        ]
    if name == "CLAMP":
        type = g.pick("INT8", "INT16", *FLOATS)
        return [g.clamped(g.holding(with_nan(g, g.values(g.shape(), type)), type), g.pick(PROPAGATE, IGNORE))]
    if name == "TABLE":
        type, entries, within, gives = g.pick(
            ("INT8", 256, None, "INT8"), ("INT16", 513, (-16000, 16000), "INT32")
        )
        tensor = g.any(g.shape(), type)
        return [
            g.call(name, [tensor, g.constant(g.values(entries, type, within), type)], tensor.shape, gives)
        ]
    operands, shape = _pair(g, type := g.pick(*EVERY))
    return [g.call(name, [g.any(g.broadcasting(shape)[0], "BOOL"), *operands], shape, type)]


def cast(g):
    before, after = (str(each) for each in g.random.choice(EVERY, 2, replace=False))
    if {before, after} & set(FLOATS) and "BOOL" in (before, after):
        return cast(g)
    values = g.values(g.shape(), before)
    if before in FLOATS:
        values = np.round(values * g.pick(4, 40, 400)) / 2
    return [g.call("CAST", [g.holding(values, before)], values.shape, after)]


def reduction(g):
    name, types = g.pick(
        ("REDUCE_ALL", ("BOOL",)),
        ("REDUCE_ANY", ("BOOL",)),
        ("REDUCE_PRODUCT", ("FP32",)),
        ("REDUCE_SUM", ("INT8", "INT32", "FP32")),
        *((name, (*INTEGERS, *FLOATS)) for name in ("REDUCE_MAX", "REDUCE_MIN")),
        ("ARGMAX", ("INT8", "INT16", *FLOATS)),
    )
    type, shape = g.pick(*types), g.shape(g.size(2, 4))
    axis, compares = g.size(0, len(shape) - 1), name.endswith(("MAX", "MIN"))
    tensor = g.holding(with_nan(g, g.values(shape, type)) if compares else g.values(shape, type), type)
    if (name, type) == ("REDUCE_SUM", "INT8"):
        tensor = g.rescaled(tensor, "INT32", g.pick((30, 30), (20, 30)), multiplier=1 << 30)
    kept, type = ([], "INT32") if name == "ARGMAX" else ([1], tensor.type)
    nan_mode = [g.pick(PROPAGATE, IGNORE)] * compares
    return [g.call(name, [tensor], [*shape[:axis], *kept, *shape[axis + 1 :]], type, axis, *nan_mode)]


def movement(g):
    name, type, shape = g.pick("CONCAT", "PAD", "TILE", "REVERSE"), g.pick(*EVERY), g.shape()
    tensor, axis = g.any(shape, type), g.size(0, len(shape) - 1)
    if name == "CONCAT":
        parts = [tensor, g.any((*shape[:axis], g.size(1, 3), *shape[axis + 1 :]), type), tensor]
        length = sum(each.shape[axis] for each in parts)
        return [g.call(name, parts, (*shape[:axis], length, *shape[axis + 1 :]), type, axis)]
    if name == "PAD":
        margins = g.random.integers(0, 3, (len(shape), 2))
        operands = [tensor, g.ints(margins.ravel()), g.constant(g.values(1, type), type)]
        return [g.call(name, operands, margins.sum(1) + shape, type)]
    if name == "TILE":
        times = g.random.integers(1, 4, len(shape))
        return [g.call(name, [tensor, g.ints(times)], times * shape, type)]
    return [g.call(name, [tensor], shape, type, axis)]


def views(g):
    """Several in a row, of a tensor that may be waiting to be widened."""
    tensor = g.any(g.shape(), "INT8")
    tensor = g.rescaled(tensor, "INT32", (12, 30)) if g.pick(True, False) else tensor
    for _ in range(4):
        shape, left = [], math.prod(tensor.shape)
        for _ in range(g.size(0, 4)):
            shape.append(g.pick(*(each for each in range(1, 20) if left % each == 0)))
            left //= shape[-1]
        tensor = g.reshaped(g.transposed(tensor, g.random.permutation(len(tensor.shape))), [*shape, left])
        starts = [g.pick(0, 0, g.size(0, size - 1)) for size in tensor.shape]
        tensor = g.sliced(tensor, starts, np.subtract(tensor.shape, starts))
    return [tensor]


def indexing(g):
    (batch, rows, width), type = g.shape(3), g.pick(*INTEGERS, *FLOATS)
    values, count = g.any((batch, rows, width), type), g.size(1, rows)
    indices = g.holding(
        np.array([g.random.permutation(rows)[:count] for _ in range(batch)], NUMPY["INT32"]), "INT32"
    )
    if g.pick(True, False):
        return [g.call("GATHER", [values, indices], (batch, count, width), type)]
    return [g.call("SCATTER", [values, indices, g.any((batch, count, width), type)], values.shape, type)]


SAMPLERS = [
    *[unary, binary, quantised_arithmetic, other_maps, reduction] * 2,
    *[extremum, shift, product, rescale, unsigned_rescale, cast, movement, views, indexing],
]
