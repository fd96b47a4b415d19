"""Checks a build of the sample. Twister runs this for each scenario in sample.yaml."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
import pytest

# QEMU's machine, and the kernels that its core should get.
BOARDS = {"mps3/corstone300/an547": ("mps3-an547", "Helium"), "mps2/an521/cpu0": ("mps2-an521", "plain")}
LABELS = list((harness.ROOT / "models/digits/labels.bin").read_bytes())


@dataclass
class Build:
    folder: Path
    machine: str
    kernels: str
    rtt: bool
    npu: str | None


@dataclass
class Stream:
    events: list[dict[str, Any]]

    def all(self, kind: str) -> list[Any]:
        return [event[kind] for event in self.events if kind in event]


@pytest.fixture(scope="module")
def build(request: pytest.FixtureRequest) -> Build:
    folder = Path(request.config.getoption("--build-dir"))
    machine, kernels = BOARDS[request.config.getoption("--platform")]
    settings = (folder / "zephyr/.config").read_text()
    npu = re.search(r'CONFIG_ETHOS_U_NPU_NAME="(.*)"', settings)
    return Build(
        folder, machine, kernels, "CONFIG_EXECUTORCH_LINK_RTT=y" in settings, npu[1] if npu else None
    )


def monitor(build: Build, *source: str | Path) -> Stream:
    image = build.folder / "zephyr/zephyr.elf"
    lines = harness.rushlight("monitor", *source, "--elf", image, "--json", "--timeout", "30").splitlines()
    stream = Stream([json.loads(line) for line in lines])
    assert stream.all("damaged") == stream.all("lost") == []
    return stream


@pytest.fixture(scope="module")
def run(build: Build, tmp_path_factory: pytest.TempPathFactory) -> tuple[Stream, str]:
    console = tmp_path_factory.mktemp("run") / "console, of the sample.txt"
    stream = monitor(build, "--qemu", build.machine, "--console", console, *["--rtt"] * build.rtt)
    return stream, console.read_text()


def classes_on(console: str) -> list[int]:
    return [int(digit) for digit in re.findall(r"^input +\d+: class (\d)", console, re.MULTILINE)]


def test_it_classifies_the_digits_on_the_right_kernels(build: Build, run: tuple[Stream, str]) -> None:
    _, console = run
    correct = sum(found == label for found, label in zip(classes_on(console), LABELS, strict=True))
    assert correct >= 95
    assert f"{correct} of 100 digits classified correctly" in console
    assert f"with {build.kernels} kernels" in console
    assert all(line.isprintable() for line in console.splitlines())


def test_an_npu_gets_the_model_and_is_said_to_be_simulated(build: Build, run: tuple[Stream, str]) -> None:
    report = harness.rushlight("inspect", build.folder / "modules/rushlight/model.pte")
    expected = {build.npu} if build.npu else set()
    assert set(re.findall(r"ethos-u\d+-\d+", report)) == expected
    assert set(re.findall(r"the (\S+) is SIMULATED", run[1])) == expected


def test_the_monitor_shows_the_same_results_and_the_logs(build: Build, run: tuple[Stream, str]) -> None:
    stream, console = run
    classes = classes_on(console)
    mistakes = [
        f"input {index} is a {label}, not a {found}"
        for index, (found, label) in enumerate(zip(classes, LABELS, strict=True))
        if found != label
    ]
    assert [hello["kernels"] for hello in stream.all("hello")] == [build.kernels]
    assert [result["class"] for result in stream.all("inference")] == classes
    assert [log["text"] for log in stream.all("log")] == [
        "the source has 100 handwritten digits",
        *mistakes,
        "finished 100 inferences",
    ]
    assert stream.all("summary") == [
        {"inferences": 100, "labelled": 100, "correct": 100 - len(mistakes), "dropped": 0}
    ]


def test_a_stalled_reader_costs_only_messages(build: Build, run: tuple[Stream, str], tmp_path: Path) -> None:
    # A full pipe blocks the UART from its first byte. Zeros are delimiters, so they decode to nothing.
    pipe = tmp_path / "link.out"
    os.mkfifo(pipe)
    os.mkfifo(tmp_path / "link.in")
    with os.fdopen(os.open(pipe, os.O_RDWR | os.O_NONBLOCK), "wb", buffering=0) as filler:
        while filler.write(bytes(4096)):
            pass
        with harness.booted(build.folder, build.machine, "-serial", f"pipe:{tmp_path}/link") as console:
            assert classes_on(console) == classes_on(run[1])
            (dropped,) = map(int, re.findall(r"(\d+) stream messages dropped", console))
            assert dropped > 0
            if not build.rtt:
                late = monitor(build, "--file", pipe)
                assert late.all("dropped") == [{"total": dropped}]
                assert len(late.events) - 1 + dropped == len(run[0].events)


def test_it_is_as_fast_as_bare_metal(build: Build, run: tuple[Stream, str], tmp_path: Path) -> None:
    if build.kernels != "Helium" or build.npu:
        pytest.skip("the comparison is for Cortex-M55")
    program = build.folder / "modules/rushlight/model.pte"
    cycles = run[0].all("inference")[0]["cycles"]
    harness.assert_as_fast_as_bare_metal(cycles, program, harness.first_digit(), tmp_path)


def test_the_host_can_run_and_profile_it(build: Build, tmp_path: Path) -> None:
    link: list[str | Path] = ["--qemu", build.machine, "--elf", build.folder / "zephyr/zephyr.elf"]
    link += ["--rtt"] * build.rtt + ["--timeout", "120"]
    program, (images, labels) = build.folder / "modules/rushlight/model.pte", harness.save_digits(tmp_path, 2)
    for name, place in [("board", link), ("host", [])]:
        harness.rushlight("run", program, *place, "-i", images, "--score", labels, "-o", tmp_path / name)
    board, host = ((tmp_path / name / "call_1/output_0.npy").read_bytes() for name in ("board", "host"))
    assert board == host
    profile = json.loads(harness.rushlight("profile", program, *link, "--json"))
    assert all(operator["time"] > 0 for operator in profile["operators"])
    jobs = sum(operator["is_delegate"] for operator in profile["operators"])
    assert (profile["npu"] or {"jobs": 0})["jobs"] == jobs and bool(jobs) == bool(build.npu)
