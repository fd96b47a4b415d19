import numpy as np
import pytest
from running import BAKED, CORES, FULL, LOADED, loaded_on

from .catalogue import PROGRAMS

# Baking for a core takes a firmware build.
BAKED_BY_DEFAULT = ("map_with_cond", "dynamic_sequence", "state_stored", "workload_streaming")


@pytest.mark.parametrize("name", PROGRAMS)
def test_on_the_host(command, exported, name):
    for run in exported(name).runs.values():
        np.testing.assert_equal(run.check(command, BAKED), run.check(command, LOADED))


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("name", PROGRAMS)
def test_loaded_on_a_core(command, exported, name, core):
    for run in exported(name).runs.values():
        run.check(command, loaded_on(core))


@pytest.mark.parametrize("name", PROGRAMS if FULL else BAKED_BY_DEFAULT)
def test_baked_on_a_core(command, exported, name):
    for run in exported(name).runs.values():
        run.check(command, ("--on", "cortex-m55"))
