"""Failures, in the terms of someone who knows their model but not the exporter."""

import site
import sysconfig
import textwrap
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_LIBRARY_FOLDERS = [
    Path(folder).resolve()
    for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
] + [Path(__file__).resolve().parent]


class ExportError(Exception):
    """A refusal whose message is complete without a traceback."""


def is_users_file(path: Path) -> bool:
    """Whether the file exists and belongs to neither Python, an installed package nor this one."""
    return path.is_file() and not any(map(path.resolve().is_relative_to, _LIBRARY_FOLDERS))


@contextmanager
def explained(problem: str) -> Iterator[None]:
    """Turns any exception into an ExportError: the problem, its cause, and the user's line."""
    try:
        yield
    except ExportError:
        raise
    except (Exception, SystemExit) as error:
        raise ExportError(f"{problem}: {_cause(error)}{_users_line(error)}") from error


def _cause(error: BaseException) -> str:
    # The exporter wraps a pass's exception in one that only lists the passes.
    while type(error) is Exception and error.__cause__:
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    return textwrap.shorten(f"{type(error).__name__}: {first_line}", 300).removesuffix(":")


def _users_line(error: BaseException) -> str:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if is_users_file(Path(frame.filename)):
            return f"\n  at {frame.filename}:{frame.lineno}: {frame.line}"
    return ""
