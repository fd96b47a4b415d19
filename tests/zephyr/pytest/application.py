"""A copy of a test application, built again and again in one folder, as a user would."""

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
# Where MobileNetV2 fits on this board.
LARGE_MODEL = (
    'CONFIG_EXECUTORCH_ARENA_REGION="DTCM"',
    'CONFIG_EXECUTORCH_WEIGHTS_REGION="ISRAM"',
    "CONFIG_EXECUTORCH_WEIGHTS_IN_PLACE=y",
    "CONFIG_BUILD_OUTPUT_BIN=n",
)

slow = pytest.mark.skipif(
    not os.environ.get("RUSHLIGHT_FULL"), reason="slow; cargo xtask test --full runs it"
)


def with_npu(choice: str) -> tuple[str, ...]:
    return "CONFIG_ETHOS_U=y", f"CONFIG_ETHOS_{choice}=y", "CONFIG_EXECUTORCH_ETHOS_U_SIMULATED=y"


class App:
    def __init__(self, folder: Path, name: str = "run_model") -> None:
        self.source = Path(shutil.copytree(harness.ROOT / "tests/zephyr" / name, folder / "app"))
        self.build = folder / "build"
        self.models = folder / "mes modèles"
        self.models.mkdir()
        self.defaults = (self.source / "prj.conf").read_text()

    def configure(self, model: str | Path, *settings: str) -> None:
        lines = [self.defaults, f'CONFIG_EXECUTORCH_MODEL="{model}"', *settings, ""]
        (self.source / "prj.conf").write_text("\n".join(lines))

    def make(self, *definitions: str, succeeds: bool = True, pytorch: bool = True) -> str:
        environment = os.environ | {"EXTRA_ZEPHYR_MODULES": str(harness.ROOT)}
        if not pytorch:
            environment["RUSHLIGHT_PYTHON"] = "no-such-python"
        command = ["west", "build", "-b", "mps3/corstone300/an547", "-d", str(self.build), str(self.source)]
        if not (self.build / "build.ninja").exists():
            command.append("--pristine")
        if definitions:
            command += ["--", *definitions]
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
