"""Builds a graph with Arm's serialiser, and draws its inputs."""

import math
from dataclasses import dataclass

import numpy as np
import tosa_serializer as ts

NUMPY = {
    "BOOL": np.bool_,
    "INT4": np.int8,
    "INT8": np.int8,
    "INT16": np.int16,
    "INT32": np.int32,
    "INT48": np.int64,
    "FP16": np.float16,
    "FP32": np.float32,
}
# Far enough inside their types that sums and products are defined.
_MOST = {"INT4": 7, "INT8": 127, "INT16": 32767, "INT32": 30_000, "INT48": 1 << 24}
PROPAGATE, IGNORE = ts.NanPropagationMode.PROPAGATE, ts.NanPropagationMode.IGNORE
SINGLE, DOUBLE = ts.RoundingMode.SINGLE_ROUND, ts.RoundingMode.DOUBLE_ROUND


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    type: str


def dtype(name):
    return getattr(ts.DType, name)


class Graph:
    def __init__(self, seed, version=(1, 0)):
        self.random = np.random.default_rng(seed)
        self.version = version
        major, minor = version
        self._writer = ts.TosaSerializer("", targetMajor=major, targetMinor=minor, targetDraft=minor == 1)
        self._tensors = {}
        self.inputs = []
        self.outputs = []
        self.operators = set()

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def size(self, least, most):
        return int(self.random.integers(least, most + 1))

    def shape(self, rank=None):
        return tuple(self.pick(1, 2, 3, 4, 5, 9) for _ in range(self.size(1, 4) if rank is None else rank))

    def values(self, shape, type, within=None):
        if type.startswith("FP"):
            return self.random.uniform(*within or (-3, 3), shape).astype(NUMPY[type])
        least, most = within or ((0, 1) if type == "BOOL" else (-_MOST[type] - (type == "INT8"), _MOST[type]))
        return self.random.integers(least, most + 1, shape).astype(NUMPY[type])

    def _new(self, shape, type):
        shape = tuple(map(int, shape))
        tensor = self._writer.addIntermediate(list(shape), dtype(type))
        self._tensors[tensor.name] = tensor
        return Tensor(tensor.name, shape, type)

    def given(self, values, type):
        tensor = self._new(values.shape, type)
        self._writer.addInputTensor(self._tensors[tensor.name])
        self.inputs.append(np.array(values, order="C"))
        return tensor

    def constant(self, values, type):
        values = np.array(values, NUMPY[type], ndmin=1)
        name = self._writer.addConst(list(values.shape), dtype(type), values).name
        return Tensor(name, values.shape, type)

    def ints(self, values):
        values = [int(each) for each in values]
        return Tensor(self._writer.addConst([len(values)], ts.DType.SHAPE, values).name, (), "SHAPE")

    def call(self, name, operands, shape, type, *attributes):
        result, attribute = self._new(shape, type), ts.TosaSerializerAttribute()
        attribute.setAttribute(getattr(ts.Op, name), *attributes)
        self._writer.addOperator(
            getattr(ts.Op, name), [each.name for each in operands], [result.name], attribute
        )
        self.operators.add(name)
        return result

    def give(self, *tensors):
        for tensor in tensors:
            self._writer.addOutputTensor(self._tensors[tensor.name])
            self.outputs.append(tensor)

    def serialize(self):
        return self._writer.serialize()

    def transposed(self, tensor, order):
        order = [int(dim) for dim in order]
        return self.call("TRANSPOSE", [tensor], [tensor.shape[dim] for dim in order], tensor.type, order)

    def reshaped(self, tensor, shape):
        return self.call("RESHAPE", [tensor, self.ints(shape)], shape, tensor.type)

    def sliced(self, tensor, starts, shape):
        return self.call("SLICE", [tensor, self.ints(starts), self.ints(shape)], shape, tensor.type)

    def holding(self, values, type):
        """A tensor of these values, often as a view of another."""
        kind = self.pick("input", "input", "transposed", "sliced", "reshaped", "constant")
        if kind == "transposed":
            order = self.random.permutation(values.ndim)
            return self.transposed(self.given(values.transpose(np.argsort(order)), type), order)
        if kind == "sliced":
            margins = [(self.pick(0, 0, 1), self.pick(0, 1, 2)) for _ in values.shape]
            whole = self.given(np.pad(values, margins, constant_values=1), type)
            return self.sliced(whole, [before for before, _ in margins], values.shape)
        if kind == "reshaped":
            width = self.pick(*(each for each in range(1, 10) if math.prod(values.shape) % each == 0))
            return self.reshaped(
                self.transposed(self.given(values.reshape(-1, width).T, type), [1, 0]), values.shape
            )
        return self.constant(values, type) if kind == "constant" else self.given(values, type)

    def any(self, shape, type, within=None):
        return self.holding(self.values(shape, type, within), type)

    def broadcasting(self, shape):
        """Two shapes that broadcast to this one."""
        ones = [self.pick(None, None, None, 0, 1, 1) for _ in shape]
        return [
            tuple(1 if one == side else size for one, size in zip(ones, shape, strict=True))
            for side in (0, 1)
        ]

    def zero_point(self, type):
        return self.constant(self.pick(0, -128, self.size(-128, 127)) if type == "INT8" else 0, type)

    def rescaled(self, tensor, type, shifts, *, multiplier=None, per_channel=False, rounding=SINGLE):
        """By about 2^(30 - shift), for shifts in the range given."""
        count, is_short = tensor.shape[-1] if per_channel else 1, tensor.type == "INT48"
        multipliers = [
            multiplier or self.pick(1 << 30, self.size(1 << 30, (1 << 31) - 1)) for _ in range(count)
        ]
        operands = [
            tensor,
            self.constant(np.array(multipliers) >> 16 * is_short, "INT16" if is_short else "INT32"),
            self.constant([self.size(*shifts) - 16 * is_short for _ in range(count)], "INT8"),
            self.zero_point(tensor.type),
            self.zero_point(type),
        ]
        return self.call(
            "RESCALE", operands, tensor.shape, type, not is_short, rounding, per_channel, False, False
        )

    def clamped(self, tensor, nan_mode=PROPAGATE):
        bounds = np.sort(self.values(2, tensor.type))
        return self.call(
            "CLAMP", [tensor], tensor.shape, tensor.type, *(list(each.tobytes()) for each in bounds), nan_mode
        )
