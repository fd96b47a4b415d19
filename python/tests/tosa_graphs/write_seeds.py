"""Writes the seeds for fuzzing TOSA. In `python/tests`, run `python -m tosa_graphs.write_seeds`."""

from pathlib import Path

from . import elements, layers
from .builder import Graph

FOLDER = Path(__file__).parents[3] / "tests/graphs"

for sampler in {*layers.SAMPLERS, *elements.SAMPLERS}:
    g = Graph(0, version=(1, 1))
    for _ in range(3):
        g.give(*sampler(g))
    (FOLDER / f"{sampler.__name__.strip('_')}.tosa").write_bytes(g.serialize())
