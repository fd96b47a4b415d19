"""The command away from the checkout, and the example that needs only Cargo."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest

from running import FULL

pytestmark = pytest.mark.skipif(not FULL, reason="slow; cargo xtask test --full runs it")


def call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture
def repository(checkout, tmp_path):
    """A git repository with the checkout's files as they are now."""
    folder = tmp_path / "repository"
    git = ["git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    call("git", "init", "--quiet", folder)
    call(*git, f"--work-tree={checkout}", "add", "--all")
    call(*git, "commit", "--quiet", "--message=Copy")
    call(*git, "checkout", "--quiet", "--", ".")
    return folder


def from_wheel(repository, target, checkout):
    call("cargo", "xtask", "package", "--output", repository / "wheels", cwd=checkout)
    call(sys.executable, "-m", "pip", "install", "--target", target, *repository.glob("wheels/*.whl"))


def from_git(repository, target, checkout):
    known = set((cargo := checkout.home() / ".cargo/git").glob("*/repository-*"))
    call("cargo", "install", "--locked", "--root", target, "--git", repository.as_uri(), "rushlight-cli")
    # Cargo's copy of the sources must not be needed either.
    for copy in set(cargo.glob("*/repository-*")) - known:
        shutil.rmtree(copy)


@pytest.mark.parametrize("install", [from_wheel, from_git])
def test_an_installed_command_exports_and_runs(install, repository, checkout, model_file, tmp_path):
    install(repository, tmp_path / "installed", checkout)
    shutil.rmtree(repository)
    environment = os.environ | {"RUSHLIGHT_CACHE": tmp_path / "cache", "RUSHLIGHT_PYTHON": sys.executable}
    environment.pop("PYTHONPATH", None)

    def rushlight(*arguments):
        return call(tmp_path / "installed/bin/rushlight", *arguments, cwd=tmp_path, env=environment)

    rushlight(
        "export",
        model_file("torch.nn.init.constant_(ModelUnderTest.bias, 3)"),
        "--target=cortex-m55",
        "-o",
        "m.pte",
    )
    np.save(tmp_path / "zeros.npy", np.zeros(8))
    for place in ("host", "cortex-m55"):
        rushlight("run", "m.pte", "-i", "zeros.npy", "--on", place, "-o", place)
        np.testing.assert_allclose(np.load(tmp_path / place / "output_0.npy"), [[3] * 4], atol=0.1)
    assert "cortex_m::quantized_linear" in rushlight("profile", "m.pte")


def test_the_embassy_example_classifies_the_digits(repository, rushlight):
    folder = repository / "examples/embassy"
    call(rushlight, "export", "../../models/digits.py", "--target=cortex-m4", "-o", "digits.pte", cwd=folder)
    assert (
        int(call("cargo", "run", "--release", "--locked", cwd=folder, stdin=subprocess.DEVNULL).split()[0])
        >= 95
    )
    call("cargo", "clippy", "--release", "--", "-Dwarnings", cwd=folder)
