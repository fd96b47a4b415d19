"""Keeps exported cases between runs, because exporting takes far longer than running."""

import ast
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from rushlight.suite.flows import Flow

# The tests themselves are part of executorch.
_PACKAGES = ("executorch", "numpy", "torch", "torchao", "torchaudio", "torchvision")
_EXPORTER = Path(__file__).with_name("export.py")


def default_root() -> Path:
    return Path(os.environ.get("RUSHLIGHT_CACHE") or Path.home() / ".cache/rushlight").absolute() / "suite"


def fingerprint(flow: Flow, exporter: Path = _EXPORTER) -> str:
    """Changes with anything but the test that can change an export. Comments and layout do not count."""
    parts = [flow.upstream, ast.unparse(ast.parse(exporter.read_text()))]
    return _digest([*parts, *map(_version, (*_PACKAGES, *flow.packages))])


def _version(package: str) -> str:
    try:
        return f"{package} {metadata.version(package)}"
    except metadata.PackageNotFoundError:
        return f"no {package}"


def _digest(parts: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:12]


@dataclass(frozen=True)
class Cache:
    """One flow's cases. A case's folder is either absent or complete."""

    folder: Path

    @classmethod
    def of(cls, flow: Flow, root: Path) -> "Cache":
        return cls(root / f"{flow.name}-{fingerprint(flow)}")

    def case(self, test: str, subtest: int, fill: Callable[[Path], None]) -> Path:
        """The subtest's folder, which `fill` writes unless an earlier run has."""
        readable = re.sub(r"\W+", "-", test.rpartition("::")[2]).strip("-")[:100]
        folder = self.folder / f"{readable}-{_digest([test])[:6]}-{subtest}"
        if folder.is_dir():
            return folder
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = Path(tempfile.mkdtemp(prefix=".partial-", dir=self.folder))
        try:
            fill(partial)
            try:
                partial.rename(folder)
            except OSError:
                # Another process may have finished the same case first.
                if not folder.is_dir():
                    raise
        finally:
            shutil.rmtree(partial, ignore_errors=True)
        return folder
