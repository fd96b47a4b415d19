"""Chooses the tests of one run."""

import re
from collections.abc import Iterable

from rushlight.suite.settings import Settings

# A test or two from each family of operators, among those that export quickly.
SAMPLE = frozenset({"test_add_dtype"})


def select(tests: Iterable[str], settings: Settings) -> set[str]:
    chosen = sorted(
        test
        for test in set(tests)
        if re.search(settings.filter, test) and (not settings.sample or function_name(test) in SAMPLE)
    )
    # Neighbours cost about the same, so dealing them out in turn evens the shards.
    return set(chosen[settings.shard - 1 :: settings.shards])


def function_name(test: str) -> str:
    return test.partition("[")[0].rpartition("::")[2]
