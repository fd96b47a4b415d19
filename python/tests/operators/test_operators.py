"""RUSHLIGHT_OPERATORS, a list of patterns such as `aten::add.* *pool*`, narrows these tests."""

import os
import random
from collections import Counter
from fnmatch import fnmatchcase

import pytest

from running import BAKED, CORES, FULL, LOADED, loaded_on

from .listing import SCHEMAS
from .sample import draw_samples
from .samplers import FAMILIES
from .trial import failures

VARIED = range(150 if FULL else 36)
PLAIN = range(-12 if FULL else -4, 0)
VARIED_ON_A_CORE = 8 if FULL else 1
LEAST_ACCEPTED = 0.6
MOST_SHOWN = 12

PATTERNS = os.environ.get("RUSHLIGHT_OPERATORS", "*").split()
NAMES = [name for name in sorted(FAMILIES) if any(fnmatchcase(name, pattern) for pattern in PATTERNS)]
GROUPS = sorted({FAMILIES[name].group for name in NAMES})


def require_none(found, total):
    if found:
        pytest.fail("\n".join([f"{len(found)} of {total} samples fail", *found[:MOST_SHOWN]]), pytrace=False)


def subset(name, core):
    """Only Cortex-M55 has vector loops for floats, so it gets all the plain samples."""
    plain = PLAIN if core == "cortex-m55" else PLAIN[:VARIED_ON_A_CORE]
    return [*plain, *random.Random(f"{name} {core}").sample(VARIED, VARIED_ON_A_CORE)]


def test_every_listed_operator_has_a_sampler():
    assert set(FAMILIES) == set(SCHEMAS)


@pytest.mark.parametrize("name", NAMES)
def test_on_the_host(executable, tmp_path, name):
    samples, rejections = draw_samples(name, [*PLAIN, *VARIED])
    assert len(samples) >= LEAST_ACCEPTED * (len(PLAIN) + len(VARIED)), Counter(rejections).most_common(3)
    require_none(failures(executable, samples, [BAKED, LOADED], tmp_path), len(samples))


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("group", GROUPS)
def test_on_a_core(executable, tmp_path, group, core):
    names = [name for name in NAMES if FAMILIES[name].group == group]
    samples = [sample for name in names for sample in draw_samples(name, subset(name, core))[0]]
    assert samples
    require_none(failures(executable, samples, [loaded_on(core)], tmp_path), len(samples))
