"""Argument samplers, a module for each group of operators. Importing them fills the table."""

from ..family import FAMILIES
from . import creation, indexing, layers, movement, pointwise, primitives, quantised, reductions, windows

__all__ = [
    "FAMILIES",
    "creation",
    "indexing",
    "layers",
    "movement",
    "pointwise",
    "primitives",
    "quantised",
    "reductions",
    "windows",
]
