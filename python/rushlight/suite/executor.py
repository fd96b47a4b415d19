"""Runs a case on Rushlight, through the `rushlight` command."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rushlight.suite.case import Array, Case

# Long enough for a firmware build from nothing, or for the largest model.
_TIMEOUT_SECONDS = 1200


class RunError(Exception):
    """A run that crashed, hung or left the wrong files."""


class Refusal(RunError):
    """A run that ended in good order, with a message in place of outputs."""


@dataclass(frozen=True)
class Executor:
    command: Path
    where: str = "host"

    def run(self, case: Case, mode: str) -> list[Array]:
        """The model's results. The mode is `baked` or `loaded`."""
        with tempfile.TemporaryDirectory() as folder:
            inputs = [word for path in case.paths("input") for word in ("-i", path)]
            loaded = ["--loaded"] if mode == "loaded" else []
            self._call("run", case.program, *inputs, "-o", folder, "--on", self.where, *loaded)
            count = len(list(Path(folder).glob("output_*.npy")))
            if count != case.output_count:
                raise RunError(f"there are {count} outputs, not {case.output_count}")
            try:
                outputs = [np.load(Path(folder, f"output_{index}.npy")) for index in range(count)]
            except (OSError, ValueError, EOFError) as error:
                raise RunError(f"an output cannot be read: {error}") from error
        return outputs[-len(case.dtypes["reference"]) :]

    def missing_operators(self, case: Case) -> set[str]:
        try:
            methods = json.loads(self._call("inspect", case.program, "--json"))["methods"]
        except RunError:
            return set()
        return {name for method in methods for name in method["missing_operators"]}

    def _call(self, *arguments: str | Path) -> str:
        try:
            run = subprocess.run(
                [self.command, *arguments],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_TIMEOUT_SECONDS,
            )
        except subprocess.TimeoutExpired as error:
            raise RunError(f"no result after {_TIMEOUT_SECONDS} s") from error
        message = run.stderr.strip().removeprefix("error: ")
        if run.returncode == 1 and message:
            raise Refusal(message)
        if run.returncode != 0:
            raise RunError(f"exit status {run.returncode}: {message}")
        return run.stdout
