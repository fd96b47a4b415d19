import pytest

from running import BAKED, CORES, FULL, LOADED, loaded_on

from . import elements, layers
from .builder import Graph
from .trial import check

SEEDS = range(600 if FULL else 110)
# Each of them is in an extension other than int16 and int4, or is in every graph.
_LEFT_OUT = (
    "UNKNOWN FFT2D RFFT2D CUSTOM COND_IF WHILE_LOOP VARIABLE VARIABLE_WRITE VARIABLE_READ CONST CONST_SHAPE"
)


def drawn(seed):
    g = Graph(seed, version=(1, seed % 2))
    for samplers in [layers.SAMPLERS] * 3 + [elements.SAMPLERS] * 6:
        g.give(*g.pick(*samplers)(g))
    return g


def test_the_graphs_have_every_operator():
    from tosa.Op import Op

    wanted = {name for name, number in vars(Op).items() if name.isupper() and number <= Op.CONST_SHAPE}
    wanted |= {"AVG_POOL2D_ADAPTIVE", "MAX_POOL2D_ADAPTIVE"}
    assert set().union(*(drawn(seed).operators for seed in SEEDS)) == wanted - set(_LEFT_OUT.split())


@pytest.mark.parametrize("seed", SEEDS)
def test_a_graph_agrees_with_the_reference_model(executable, tmp_path, seed):
    cores = CORES if FULL else CORES[:1]
    on_cores = [loaded_on(core) for core in cores if seed % 10 == 0]
    baked_on_cores = [("--on", core) for core in cores if seed % 100 == 1]
    check(executable, tmp_path, drawn(seed), [BAKED, LOADED, *on_cores, *baked_on_cores])
