import numpy as np
import pytest
import torch

from running import BAKED, CORES, FULL, LOADED, loaded_on

from .catalogue import PROGRAMS, Export
from .program import Model, Program

# Baking for a core takes a firmware build.
BAKED_BY_DEFAULT = (
    "masked_select",
    "map_with_cond",
    "dynamic_sequence",
    "state_stored",
    "workload_streaming",
)


@pytest.mark.parametrize("name", PROGRAMS)
def test_on_the_host(executable, exported, name):
    for run in exported(name).runs.values():
        np.testing.assert_equal(run.check(executable, BAKED), run.check(executable, LOADED))


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_loaded_on_a_core(executable, exported, name, core):
    for run in exported(name).runs.values():
        run.check(executable, loaded_on(core))


@pytest.mark.parametrize("name", PROGRAMS if FULL else BAKED_BY_DEFAULT)
def test_baked_on_a_core(executable, exported, name):
    for run in exported(name).runs.values():
        run.check(executable, ("--on", "cortex-m55"))


def test_random_numbers_are_drawn_afresh(executable, tmp_path):
    """They have no inputs, so baking might take them for constants, or two draws for one."""
    module = Model(lambda _, x: (x + torch.rand(16), x + torch.rand(16), x + torch.randn(16)))
    folder = Export.write(Program(module, [(torch.zeros(16),)] * 3), tmp_path).runs["forward"].folder
    for mode in (BAKED, LOADED):
        assert len({output.tobytes() for outputs in folder.run(executable, mode) for output in outputs}) == 9
