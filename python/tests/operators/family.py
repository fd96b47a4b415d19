"""The table of samplers, which the modules in `samplers` fill."""

from collections.abc import Callable
from dataclasses import dataclass

from .listing import qualified
from .precision import exact


@dataclass(frozen=True)
class Family:
    sampler: Callable
    """Takes a `Draw` and returns the functional operator's first arguments, keyword-only ones included."""
    judge: Callable
    reference: Callable | None = None
    """Stands in for a functional operator that PyTorch lacks."""
    sized_by_data: Callable = lambda call: False
    """Whether the result's shape depends on the operands' values."""
    own_layout: bool = False
    """The operator sees memory order, so the operands keep the strides that the sampler gave them."""

    @property
    def group(self):
        return self.sampler.__module__.rpartition(".")[2]


FAMILIES = {}


def samples(names, judge=exact, *, namespace=None, **options):
    """Makes the decorated function the sampler of these operators."""

    def register(sampler):
        for name in names.split():
            name = f"{namespace}::{name}" if namespace else qualified(name)
            assert name not in FAMILIES, f"{name} has two samplers"
            FAMILIES[name] = Family(sampler, judge, **options)
        return sampler

    return register
