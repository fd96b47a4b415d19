"""Builds for real boards and for soft float, and the bare-metal runner's memory maps."""

import json
import os
import re
import subprocess
from pathlib import Path

import harness
import numpy as np
import pytest
from application import App, slow

# The HAL that each needs, and what its build must say.
BOARDS = {
    "nrf52840dk/nrf52840": ("hal_nordic", "cortex-m4 with dsp kernels"),
    "nucleo_h743zi": ("hal_stm32", "cortex-m7 with dsp kernels"),
    "numaker_m55m1": ("hal_nuvoton", "EthosUBackend"),
}


@slow
@pytest.mark.parametrize("board", BOARDS)
def test_the_sample_builds_for_a_real_board(board: str, tmp_path: Path) -> None:
    hal, said = BOARDS[board]
    listed = ["west", "list", "--format={cloned}", hal]
    if subprocess.run(listed, cwd=os.environ["ZEPHYR_BASE"], capture_output=True).stdout.strip() != b"cloned":
        pytest.skip(f"the workspace has no {hal}")
    command = ["west", "build", "-b", board, "-d", str(tmp_path), str(harness.ROOT)]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert done.returncode == 0 and said in done.stdout, done.stdout


@slow
@pytest.mark.parametrize(("setting", "kernels"), [("CONFIG_FP_SOFTABI=y", "helium"), ("CONFIG_FPU=n", "dsp")])
def test_soft_float_gives_the_hosts_results(
    app: App, digits: Path, setting: str, kernels: str, tmp_path: Path
) -> None:
    app.configure(digits, setting)
    assert f"with {kernels} kernels" in app.make()
    attributes = subprocess.check_output(["arm-none-eabi-readelf", "-A", app.build / "zephyr/zephyr.elf"])
    assert b"Tag_CPU_arch" in attributes and b"VFP registers" not in attributes
    np.save(tmp_path / "digit.npy", harness.first_digit())
    harness.rushlight("run", digits, "-i", tmp_path / "digit.npy", "-o", tmp_path)
    assert np.array_equal(app.run(harness.first_digit())[0], np.load(tmp_path / "output_0.npy").ravel())


def test_a_bundle_with_an_altered_value_halts_the_board(app: App) -> None:
    bundle = (harness.ROOT / "tests/programs/tally.bpte").read_bytes()
    right, wrong = np.float32(22.5).tobytes(), np.float32(23).tobytes()
    assert bundle.count(right) == 1
    (app.models / "altered.bpte").write_bytes(bundle.replace(right, wrong))
    app.configure(app.models / "altered.bpte", "CONFIG_EXECUTORCH_SELF_TEST=y")
    app.make(pytorch=False)
    with harness.booted(app.build, "mps3-an547", last_line="Rushlight: the self-test has failed") as console:
        assert re.findall(r"index\[(\d)] Test_result: (\w+)", console) == [
            ("0", "PASS"),
            ("1", "FAIL"),
            ("0", "PASS"),
        ]
        assert "element 1 of output 0 is 22.5, not 23" in console


@pytest.mark.parametrize(
    ("core", "board"),
    [("corstone-300", "mps3/mps3_corstone300_fvp"), ("corstone-320", "mps4/mps4_corstone320_fvp")],
)
def test_the_runner_has_the_devicetrees_addresses(core: str, board: str) -> None:
    ours = json.loads((harness.ROOT / "boards/cores.json").read_text())[core]
    tree = (Path(os.environ["ZEPHYR_BASE"]) / f"boards/arm/{board}.dts").read_text()
    npu, memory = ours["simulator"]["fvp"], ours["memory"]
    assert re.search(rf"reg = <{npu['npu']}>;\s+interrupts = <{npu['interrupt']} ", tree)
    assert all(f"reg = <{memory[name]} " in tree for name in ("vectors", "code", "ram"))
