"""Finds the files that an export depends on, so that a build knows when to repeat it."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rushlight.errors import is_users_file

# What libraries read there describes the machine, not the model.
_SYSTEM_FOLDERS = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")


@contextmanager
def recorded_files() -> Iterator[set[Path]]:
    """Yields a set that, after the block, holds the user's files which the block imported or read."""
    read: set[Path] = set()
    written: set[Path] = set()
    recording = True

    def record(event: str, arguments: tuple[Any, ...]) -> None:
        if recording and event == "open" and not isinstance(arguments[0], int):
            path, _, flags = arguments
            (read if flags & os.O_ACCMODE == os.O_RDONLY else written).add(Path(os.fsdecode(path)).absolute())

    modules_before = set(sys.modules)
    sys.addaudithook(record)  # Audit hooks cannot be removed, hence the flag.
    files: set[Path] = set()
    try:
        yield files
    finally:
        recording = False
    # Importing a module that is already compiled does not open its source.
    imported = (getattr(sys.modules[name], "__file__", None) for name in set(sys.modules) - modules_before)
    read.update(Path(source) for source in imported if source)
    files.update(path.resolve() for path in read - written if _is_dependency(path))


def _is_dependency(path: Path) -> bool:
    return (
        path.suffix != ".pyc" and is_users_file(path) and not any(map(path.is_relative_to, _SYSTEM_FOLDERS))
    )


def make_rule(target: Path, prerequisites: Iterable[Path]) -> bytes:
    """The contents of a depfile, in the Make syntax that CMake and Ninja read."""
    names = [f"{_escaped(target.absolute())}:", *map(_escaped, sorted(prerequisites))]
    return os.fsencode(" \\\n  ".join(names) + "\n")


def _escaped(path: Path) -> str:
    return re.sub(r"[ #]", r"\\\g<0>", str(path)).replace("$", "$$")
