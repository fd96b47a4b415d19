"""Runs a program through `rushlight run`, in a folder laid out like a conformance case."""

import os
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch

FULL = bool(os.environ.get("RUSHLIGHT_FULL"))
CORES = ("cortex-m55", "cortex-m4")
BAKED = ()
LOADED = ("--loaded",)


def loaded_on(core):
    return ("--on", core, *LOADED)


@pytest.fixture(scope="session")
def command(request):
    """The command under test: the one that RUSHLIGHT_COMMAND names, or else this checkout's."""
    given = os.environ.get("RUSHLIGHT_COMMAND")
    return Path(given).absolute() if given else request.getfixturevalue("rushlight")


class RunError(Exception):
    def __init__(self, status, message):
        super().__init__(f"exit status {status}: {message}")
        self.status = status
        self.message = message


def as_array(value):
    """A tensor or a number, as the command reads and writes it."""
    if not isinstance(value, torch.Tensor):
        return np.array(value)
    value = value.detach().resolve_conj()
    return np.array((value.float() if value.dtype == torch.bfloat16 else value).numpy(), order="C")


def call_folder(root, call):
    return root / f"call_{call}" if call else root


@dataclass(frozen=True)
class Folder:
    """Holds model.pte and the inputs of some calls."""

    path: Path
    inputs: list[str]
    calls: int

    @classmethod
    def write(cls, path, pte, calls):
        path.mkdir(parents=True, exist_ok=True)
        (path / "model.pte").write_bytes(pte)
        return cls(path, _save(path, "input", calls), len(calls))

    def keep_expected(self, calls):
        _save(self.path, "expected", calls)

    def arguments(self, command, options):
        inputs = (word for name in self.inputs for word in ("-i", name))
        return [str(command), "run", "model.pte", *inputs, "-o", "out", *options]

    def replay(self, command, options):
        """A shell line that repeats a run."""
        return f"cd {shlex.quote(str(self.path))} && {shlex.join(self.arguments(command, options))}"

    def run(self, command, options):
        """Makes the calls on one instance, and returns the outputs of each."""
        results = self.path / "out"
        shutil.rmtree(results, ignore_errors=True)
        arguments = self.arguments(command, options)
        run = subprocess.run(arguments, cwd=self.path, capture_output=True, text=True, timeout=900)
        if run.returncode != 0:
            raise RunError(run.returncode, run.stderr.strip())
        return [_load_outputs(call_folder(results, call)) for call in range(self.calls)]

    def refusal(self, command, options):
        """The message of a run that must be refused."""
        with pytest.raises(RunError) as caught:
            self.run(command, options)
        assert caught.value.status == 1, caught.value
        return caught.value.message


def _save(root, role, calls):
    names = []
    for call, values in enumerate(calls):
        folder = call_folder(root, call)
        folder.mkdir(exist_ok=True)
        for index, value in enumerate(values):
            path = folder / f"{role}_{index}.npy"
            np.save(path, as_array(value))
            names.append(str(path.relative_to(root)))
    return names


def _load_outputs(folder):
    count = len(list(folder.glob("output_*.npy")))
    return [np.load(folder / f"output_{index}.npy") for index in range(count)]


def wrong_kind(actual, expected):
    """How two arrays differ in dtype or shape, if they do."""
    if (actual.dtype, actual.shape) == (expected.dtype, expected.shape):
        return None
    return f"got {actual.dtype}{list(actual.shape)}, expected {expected.dtype}{list(expected.shape)}"


def difference(actual, expected, relative=0.0, absolute=0.0):
    """How two arrays differ, if they do. The tolerances apply only to finite floating-point values."""
    if problem := wrong_kind(actual, expected):
        return problem
    agree = actual == expected
    if expected.dtype.kind in "fc":
        wide = np.promote_types(expected.dtype, np.float64)
        ours, theirs = actual.astype(wide), expected.astype(wide)
        with np.errstate(all="ignore"):
            close = np.isfinite(theirs) & (abs(ours - theirs) <= relative * abs(theirs) + absolute)
        agree = agree | close | (np.isnan(ours) & np.isnan(theirs))
    if agree.all():
        return None
    wrong = np.argwhere(~agree)
    examples = (f"at {at.tolist()} got {actual[*at]!s}, expected {expected[*at]!s}" for at in wrong[:3])
    return f"{len(wrong)} of {expected.size} differ: {'; '.join(examples)}"
