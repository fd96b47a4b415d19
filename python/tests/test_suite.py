"""`rushlight suite` as a whole. Exports go to the usual cache, so only a first run is slow."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from rushlight.suite.__main__ import main
from rushlight.suite.results import Result
from rushlight.suite.selection import SAMPLE, select
from rushlight.suite.session import split_id
from rushlight.suite.settings import Settings


def suite(command, folder, *arguments, **environment):
    run = subprocess.run(
        [*command, "--report", folder, *arguments],
        capture_output=True,
        text=True,
        env=os.environ | environment,
    )
    assert (folder / "report.json").exists(), run.stderr
    return run, json.loads((folder / "report.json").read_text())["subtests"]


def test_the_sample_passes(rushlight, tmp_path):
    run, rows = suite([rushlight, "suite"], tmp_path, "--sample", "--flow=portable", "--flow=cortex_m")
    assert run.returncode == 0, run.stderr
    for flow in ("portable", "cortex_m"):
        assert {row["Test Case"] for row in rows if row["Flow"] == flow} == SAMPLE
    results = [row["Result Detail"] for row in rows]
    assert {Result.PASS, Result.PASS_UNDELEGATED, Result.NOT_LOWERED, Result.LOWERED_WRONGLY} <= set(results)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".csv", ".json", ".md", ".xml"]


def test_the_npu_flows_pass_but_for_what_vela_gets_wrong(rushlight, tmp_path):
    flows = ["--flow=arm_ethos_u55", "--flow=arm_ethos_u85"]
    run, rows = suite([rushlight, "suite"], tmp_path, *flows, "--filter=test_(amin_multi_dim|conv2d_basic)")
    assert run.returncode == 0, run.stderr
    others = [row for row in rows if row["Result Detail"] != Result.PASS]
    assert {(row["Flow"], row["Test Case"]) for row in others} == {("arm_ethos_u55", "test_amin_multi_dim")}
    assert all("in Vela's listing" in row["Error"] for row in others)


def test_the_tosa_flows_pass(rushlight, tmp_path):
    flows = ["--flow=arm_tosa_fp", "--flow=arm_tosa_int"]
    run, rows = suite([rushlight, "suite"], tmp_path, *flows, "--filter=test_conv2d_basic")
    assert run.returncode == 0, run.stderr
    assert [row["Result Detail"] for row in rows] == [Result.PASS] * 2


@pytest.mark.skipif(not os.environ.get("RUSHLIGHT_FULL"), reason="long")
def test_the_sample_passes_on_a_core(rushlight, tmp_path):
    run, rows = suite([rushlight, "suite"], tmp_path, "--sample", "--on", "cortex-m55")
    assert run.returncode == 0, run.stderr
    assert any(row["Delegated"] and row["Result"] == "Pass" for row in rows)


def test_a_wrong_executor_fails_the_run_from_a_worker(tmp_path):
    echo = tmp_path / "echo"
    echo.write_text('#!/bin/sh\ncp "$4" "$6/output_0.npy"\n')
    echo.chmod(0o755)
    run, rows = suite(
        [sys.executable, "-m", "rushlight.suite", f"--rushlight={echo}"],
        tmp_path,
        *("--flow", "portable", "--filter", "test_neg_(dtype|shapes)", "--jobs", "2"),
        PYTHONPATH=str(Path(__file__).parents[1]),
        RUSHLIGHT_CACHE=str(tmp_path),
    )
    assert run.returncode == 1
    # The first bad subtest does not hide the others.
    assert len(rows) > len({row["Test ID"] for row in rows}) == 2
    for row in rows:
        assert row["Result"] == "Fail"
        assert row["Case"] in run.stderr
        assert Path(row["Case"]).is_relative_to(tmp_path)


def test_shards_part_the_filtered_tests():
    tests = [f"f.py::test_{kind}_{number}" for kind in ("in", "out") for number in range(7)]
    settings = Settings("", "", [], "host", [], filter="_in_", shards=3)
    shards = [select(tests, replace(settings, shard=shard)) for shard in (1, 2, 3)]
    assert list(map(len, shards)) == [3, 2, 2]
    assert set.union(*shards) == set(tests[:7])


def test_a_test_has_one_id_in_every_flow():
    assert split_id("f.py::test_x[portable]") == ("f.py::test_x", "portable")
    assert split_id("f.py::test_x[a-cortex_m-b]") == ("f.py::test_x[a-b]", "cortex_m")


@pytest.mark.parametrize(
    "option",
    ["--shard=0/2", "--shard=3/2", "--shard=1", "--jobs=0", "--filter=(", "--flow=x", "--rushlight=x"],
)
def test_wrong_usage_exits_with_2(option):
    with pytest.raises(SystemExit, match="2"):
        main([f"--rushlight={sys.executable}", option])


def test_an_unknown_core_is_wrong_usage(rushlight, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([f"--rushlight={rushlight}", "--on=cortex-m99"])
    assert "cortex-m55" in capsys.readouterr().err
