"""Runs a .pte file on Rushlight's executor, through the `rushlight run` command."""

import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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

    def call_each(self, pte: bytes, calls: Sequence[Tensors]) -> list[Tensors]:
        """Makes the calls in order on one instance of the program."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            (folder / "model.pte").write_bytes(pte)
            arguments: list[str | Path] = [self.command.absolute(), "run", "model.pte", "-o", "."]
            for call, inputs in enumerate(calls):
                for path in save_tensors(call_folder(folder, call), "input", inputs):
                    arguments += ["-i", path]
            run = subprocess.run(arguments, cwd=folder, capture_output=True, text=True)
            if run.returncode != 0:
                reason = run.stderr.strip().removeprefix("error: ") or f"exit status {run.returncode}"
                raise ExportError(f"Rushlight cannot run the exported model: {reason}")
            return [_load_outputs(call_folder(folder, call)) for call in range(len(calls))]
