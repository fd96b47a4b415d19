"""Runs images on QEMU, and the `rushlight` command."""

import json
import os
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[3]
COMMAND = os.environ.get("RUSHLIGHT_COMMAND", "rushlight")
# The simulated NPU takes minutes over a large model.
TIMEOUT_SECONDS = 600 if os.environ.get("RUSHLIGHT_FULL") else 120

# With `-icount shift=7` an instruction takes 128 ns, and QEMU's mps3-an547 ticks at 32 MHz.
INSTRUCTIONS_PER_CYCLE = 1e9 / 32e6 / 128


def rushlight(*arguments: str | Path) -> str:
    return subprocess.run([COMMAND, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def booted(build: Path, machine: str, *options: str, last_line: str = "Done") -> Iterator[str]:
    """Gives the console up to a line that starts with `last_line`, with the machine still running."""
    command = ["qemu-system-arm", "-machine", machine, "-display", "none", "-monitor", "none"]
    command += ["-icount", "shift=7,sleep=off", "-kernel", str(build / "zephyr/zephyr.elf")]
    command += ["-serial", "stdio", *options]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as qemu:
        watchdog = threading.Timer(TIMEOUT_SECONDS, qemu.kill)
        watchdog.start()
        try:
            assert qemu.stdout
            console = ""
            while not (line := qemu.stdout.readline()).startswith(last_line):
                assert line, f"the firmware did not finish:\n{console}"
                console += line
            yield console + line
        finally:
            watchdog.cancel()
            qemu.kill()


def first_digit() -> NDArray[np.float32]:
    pixels = np.fromfile(ROOT / "models/digits/images.bin", np.uint8, 28 * 28)
    return pixels.astype(np.float32).reshape(1, 1, 28, 28) / np.float32(255)


def save_digits(folder: Path, count: int) -> tuple[Path, Path]:
    """Gives the files of the images and of their labels."""
    pixels = np.fromfile(ROOT / "models/digits/images.bin", np.uint8, count * 28 * 28)
    np.save(folder / "images.npy", pixels.reshape(count, 1, 28, 28) / 255)
    np.save(folder / "labels.npy", np.fromfile(ROOT / "models/digits/labels.bin", np.uint8, count))
    return folder / "images.npy", folder / "labels.npy"


def assert_as_fast_as_bare_metal(cycles: int, program: Path, data: NDArray[np.float32], folder: Path) -> None:
    np.save(folder / "bench_input.npy", data)
    report = rushlight("bench", program, "-i", folder / "bench_input.npy", "--on", "cortex-m55", "--json")
    bare_metal = json.loads(report)["instructions"]
    under_zephyr = round(cycles * INSTRUCTIONS_PER_CYCLE)
    print(f"{program.name}: {under_zephyr} instructions under Zephyr, {bare_metal} on bare metal")
    assert abs(under_zephyr / bare_metal - 1) <= 0.02
