"""Drives the sample over its UART and its shell. Twister runs this for sample.rushlight.live."""

import json
import os
import re
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import harness
import numpy as np
import pytest
from live_board import Board, powered


@pytest.fixture(scope="module")
def build(request: pytest.FixtureRequest) -> Path:
    return Path(request.config.getoption("--build-dir"))


@pytest.fixture(scope="module")
def board(build: Path) -> Iterator[Board]:
    with powered(build) as board:
        board.console_until("Done: 100 inferences")
        yield board


def inferences(board: Board) -> int:
    return int(re.findall(r"(\d+) inferences, 0 failures", board.shell("rushlight stats"))[0])


def assert_scores_as_the_host(board: Board, build: Path, folder: Path, count: int) -> int:
    """Gives how many were right."""
    images, labels = harness.save_digits(folder, count)
    arguments: list[str | Path] = [
        build / "modules/rushlight/model.pte",
        "-i",
        images,
        "--score",
        labels,
        "-o",
    ]
    before = inferences(board)
    on_board = harness.rushlight("run", "--port", board.port, *arguments, folder / "board")
    on_host = harness.rushlight("run", *arguments, folder / "host")
    assert inferences(board) == before + count
    assert on_board.endswith(on_host) and f"latency of {count}: p50" in on_board
    results = list((folder / "host").rglob("*.npy"))
    assert len(results) == count
    for result in results:
        assert result.read_bytes() == (folder / "board" / result.relative_to(folder / "host")).read_bytes()
    return int(re.findall(rf"(\d+) of {count} correct", on_board)[0])


def test_it_scores_100_digits_from_the_host(board: Board, build: Path, tmp_path: Path) -> None:
    correct = assert_scores_as_the_host(board, build, tmp_path, 100)
    assert correct >= 95
    assert f"{2 * correct} of 200 labelled ones correct" in board.shell("rushlight stats")


def test_noise_changes_no_result_and_repeats_no_call(board: Board, build: Path, tmp_path: Path) -> None:
    board.noise, board.damaged = 0.0005, 0
    try:
        assert_scores_as_the_host(board, build, tmp_path, 8)
    finally:
        board.noise = 0
    assert board.damaged > 3


def test_the_shell_shows_the_model_and_runs_it(board: Board, tmp_path: Path) -> None:
    model = board.shell("rushlight model")
    assert "digits.py on mps3/corstone300/an547, with Helium kernels" in model
    assert "input 0: float32 [1, 1, 28, 28]" in model and "output 0: float32 [1, 10]" in model
    np.save(tmp_path / "digit.npy", harness.first_digit())
    harness.rushlight("run", "--port", board.port, "-i", tmp_path / "digit.npy", "-o", tmp_path)
    before, digit = inferences(board), np.load(tmp_path / "output_0.npy").argmax()
    assert re.findall(r"class (\d) in \d+ us", board.shell("rushlight run 3")) == [str(digit)] * 3
    assert "many is not a number" in board.shell("rushlight run many")
    assert inferences(board) == before + 3


def test_its_profile_agrees_with_counted_instructions(board: Board, build: Path) -> None:
    program = build / "modules/rushlight/model.pte"
    timed, counted = (
        json.loads(harness.rushlight("profile", program, "--json", *place))["operators"]
        for place in (["--port", board.port], ["--on", "cortex-m55"])
    )
    for on_board, exact in zip(timed, counted, strict=True):
        assert (on_board["name"], on_board["macs"]) == (exact["name"], exact["macs"])
        instructions = on_board["time"] * harness.INSTRUCTIONS_PER_CYCLE
        assert instructions == pytest.approx(exact["time"], rel=0.1, abs=2000)


def test_the_monitor_counts_loss_and_goes_on_after_noise_and_a_reset(
    board: Board, build: Path, tmp_path: Path
) -> None:
    common: list[str | Path] = ["monitor", "--elf", build / "zephyr/zephyr.elf", "--json", "--follow"]
    live: list[str | Path] = ["--port", board.port, "--timeout", "60", "--record", tmp_path / "recording"]
    events: list[dict[str, Any]] = []
    # Its answer comes after all that the board had left to send.
    harness.rushlight("profile", build / "modules/rushlight/model.pte", "--port", board.port)
    with subprocess.Popen(
        [os.environ["RUSHLIGHT_COMMAND"], *common, *live], stdout=subprocess.PIPE
    ) as monitor:

        def read_until(kind: str, **fields: object) -> list[dict[str, Any]]:
            start = len(events)
            for line in monitor.stdout or ():
                events.append(json.loads(line))
                if kind in events[-1] and fields.items() <= events[-1][kind].items():
                    return events[start:]
            raise AssertionError(events)

        try:
            first = inferences(board)
            board.shell("rushlight run")
            read_until("inference", index=first)
            read_until("hello")

            board.noise = 0.02
            board.shell("rushlight run 50")
            board.noise = 0
            board.shell("rushlight run")
            noisy = read_until("inference", index=first + 51)
            lost = sum(event["lost"]["frames"] for event in noisy if "lost" in event)
            assert 5 < lost == 51 - sum("inference" in event for event in noisy)

            board.reset()
            board.console_until("Done: 100 inferences")
            again = read_until("summary")
            assert again[0] == {"reset": {}} and sum("inference" in event for event in again) == 100
            assert [event["link"]["lost"] for event in again if "link" in event] == [lost]
            logs = [event["log"]["text"] for event in again if "log" in event]
            assert "finished 100 inferences" in logs
            assert any(re.fullmatch(r"rushlight: digits\.py has \d+ bytes of arena", log) for log in logs)
        finally:
            monitor.send_signal(signal.SIGINT)
    assert monitor.returncode == 0
    replayed = harness.rushlight(*common, "--file", tmp_path / "recording")
    assert list(map(json.loads, replayed.splitlines())) == events
