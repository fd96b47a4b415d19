"""Finds what an export depends on, so that a build and the cache know when to repeat it."""

import os
import site
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any, Literal

from rushlight.errors import is_library_path, is_users_file

# What libraries read there describes the machine, not the model.
_SYSTEM_FOLDERS = ("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share")
_EXISTENCE_TESTS = ("exists", "is_file", "isfile", "is_dir", "isdir")

# A file's content or absence, a folder's names, a folder of installed packages, an environment variable.
Kind = Literal["file", "listing", "packages", "variable"]


@dataclass(frozen=True)
class Dependency:
    kind: Kind
    # A path is relative only if it was used so, from the folder that the export started in.
    name: str
    # When it was first used. A later change means that the export may have seen either version.
    used_ns: int


class Recorder:
    def __init__(self) -> None:
        self._start = Path.cwd()
        self._used: dict[tuple[Kind, str], int] = {}
        self._written: set[Path] = set()
        self._recording = False
        for folder in filter(os.path.isdir, (*site.getsitepackages(), site.getusersitepackages())):
            self._used["packages", folder] = time.time_ns()

    def dependencies(self) -> list[Dependency]:
        return [
            Dependency(kind, name, used)
            for (kind, name), used in sorted(self._used.items())
            if kind == "variable" or (self._start / name).resolve() not in self._written
        ]

    def add(self, path: str | Path, kind: Kind = "file") -> None:
        path = Path(path) if Path.cwd() == self._start else Path(path).absolute()
        if (
            path.suffix != ".pyc"
            and not is_library_path(path)
            and not any(map(path.is_relative_to, _SYSTEM_FOLDERS))
        ):
            self._used.setdefault((kind, str(path)), time.time_ns())

    @contextmanager
    def opened_files(self) -> Iterator[None]:
        """Records what Python opens, imports or lists during the block."""
        modules_before, started = set(sys.modules), time.time_ns()
        sys.addaudithook(self._audit)  # Audit hooks cannot be removed, hence the flag.
        self._recording = True
        try:
            yield
        finally:
            self._recording = False
        # Importing a module that is already compiled does not open its source.
        for name in set(sys.modules) - modules_before:
            source = vars(sys.modules[name]).get("__file__") if sys.modules[name] else None
            if source and is_users_file(Path(source)):
                self._used.setdefault(("file", source), started)

    @contextmanager
    def named_files(self) -> Iterator[None]:
        """Records the paths and variables that the user's code passes to a function or gets from one.

        That finds what native code opens, such as a safetensors file, and what is only tested for.
        """
        previous = sys.gettrace()
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(previous)

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if (
            not self._recording
            or event not in ("open", "os.listdir", "os.scandir")
            or isinstance(arguments[0], int)
        ):
            return
        path, caller = Path(os.fsdecode(arguments[0] or ".")), sys._getframe(1)
        if event != "open":
            if not _is_for_an_import(caller):
                self.add(path, "listing")
        elif arguments[2] & os.O_ACCMODE != os.O_RDONLY:
            self._written.add(path.resolve())
        elif path.is_file() or (_is_users_code(caller.f_code.co_filename) and not path.exists()):
            self.add(path)

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        code = frame.f_code
        if _is_users_code(code.co_filename):
            self._note(*code.co_consts)
        elif frame.f_back is None or not _is_users_code(frame.f_back.f_code.co_filename):
            return None
        values = frame.f_locals
        if code.co_name == "getenv" or values.get("self") is os.environ:
            if isinstance(key := values.get("key"), str):
                self._used.setdefault(("variable", key), time.time_ns())
        elif code.co_name in _EXISTENCE_TESTS:
            for path in (each for each in values.values() if isinstance(each, str | Path)):
                self.add(path)
        else:
            self._note(*values.values())
        frame.f_trace_lines = False
        return self._on_return

    def _on_return(self, _frame: FrameType, event: str, value: object) -> Any:
        if event == "return":
            self._note(value)
        return self._on_return

    def _note(self, *values: object) -> None:
        for value in values:
            if isinstance(value, str | Path) and os.path.isfile(value):  # noqa: PTH113 (it takes any text)
                self.add(value)


@cache
def _is_users_code(file: str) -> bool:
    return is_users_file(Path(file))


def _is_for_an_import(frame: FrameType | None) -> bool:
    """Importing lists the model's folder, where the application's own files come and go."""
    while frame and not _is_users_code(frame.f_code.co_filename):
        if "importlib" in frame.f_code.co_filename:
            return True
        frame = frame.f_back
    return False
