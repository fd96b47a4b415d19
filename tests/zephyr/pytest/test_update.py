"""Updates a board on QEMU, whose slots are in Zephyr's flash simulator."""

import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import harness
import numpy as np
import pytest
from application import SRAM, App, slow, with_npu
from live_board import Board, powered

SPOTTER = harness.ROOT / "tests/older-exporter/ds_cnn/cortex-m/model.pte"

# Another network, with the same input and output.
SUCCESSOR = """
import torch
from torch import nn

torch.manual_seed(0)
ModelUnderTest = nn.Sequential(
    nn.Conv2d(1, 24, 3, stride=2, padding=1), nn.ReLU(), nn.Conv2d(24, 24, 3, padding=1), nn.ReLU(),
    nn.MaxPool2d(2), nn.Flatten(), nn.Linear(24 * 12 * 2, 12),
).eval()
ModelInputs = (torch.randn(1, 1, 49, 10).to(memory_format=torch.channels_last),)
"""


def keys(folder: Path) -> Path:
    private = folder / "private.pem"
    subprocess.run(["openssl", "genpkey", "-algorithm", "ed25519", "-out", private], check=True)
    subprocess.run(["openssl", "pkey", "-in", private, "-pubout", "-out", folder / "public.pem"], check=True)
    return private


def exported(folder: Path, target: str) -> Path:
    (folder / "successor.py").write_text(SUCCESSOR)
    harness.rushlight("export", folder / "successor.py", "--target", target, "-o", folder / f"{target}.pte")
    return folder / f"{target}.pte"


@contextmanager
def running(app: App, *options: str, image: str = "zephyr.elf") -> Iterator[Board]:
    with powered(app.build, *options, image=image) as board:
        board.console_until("Ready")
        yield board


def assert_runs(board: Board, version: int, program: Path, folder: Path) -> int:
    """Gives the instructions of an inference."""
    found = re.search(r"version (\d+), cycles (\d+), output (\w+)", board.shell("report"))
    assert found and int(found[1]) == version
    np.save(folder / "input.npy", (np.arange(490) % 17 / 8 - 1).astype(np.float32).reshape(1, 1, 49, 10))
    harness.rushlight("run", program, "-i", folder / "input.npy", "-o", folder / "host")
    assert bytes.fromhex(found[3]) == np.load(folder / "host/output_0.npy").tobytes()
    return round(int(found[2]) * harness.INSTRUCTIONS_PER_CYCLE)


def refusal(capfd: pytest.CaptureFixture[str], *arguments: str | Path) -> str:
    with pytest.raises(subprocess.CalledProcessError):
        harness.rushlight(*arguments)
    return capfd.readouterr().err


def test_updates_replace_the_model_and_survive_a_reset(
    tmp_path: Path, capfd: pytest.CaptureFixture[str]
) -> None:
    app = App(tmp_path, "update")
    key, stranger, successor = keys(app.source), keys(tmp_path), exported(tmp_path, "cortex-m55")
    app.configure(
        SPOTTER, f'CONFIG_EXECUTORCH_UPDATE_MODELS="{successor}"', "CONFIG_EXECUTORCH_MODEL_VERSION=1"
    )
    app.make()
    elf, signed = app.build / "zephyr/zephyr.elf", tmp_path / "third.slot"
    harness.rushlight("sign", SPOTTER, "--elf", elf, "--key", key, "--model-version=3", "-o", signed)
    damaged = bytearray(signed.read_bytes())
    damaged[5000] ^= 1
    (tmp_path / "damaged.slot").write_bytes(damaged)
    for_npu = harness.ROOT / "tests/cases/npu_classifier/ethos-u55/model.pte"
    signing: list[str | Path] = ["--key", key, "--model-version=9"]
    assert "NPU ethos-u55-128" in refusal(
        capfd, "sign", for_npu, "--elf", elf, *signing, "-o", tmp_path / "no"
    )

    # At a reset QEMU would zero all the memory that an ELF file names, the simulated flash too.
    with running(
        app, "-device", f"loader,file={signed},addr={SRAM},force-raw=on", image="zephyr.bin"
    ) as board:
        upload = ("upload", "--port", board.port)
        built_in = assert_runs(board, 1, SPOTTER, tmp_path)
        board.noise = 0.0002
        assert "version 2 in place of 1" in harness.rushlight(
            *upload, successor, "--key", key, "--model-version=2"
        )
        board.noise = 0
        assert_runs(board, 2, successor, tmp_path)
        harness.rushlight(
            "run", "--port", board.port, successor, "-i", tmp_path / "input.npy", "-o", tmp_path / "live"
        )
        assert (tmp_path / "live/output_0.npy").read_bytes() == (tmp_path / "host/output_0.npy").read_bytes()

        assert "firmware's key" in refusal(capfd, *upload, SPOTTER, "--key", stranger, "--model-version=9")
        assert "not above" in refusal(capfd, *upload, SPOTTER, "--key", key, "--model-version=2")
        assert "the board refused: it was compiled for the NPU" in refusal(capfd, *upload, for_npu, *signing)
        assert "the board refused: its bytes" in refusal(capfd, *upload, tmp_path / "damaged.slot")
        assert "would refuse" in refusal(capfd, *upload, tmp_path / "damaged.slot", "--elf", elf)
        assert_runs(board, 2, successor, tmp_path)
        board.reset()
        board.console_until("Ready")
        assert_runs(board, 2, successor, tmp_path)

        assert "status 0: ok" in board.shell(f"install {len(damaged)}")
        assert "status -13: its version" in board.shell(f"install {len(damaged)}")
        uploaded = assert_runs(board, 3, SPOTTER, tmp_path)
    bench = ("bench", "--on=cortex-m55", "--loaded", "--json")
    loaded = json.loads(harness.rushlight(*bench, SPOTTER, "-i", tmp_path / "input.npy"))
    # No scenario of twister's compiles this code.
    subprocess.run(["cmake", "--build", app.build, "--target", "clippy"], check=True)
    print(f"instructions: {built_in} built in, {uploaded} uploaded, {loaded['instructions']} loaded")


@slow
def test_a_model_for_the_npu_replaces_one_for_the_core(
    tmp_path: Path, capfd: pytest.CaptureFixture[str]
) -> None:
    app = App(tmp_path, "update")
    key, right, wrong = (
        keys(app.source),
        exported(tmp_path, "ethos-u55-128"),
        exported(tmp_path, "ethos-u85-256"),
    )
    app.configure(SPOTTER, *with_npu("U55_128"), f'CONFIG_EXECUTORCH_UPDATE_MODELS="{right}"')
    app.make()
    with running(app) as board:
        upload: list[str | Path] = ["upload", "--port", board.port, "--key", key, "--model-version=1"]
        assert "NPU ethos-u85-256" in refusal(capfd, *upload, wrong)
        harness.rushlight(*upload, right)
        assert_runs(board, 1, right, tmp_path)


@slow
def test_the_int8_kernels_run_a_network_that_the_build_never_saw(tmp_path: Path) -> None:
    app = App(tmp_path, "update")
    key, successor = keys(app.source), exported(tmp_path, "TOSA-1.0+INT")
    app.configure(
        SPOTTER, "CONFIG_EXECUTORCH_UPDATE_INT8_KERNELS=y", "CONFIG_EXECUTORCH_UPDATE_SPARE_ARENA_BYTES=64"
    )
    app.make()
    with running(app) as board:
        harness.rushlight("upload", "--port", board.port, "--key", key, "--model-version=1", successor)
        print(f"instructions: {assert_runs(board, 1, successor, tmp_path)} uploaded")


def test_a_build_without_a_key_is_refused(tmp_path: Path) -> None:
    app = App(tmp_path, "update")
    app.configure(SPOTTER, 'CONFIG_EXECUTORCH_UPDATE_KEY=""')
    assert "needs your public key" in app.make(succeeds=False)
