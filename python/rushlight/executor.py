"""Runs a .pte file on Rushlight's executor, through the `rushlight` command."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from rushlight.errors import ExportError
from rushlight.model import Tensors


def call_folder(root: Path, call: int) -> Path:
    """Where one call's tensors are kept."""
    return root / f"call_{call}" if call else root


def save_tensors(folder: Path, role: str, tensors: Tensors) -> list[Path]:
    """Writes ROLE_N.npy files, in the logical shape whatever the tensors' memory layout."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{role}_{index}.npy" for index in range(len(tensors))]
    for path, tensor in zip(paths, tensors, strict=True):
        np.save(path, np.array(tensor.numpy(), order="C"))
    return paths


def _load_outputs(folder: Path) -> Tensors:
    count = len(list(folder.glob("output_*.npy")))
    return tuple(torch.from_numpy(np.load(folder / f"output_{index}.npy")) for index in range(count))


@dataclass(frozen=True)
class Executor:
    command: Path
    # The core that costs are given for.
    core: str = "cortex-m55"

    def call_each(self, pte: bytes, calls: Sequence[Tensors]) -> list[Tensors]:
        """Makes the calls in order on one instance of the program."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            arguments: list[str | Path] = ["-o", "."]
            for call, inputs in enumerate(calls):
                for path in save_tensors(call_folder(folder, call), "input", inputs):
                    arguments += ["-i", path]
            self._start("run", pte, folder, arguments)
            return [_load_outputs(call_folder(folder, call)) for call in range(len(calls))]

    def inspect(self, pte: bytes) -> dict[str, Any]:
        with tempfile.TemporaryDirectory() as name:
            return dict(json.loads(self._start("inspect", pte, Path(name), ["--json", "--on", self.core])))

    def _start(self, subcommand: str, pte: bytes, folder: Path, arguments: Sequence[str | Path]) -> str:
        (folder / "model.pte").write_bytes(pte)
        command = [self.command.absolute(), subcommand, "model.pte", *arguments]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if run.returncode != 0:
            reason = run.stderr.strip().removeprefix("error: ").removeprefix("model.pte: ")
            raise ExportError(f"Rushlight cannot run the exported model: {reason or run.returncode}")
        return run.stdout
