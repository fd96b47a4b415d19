"""The random choices that samplers make."""

import math
import random

import torch

FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
INTEGERS = (torch.int64, torch.int32, torch.int8, torch.uint8, torch.int16)
INTEGRAL = (*INTEGERS, torch.bool)
NUMBERS = (*FLOATS, *INTEGERS)
ALL = (*NUMBERS, torch.bool)
COMPLEX = (torch.complex64, torch.complex128)
INDICES = (torch.int64, torch.int32)
NON_FINITE = (math.nan, math.inf, -math.inf)


def is_plain(index):
    """Samples with a negative index aim at the vector loops: float32, contiguous and with a long dim."""
    return index < 0


class Draw:
    """One sample's source of randomness.

    Every choice uses up the same amount of it whatever its range. So a second draw with `grown` set
    repeats the first with some sizes larger, as a model with dynamic shapes does at its bounds.
    """

    def __init__(self, name, index, grown=False):
        self._random = random.Random(f"{name} {index}").random
        self._turn = index
        self._grown = grown
        self._plain = is_plain(index)
        self._may_be_empty = self.chance(0 if self._plain else 0.1)
        self._may_be_long = self.chance(1 if self._plain else 0.4)
        self._non_finite = self.chance(0.7 if self._plain else 0.25)

    def chance(self, probability):
        return self._random() < probability

    def flag(self):
        return self.chance(0.5)

    def between(self, low, high):
        return low + int(self._random() * (high - low + 1))

    def pick(self, *options):
        return options[self.between(0, len(options) - 1)]

    def maybe(self, value):
        return value if self.chance(0.6) else None

    def shuffled(self, items):
        return sorted(items, key=lambda _: self._random())

    def dtype(self, group=ALL):
        """The first dtype of each sample goes round the group, so that a few samples cover it."""
        if self._plain and torch.float32 in group:
            return torch.float32
        weighted = (*group, *[group[0]] * (len(group) // 4))
        turn, self._turn = self._turn, None
        return self.pick(*weighted) if turn is None else weighted[turn % len(weighted)]

    def other_dtype(self, dtype, group=ALL):
        """The dtype of a further operand, which is often the same."""
        return self.pick(dtype, self.dtype(group))

    def size(self, least=0, most=4):
        """A size that may be dynamic. One in a sample may be long enough to fill several vectors."""
        size = self.between(max(least, 1), max(least, most))
        if self._may_be_empty and least == 0 and self.chance(0.4):
            size = 0
        elif self._may_be_long and most >= 4 and self.chance(0.8 if self._plain else 0.4):
            self._may_be_long = False
            size += self.between(5, 33)
        growth = self.between(0, 2 if most >= 4 else 1)
        return size + growth * self._grown

    def shape(self, least_rank=0, least=0, most_rank=8):
        rank = self.pick(0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, self.between(5, 8))
        rank = min(max(rank, least_rank), most_rank)
        return [self.size(least, 4 if rank <= 4 else 2) for _ in range(rank)]

    def broadcastable(self, shape):
        """A shape that broadcasts to this one."""
        if self.chance(0.4):
            return list(shape)
        kept = shape[self.pick(0, self.between(0, len(shape))) :]
        return [1 if self.chance(0.35) else size for size in kept]

    def signed(self, index, size):
        """The same index, counted from the end half of the time."""
        return index - size * self.flag()

    def dim(self, shape):
        rank = max(len(shape), 1)
        return self.signed(self.between(0, rank - 1), rank)

    def dims(self, shape, least=1):
        rank = max(len(shape), 1)
        return [self.signed(dim, rank) for dim in self.shuffled(range(rank))[: self.between(least, rank)]]

    def number(self, dtype=torch.float32):
        """A number of the dtype's kind, which every float dtype holds exactly."""
        if dtype == torch.bool:
            return self.flag()
        if dtype.is_floating_point:
            return self.pick(self.between(-24, 24) / 8, self.between(1, 6) / 2, self.between(-3, 3))
        return self.between(-5 * dtype.is_signed, 9)

    def scalar(self):
        """A number of any kind, for operators that promote."""
        return self.number(self.pick(torch.float32, torch.float32, torch.int64, torch.int64, torch.bool))

    def filler(self, dtype):
        """A number to store in a tensor of this dtype."""
        if dtype.is_floating_point:
            return self.pick(self.number(), self.number(), 0.1, True, self.pick(*NON_FINITE))
        large = 2 if dtype == torch.bool else torch.iinfo(dtype).max
        return self.pick(self.number(dtype), self.number(dtype), large, 2.75, True)

    def generator(self):
        return torch.Generator().manual_seed(self.between(0, 2**31))

    def uniform(self, shape, low, high, dtype=torch.float32):
        values = torch.rand(shape, generator=self.generator(), dtype=torch.float64)
        return (values * (high - low) + low).to(dtype)

    def integers(self, shape, low, high, dtype=torch.int64):
        return torch.randint(low, max(low, high) + 1, shape, generator=self.generator()).to(dtype)

    def mask(self, shape):
        return self.uniform(shape, 0, 1) < self.pick(0.5, 0.5, 0.5, 0.05, 0.95)

    def sprinkle(self, tensor, values, share):
        """Replaces some elements with some of these values."""
        chosen = torch.tensor(values, dtype=tensor.dtype)[self.integers(tensor.shape, 0, len(values) - 1)]
        return torch.where(self.uniform(tensor.shape, 0, 1) < share, chosen, tensor)

    def finite(self, shape, dtype):
        """Small values. Floats are at times on a grid, which gives ties, zeros and halves."""
        if dtype == torch.bool:
            return self.mask(shape)
        if dtype.is_complex:
            return torch.view_as_complex(self.finite([*shape, 2], dtype.to_real()))
        if not dtype.is_floating_point:
            return self.integers(shape, -9 * dtype.is_signed, 9, dtype)
        values = self.uniform(shape, -3, 3, dtype)
        # PyTorch rounds a lone operand to the common dtype in some kernels and not in others.
        return (values * 4).round() / 4 if self.chance(0.25) or values.numel() == 1 else values

    def tensor(self, shape, dtype):
        """Small values, with NaN and infinities among them in some samples."""
        values = self.finite(shape, dtype)
        if self._non_finite and dtype.is_floating_point:
            return self.sprinkle(values, NON_FINITE, min(0.2, 3 / max(values.numel(), 1)))
        return values

    def extreme(self, shape, dtype):
        """Values that at times reach the ends of the dtype's range."""
        values = self.tensor(shape, dtype)
        if dtype == torch.bool or dtype.is_complex or self.flag():
            return values
        if dtype.is_floating_point:
            return self.sprinkle(values, (0.0, -0.0, 1.0, -1.0, 1e-3, -2e-5, 17.5, -40.25, 300.0, -1e4), 0.4)
        limits = torch.iinfo(dtype)
        # PyTorch's process dies on dividing the lowest int32 or int64 by -1.
        return self.sprinkle(values, (limits.min + (limits.bits >= 32), limits.max, limits.max // 3), 0.3)

    def convertible(self, shape, source, target):
        """Values whose conversion is defined: a float must lie within an integer's range."""
        if source.is_floating_point and target in INTEGERS:
            return self.uniform(shape, -100 * target.is_signed, 100, source)
        return self.extreme(shape, source)
