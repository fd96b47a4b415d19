"""Builds ../run_model with one model after another, in one build folder, as a user would."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import harness
import numpy as np
import pytest
from numpy.typing import NDArray

SRAM = 0x1100_0000
DTCM = range(0x3000_0000, 0x3008_0000)

SCALING_MODEL = """
import torch
from factor import FACTOR

ModelUnderTest = torch.nn.Linear(4, 4, bias=False)
ModelUnderTest.weight = torch.nn.Parameter(FACTOR * torch.eye(4))
ModelInputs = (torch.tensor([[-1.0, -0.5, 0.5, 1.0]]),)
"""


class App:
    def __init__(self, folder: Path) -> None:
        self.source = Path(shutil.copytree(harness.ROOT / "tests/zephyr/run_model", folder / "app"))
        self.build = folder / "build"
        self.models = folder / "my models"
        self.models.mkdir()
        self.defaults = (self.source / "prj.conf").read_text()

    def configure(self, model: str | Path, *settings: str) -> None:
        lines = [self.defaults, f'CONFIG_EXECUTORCH_MODEL="{model}"', *settings, ""]
        (self.source / "prj.conf").write_text("\n".join(lines))

    def make(self, *, succeeds: bool = True, pytorch: bool = True) -> str:
        environment = os.environ | {"EXTRA_ZEPHYR_MODULES": str(harness.ROOT)}
        if not pytorch:
            environment["RUSHLIGHT_PYTHON"] = "no-such-python"
        command = ["west", "build", "-b", "mps3/corstone300/an547", "-d", str(self.build), str(self.source)]
        if not (self.build / "build.ninja").exists():
            command.append("--pristine")
        done = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert (done.returncode == 0) == succeeds, done.stdout
        # CMake wraps its messages.
        return " ".join(done.stdout.split())

    def run(self, data: NDArray[np.float32]) -> tuple[NDArray[np.float32], int]:
        """The output and the cycles, for an input in the model's dim order."""
        data.tofile(self.build / "input.bin")
        loader = f"loader,file={self.build / 'input.bin'},addr={SRAM},force-raw=on"
        with harness.booted(self.build, "mps3-an547", "-device", loader) as console:
            found = re.search(r"cycles (\d+)\s+output (\w+)\s+Done: ok", console)
        assert found, console
        return np.frombuffer(bytes.fromhex(found[2]), np.float32), int(found[1])


@pytest.fixture(scope="module")
def app(tmp_path_factory: pytest.TempPathFactory) -> App:
    return App(tmp_path_factory.mktemp("zephyr"))


@pytest.fixture(scope="module")
def digits(app: App) -> Path:
    program = app.models / "the digits.pte"
    harness.rushlight("export", harness.ROOT / "models/digits.py", "--target", "cortex-m55", "-o", program)
    return program


def test_a_pte_needs_no_pytorch_and_runs_as_on_bare_metal(app: App, digits: Path, tmp_path: Path) -> None:
    app.configure(f"../my models/{digits.name}")
    log = app.make(pytorch=False)
    assert re.search(r"Flash: \d+ bytes.*RAM: \d+ bytes.*quantized_conv2d\S* \d+ Helium", log)

    image = harness.first_digit()
    np.save(tmp_path / "image.npy", image)
    harness.rushlight("run", digits, "-i", tmp_path / "image.npy", "-o", tmp_path)
    output, cycles = app.run(image)
    np.testing.assert_array_equal(output, np.load(tmp_path / "output_0.npy").ravel())
    harness.assert_as_fast_as_bare_metal(cycles, digits, image, tmp_path)


def test_only_a_change_to_the_model_exports_again(app: App) -> None:
    data = np.array([1, -0.5, 0.25, 0], np.float32)
    (app.models / "scaling model.py").write_text(SCALING_MODEL)
    app.configure(app.models / "scaling model.py")
    for factor in (2, -3):
        (app.models / "factor.py").write_text(f"FACTOR = {factor}\n")
        assert "Exporting" in app.make()
        np.testing.assert_allclose(app.run(data)[0], factor * data, atol=0.05)

    with (app.source / "main.c").open("a") as source:
        source.write("/* An edit. */\n")
    log = app.make(pytorch=False)
    assert "main.c" in log and "Baking" not in log


def test_missing_operators_fail_the_build_and_are_all_named(app: App, digits: Path) -> None:
    # Renamed in the file, so that they stay missing however many operators are added.
    program = digits.read_bytes()
    for name in (b"conv2d", b"linear"):
        assert b"quantized_" + name in program
        program = program.replace(b"quantized_" + name, b"imaginary_" + name)
    (app.models / "imaginary.pte").write_bytes(program)
    app.configure(app.models / "imaginary.pte")
    log = app.make(succeeds=False)
    assert "cortex_m::imaginary_conv2d" in log and "cortex_m::imaginary_linear" in log


def test_mobilenet_v2_runs_with_its_arena_in_the_dtcm(app: App, tmp_path: Path) -> None:
    if "RUSHLIGHT_CORPUS" not in os.environ:
        pytest.skip("RUSHLIGHT_CORPUS does not name a folder of exported models")
    case = Path(os.environ["RUSHLIGHT_CORPUS"]).resolve() / "cases/mobilenet_v2/cortex-m"
    app.configure(
        case / "model.pte",
        'CONFIG_EXECUTORCH_ARENA_REGION="DTCM"',
        'CONFIG_EXECUTORCH_WEIGHTS_REGION="ISRAM"',
        "CONFIG_EXECUTORCH_WEIGHTS_IN_PLACE=y",
        "CONFIG_BUILD_OUTPUT_BIN=n",
    )
    app.make(pytorch=False)
    arena = re.search(
        r"\.noinit\.rushlight_arena\s+(\w+)\s+(\w+)", (app.build / "zephyr/zephyr.map").read_text()
    )
    assert arena
    start, size = int(arena[1], 16), int(arena[2], 16)
    print(f"mobilenet_v2: {size} bytes of arena at {start:#x}")
    assert start in DTCM and start + size - 1 in DTCM

    image = np.load(case / "input_0.npy")
    output, cycles = app.run(image.transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(output, np.load(case / "expected_0.npy").ravel())
    harness.assert_as_fast_as_bare_metal(cycles, case / "model.pte", image, tmp_path)


def test_bad_settings_name_their_cause(app: App, digits: Path) -> None:
    app.configure("absent.pte")
    assert "absent.pte, which does not exist" in app.make(succeeds=False)
    app.configure(digits, 'CONFIG_EXECUTORCH_ARENA_REGION="TCM"')
    assert "memory regions are: ITCM, SRAM, DTCM" in app.make(succeeds=False)
