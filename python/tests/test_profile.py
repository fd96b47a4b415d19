import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from executorch.devtools import Inspector
from executorch.devtools.inspector import TimeScale
from executorch.exir import to_edge
from PIL import Image
from torch import nn

from running import FULL, executable

__all__ = ["executable"]

HOSTILE = "<img src=x onerror=document.title=1><b>&amp;"


@pytest.fixture
def profile(executable):
    def run(*arguments):
        return json.loads(subprocess.check_output([executable, "profile", "--json", *arguments]))

    return run


@pytest.fixture
def spotter(checkout):
    return checkout / "tests/older-exporter/ds_cnn/cortex-m"


def save(module, example, path, method="forward"):
    path.write_bytes(to_edge({method: torch.export.export(module, (example,))}).to_executorch().buffer)
    return path


def test_its_totals_are_those_that_bench_counts(profile, executable, spotter):
    model = [spotter / "model.pte", "-i", spotter / "input_0.npy", "--on", "cortex-m55"]
    report, bench = (
        profile(*model),
        json.loads(subprocess.check_output([executable, "bench", "--json", *model])),
    )
    assert (
        report["total"] == sum(operator["time"] for operator in report["operators"]) == bench["instructions"]
    )
    assert sum(operator["macs"] for operator in report["operators"]) == bench["macs"]
    peak = max(operator["arena_bytes"] for operator in report["operators"])
    assert 0.9 * bench["arena_bytes"] < peak <= bench["arena_bytes"] == report["arena_bytes"]


def test_every_conformance_case_has_a_profile(profile, checkout, tmp_path):
    cases = sorted(checkout.glob("tests/cases/*/*/meta.json"))
    assert len(cases) > 50
    for index, meta in enumerate(cases[:: 1 if FULL else 8]):
        inputs = [f"--input={path}" for path in sorted(meta.parent.glob("input_*.npy"))]
        inputs += [f"--data={path}" for path in meta.parent.glob("*.ptd")]
        method = json.loads(meta.read_text()).get("method", "forward")
        files = [
            "--html",
            tmp_path / "page",
            "--etdump",
            tmp_path / "dump",
            "--debug-buffer",
            tmp_path / "bytes",
        ]
        places = [["--on=host"], ["--on=cortex-m55"]][: 1 + (FULL and index % 12 == 0)]
        for place in places:
            report = profile(meta.with_name("model.pte"), *inputs, f"--method={method}", *place, *files)
            assert all(operator["arena_bytes"] <= report["arena_bytes"] for operator in report["operators"])
            assert (tmp_path / "bytes").stat().st_size > 0, meta


def test_a_script_is_profiled_in_the_shape_of_its_call(profile, checkout, tmp_path):
    program = checkout / "tests/programs/batch.pte"
    np.save(tmp_path / "rows.npy", np.ones((3, 2)))
    report = profile(program, "--data", program.with_suffix(".ptd"), "-i", tmp_path / "rows.npy")
    [product] = [operator for operator in report["operators"] if operator["macs"]]
    assert product["macs"] == 6 and product["time"] > report["total"] / 4


def test_the_inspector_shows_the_events_and_pytorchs_intermediate_tensors(profile, tmp_path):
    layers = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.MaxPool2d(2)).to(
        memory_format=torch.channels_last
    )
    image = torch.randn(1, 3, 8, 8).to(memory_format=torch.channels_last)
    np.save(tmp_path / "image.npy", image.numpy())
    dump, tensors = tmp_path / "model.etdump", tmp_path / "tensors.bin"
    model = save(layers, image, tmp_path / "model.pte")
    report = profile(
        model, "-i", tmp_path / "image.npy", "--on=host", "--etdump", dump, "--debug-buffer", tensors
    )

    scales = {"source_time_scale": TimeScale.NS, "target_time_scale": TimeScale.NS}
    inspector = Inspector(str(dump), debug_buffer_path=str(tensors), **scales)
    events = {event.name: event for event in inspector.event_blocks[0].events}
    assert events["Method::execute"].perf_data.raw == [report["total"]]
    assert events["native_call_convolution.out"].perf_data.raw == [report["operators"][0]["time"]]
    assert "native_call_relu.out" in inspector.to_dataframe()["event_name"].tolist()
    for depth, name in enumerate(["convolution.out", "relu.out", "max_pool2d_with_indices.out"], 1):
        [result] = events[f"native_call_{name}"].debug_data
        torch.testing.assert_close(
            result[0] if isinstance(result, list) else result, layers[:depth](image).detach()
        )


def test_a_browser_draws_the_page_and_shows_markup_in_names_as_text(profile, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    layers = nn.Sequential(nn.Linear(64, 256), nn.Tanh(), nn.Linear(256, 8))
    model = save(layers, torch.ones(16, 64), tmp_path / f"{HOSTILE}.pte", f"</title></h1>{HOSTILE}")
    report = profile(model, "--on=host", "--html", tmp_path / "page.html")

    quiet = (
        "--headless --disable-gpu --no-first-run --disable-background-networking --disable-component-update"
    )
    browser = [chromium, *quiet.split(), *["--no-sandbox"] * (os.geteuid() == 0), "--window-size=1200,900"]
    browser += [f"--user-data-dir={tmp_path / 'browser'}", (tmp_path / "page.html").as_uri()]
    dom = subprocess.run([*browser, "--dump-dom"], capture_output=True, text=True, check=True).stdout
    page = ElementTree.fromstring(re.sub("<meta .*?>", "", dom))
    assert page.findtext(".//h1") == f"{HOSTILE}.pte: </title></h1>{HOSTILE}"
    assert not {element.tag for element in page.iter()} & {"img", "b", "script", "link"}
    assert [row[1][0].tail for row in page.findall(".//tbody/tr")] == [
        each["name"] for each in report["operators"]
    ]
    assert all(len(page.findall(f".//svg[@id='{chart}']/rect")) >= 2 for chart in ("timeline", "arena"))
    assert all(re.match(r"(c\d|kept)\b", rect.get("class")) for rect in page.iter("rect"))

    subprocess.run([*browser, f"--screenshot={tmp_path / 'page.png'}"], capture_output=True, check=True)
    pixels = np.asarray(Image.open(tmp_path / "page.png").convert("RGB")).astype(int)
    assert (np.ptp(pixels, axis=2) > 40).mean() > 0.05
