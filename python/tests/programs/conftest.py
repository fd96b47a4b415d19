from functools import cache

import pytest
from running import command

from .catalogue import Export

__all__ = ["command"]


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """Exports a program when it is first asked for."""
    return cache(lambda name: Export.of(name, tmp_path_factory.mktemp(name)))
