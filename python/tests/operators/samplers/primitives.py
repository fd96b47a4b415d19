"""Arithmetic on sizes and other numbers, where Python gives the answer."""

import operator
from functools import partial

import torch

from ..family import samples
from .movement import data, in_any_memory_order

primitive = partial(samples, namespace="executorch_prim")


def integer(d):
    return d.pick(d.between(-4, 4), d.between(-100, 100), d.between(-(2**31), 2**31))


def number(d):
    return d.pick(integer(d), d.pick(d.between(-12, 12) / 2, integer(d) / 7))


@primitive("add.Scalar sub.Scalar mul.Scalar floordiv.Scalar truediv.Scalar sym_max.Scalar sym_min.Scalar")
def arithmetic(d):
    return number(d), number(d)


@primitive("eq.Scalar ge.Scalar gt.Scalar le.Scalar lt.Scalar")
def comparison(d):
    a = number(d)
    return a, d.pick(number(d), number(d), a, float(a))


@primitive("neg.Scalar ceil.Scalar round.Scalar trunc.Scalar sym_float.Scalar sym_int.Scalar")
def unary(d):
    return (number(d),)


@primitive("mod.Scalar")
def modulo(d):
    return integer(d), integer(d)


@primitive("floordiv.int", reference=operator.floordiv)
@primitive("mod.int", reference=operator.mod)
def division_of_sizes(d):
    """These exist only in C++, which agrees with Python unless an operand is negative."""
    return abs(integer(d)), abs(integer(d))


@primitive("sym_not.Scalar")
def negation(d):
    return (d.flag(),)


@primitive("sym_ite.Scalar")
def choice(d):
    return d.flag(), *d.pick((integer(d), integer(d)), (integer(d) / 4, integer(d) / 4), (d.flag(), d.flag()))


@samples("sym_size.int")
def size(d):
    shape = d.shape(1)
    return data(d, shape), d.between(0, len(shape) - 1)


@samples("sym_stride.int", own_layout=True)
def stride(d):
    shape = d.shape(1, least=2, most_rank=4)
    return in_any_memory_order(d, data(d, shape)), d.between(0, len(shape) - 1)


@samples("sym_numel")
def element_count(d):
    return (data(d, d.shape()),)


@samples("_local_scalar_dense")
def item(d):
    return (data(d, [1] * d.between(0, 2)),)


@primitive("et_copy_index.tensor", reference=lambda x: torch.stack(x.unbind()), own_layout=True)
def rows(d):
    return (data(d, [d.between(1, 4) for _ in range(d.between(1, 4))]),)
