"""Failures, in the terms of someone who knows their model but not the exporter."""

import site
import sysconfig
import textwrap
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

_LIBRARY_FOLDERS = [
    Path(folder).resolve()
    for folder in (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
] + [Path(__file__).resolve().parent]


class ExportError(Exception):
    """A refusal whose message is complete without a traceback."""


def is_library_path(path: Path) -> bool:
    """Whether it belongs to Python, to an installed package or to this one."""
    return any(map(path.resolve().is_relative_to, _LIBRARY_FOLDERS))


def is_users_file(path: Path) -> bool:
    return path.is_file() and not is_library_path(path)


@contextmanager
def explained(problem: str, remedy: str | Callable[[BaseException], str] = "") -> Iterator[None]:
    """Turns any exception into an ExportError: the problem, its cause, the user's line and the remedy."""
    try:
        yield
    except ExportError:
        raise
    except (Exception, SystemExit) as error:
        advice = f"\n  {remedy(error) if callable(remedy) else remedy}" if remedy else ""
        raise ExportError(f"{problem}: {_cause(error)}{_users_line(error)}{advice}") from error


def _cause(error: BaseException) -> str:
    # The exporter wraps a pass's exception in one that only lists the passes.
    while error.__cause__ and (type(error) is Exception or type(error).__name__.endswith("PassBaseError")):
        error = error.__cause__
    first_line = str(error).strip().partition("\n")[0]
    return textwrap.shorten(f"{type(error).__name__}: {first_line}", 300).removesuffix(":")


def _users_line(error: BaseException) -> str:
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if is_users_file(Path(frame.filename)):
            return f"\n  at {frame.filename}:{frame.lineno}: {frame.line}"
    return ""
