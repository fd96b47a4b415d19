import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch

from rushlight import haste
from rushlight.executor import Executor


@pytest.fixture(scope="session")
def checkout():
    return Path(__file__).parents[2]


@pytest.fixture(scope="session")
def rushlight(checkout):
    """The path of this checkout's `rushlight` command, freshly built."""
    build = ["cargo", "build", "--package", "rushlight-cli", "--message-format", "json-render-diagnostics"]
    messages = subprocess.run(build, cwd=checkout, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    [executable] = filter(None, (json.loads(message).get("executable") for message in messages))
    return Path(executable)


@pytest.fixture(scope="session")
def executor(rushlight):
    return Executor(rushlight)


@pytest.fixture(autouse=True)
def isolated(monkeypatch):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    haste.tune_process()
    monkeypatch.setattr(sys, "path", sys.path.copy())  # Loading a model file adds its folder.


@pytest.fixture
def model_file(tmp_path):
    """Writes a model file that holds a linear layer, then whatever the test adds or overrides."""

    def write(source="", name="model.py"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        header = "import torch\nModelUnderTest = torch.nn.Linear(8, 4)\nModelInputs = (torch.randn(1, 8),)\n"
        path.write_text(header + textwrap.dedent(source))
        return path

    return write


@pytest.fixture
def command(rushlight, tmp_path):
    """Runs the `rushlight` command in the test's folder, with a cache of its own."""

    def run(*arguments, cwd=tmp_path, wait=True, **variables):
        defaults = {"RUSHLIGHT_PYTHON": sys.executable, "RUSHLIGHT_CACHE": tmp_path / "cache"}
        options = {"cwd": cwd, "env": os.environ | defaults | variables, "text": True}
        if wait:
            return subprocess.run([rushlight, *arguments], capture_output=True, **options)
        return subprocess.Popen([rushlight, *arguments], stderr=subprocess.PIPE, **options)

    return run
