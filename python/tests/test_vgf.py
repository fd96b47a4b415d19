"""VGF: exported, listed, run through Arm's ML SDK, and refused for a microcontroller."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from examples import Net, classifier, conv, model_of, relu_into_cat
from rushlight import running
from rushlight.errors import ExportError
from rushlight.export import bundled, export
from rushlight.lowering import lower
from rushlight.targets import TARGETS, Quantization, Vgf

FLOAT, INT8 = TARGETS["vgf"], Vgf("TOSA-1.0+INT", Quantization())
CORPUS = os.environ.get("RUSHLIGHT_CORPUS")
CASES = sorted(Path(CORPUS).glob("cases*/*/vgf-*")) if CORPUS else []


@pytest.fixture(scope="module")
def program():
    torch.manual_seed(0)
    return lower({"forward": model_of(classifier())}, INT8)


@pytest.fixture(scope="module")
def sdk(executor, program):
    if not executor.inspect(program.pte)["runnable_on_host"]:
        give_up = pytest.fail if os.environ.get("RUSHLIGHT_REQUIRE_VGF") else pytest.skip
        give_up("it needs `rushlight setup --vgf`")


@pytest.fixture
def files(program, tmp_path):
    (tmp_path / "model.pte").write_bytes(program.pte)
    np.save(tmp_path / "x.npy", np.ones((1, 3, 6, 6), np.float32))


@pytest.fixture
def with_sdk(sdk, rushlight, tmp_path):
    """Like `command`, which has a cache of its own and so no SDK."""
    return lambda *words: subprocess.run([rushlight, *words], cwd=tmp_path, capture_output=True, text=True)


def test_an_integer_file_equals_the_reference_model_on_every_call(sdk, executor):
    result = export(model_of(relu_into_cat()), INT8, executor)
    run = result.fidelity.run
    assert "checked on the executor and Arm's ML SDK over 10 calls" in result.summary
    for [actual], [expected] in zip(
        run.outputs, running.on_reference_model(result.program, run.inputs), strict=True
    ):
        assert actual.equal(expected)


def test_float_graphs_take_turns_with_the_cpu_and_its_state(sdk, executor):
    def forward(net, x):
        net.total.add_(net.first(x))
        y = net.last(net.total.topk(6).values)
        return y, y > 0

    module = Net(forward, first=conv(), last=conv(4), total=torch.zeros(1, 4, 6, 6))
    result = export(model_of(module), FLOAT, executor)
    [method] = result.fidelity.run.inspection["methods"]
    assert result.fidelity.run.on_executor and len(method["vgf_files"]) > 1
    assert result.fidelity.from_original[0].relative < 1e-5


def test_a_channels_last_tensor_keeps_its_meaning(sdk, executor):
    def forward(net, x):
        # TOSA has no atan2, so the delegate starts after it.
        x = x.contiguous(memory_format=torch.channels_last)
        return net.conv(x.atan2(x + 1))

    result = export(model_of(Net(forward, conv=conv()), (1, 3, 6, 5)), FLOAT, executor)
    [method] = result.fidelity.run.inspection["methods"]
    assert method["vgf_files"][-1]["contents"]["inputs"][0]["shape"] == [1, 6, 5, 3]
    assert result.fidelity.run.on_executor and result.fidelity.from_original[0].relative < 1e-5


def test_a_shader_runs_between_two_graphs(sdk, executor):
    def forward(net, x):
        return nn.functional.grid_sample(x * 2, x[:, :, :3, :2].tanh(), align_corners=False) + 1

    result = export(model_of(Net(forward), (1, 4, 6, 6)), FLOAT, executor)
    [method] = result.fidelity.run.inspection["methods"]
    assert "compute" in [each["kind"] for each in method["vgf_files"][0]["contents"]["segments"]]


def test_the_check_sees_a_vgf_file_that_is_not_its_tosa_graph(sdk, executor, monkeypatch):
    from executorch.backends.arm.vgf import backend

    [other] = lower({"forward": model_of(conv())}, INT8).partitions
    monkeypatch.setattr(backend, "vgf_compile", lambda *_: other)
    with pytest.raises(ExportError, match="so the fault is in Arm's ML SDK"):
        export(model_of(conv()), INT8, executor)


def test_a_bundle_tests_itself_and_is_profiled(with_sdk, executor, tmp_path):
    result = export(model_of(nn.Sequential(conv(), nn.Sigmoid())), FLOAT, executor)
    (tmp_path / "model.bpte").write_bytes(bundled(result))
    np.save(tmp_path / "x.npy", np.ones((1, 3, 6, 6), np.float32))
    for mode in ([], ["--loaded"]):
        assert with_sdk("run", "model.bpte", *mode).returncode == 0
    assert "VgfBackend" in with_sdk("profile", "model.bpte", "-i", "x.npy", "--on", "host").stdout


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.parent.name}-{case.name}")
@pytest.mark.parametrize("mode", [[], ["--loaded"]], ids=["baked", "loaded"])
def test_the_corpus_gives_its_expected_outputs(with_sdk, tmp_path, case, mode):
    calls = [case, *sorted(case.glob("call_*"))]
    inputs = [f"--input={path}" for call in calls for path in sorted(call.glob("input_*.npy"))]
    run = with_sdk("run", case / "model.pte", *inputs, "-o", ".", *mode)
    assert run.returncode == 0, run.stderr
    expected = sorted(case.glob("**/expected_*.npy"))
    assert len(expected) >= len(calls)
    for path in expected:
        actual = np.load(tmp_path / path.relative_to(case).with_name(path.name.replace("expected", "output")))
        slack = 1e-5 if case.name == "vgf-fp" else 0
        np.testing.assert_allclose(actual, np.load(path), rtol=slack, atol=slack / 10, strict=True)


def test_the_suite_gives_figures_for_both_flows(with_sdk, tmp_path):
    tests = "--sample" if os.environ.get("RUSHLIGHT_FULL") else "--filter=test_conv2d_basic"
    run = with_sdk("suite", "--flow=arm_vgf_fp", "--flow=arm_vgf_int", tests, "--report=.")
    assert run.returncode == 0, run.stderr
    rows = json.loads((tmp_path / "report.json").read_text())["subtests"]
    passed = [row for row in rows if row["Result Detail"] == "Pass"]
    assert {row["Flow"] for row in passed} == {"arm_vgf_fp", "arm_vgf_int"}
    assert all("Output 0 SNR" in row for row in passed)


def test_inspect_lists_the_contents(with_sdk, files):
    [method] = json.loads(with_sdk("inspect", "model.pte", "--json").stdout)["methods"]
    [contents] = [each["contents"] for each in method["vgf_files"]]
    ports = [(port["dtype"], port["shape"]) for port in contents["inputs"] + contents["outputs"]]
    assert ports == [("int8", [1, 3, 6, 6]), ("int8", [1, 5])]
    assert contents["segments"][0]["operators"]["CONV2D"] == 2
    text = with_sdk("inspect", "model.pte").stdout
    assert "output 0: int8 [1, 5]" in text and "CONV2D" in text and "for the host only" in text


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda vgf: b"VGF?" + vgf[4:], "the SDK cannot read its VGF file"),
        (lambda vgf: vgf.replace(b"TOSA.001000.1", b"SOFA.001000.1"), "Arm's ML SDK stopped"),
        (
            lambda vgf: vgf.replace(np.int64([1, 5]).tobytes(), np.int64([1, 9]).tobytes()),
            "tensor 1 of its graph is int8 [1, 9], and the program gives it int8 [1, 5]",
        ),
    ],
    ids=["header", "graph", "shape"],
)
def test_a_damaged_file_is_refused_with_the_cause(with_sdk, files, program, tmp_path, damage, message):
    [vgf] = program.partitions
    (tmp_path / "model.pte").write_bytes(program.pte.replace(vgf, damage(vgf)))
    run = with_sdk("run", "model.pte", "-i", "x.npy", "-o", "out")
    assert run.returncode == 1 and message in run.stderr and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "words",
    [
        "run model.pte -i x.npy -o out --on cortex-m55",
        "run model.pte -i x.npy -o out --on cortex-m4 --loaded",
        "bench model.pte -i x.npy --on cortex-m55",
        "profile model.pte -i x.npy --on cortex-m55",
        "runner model.pte -o out",
        "runner -- -m model.pte",
        # The Zephyr build runs these two.
        "bake model.pte --core cortex-m55 -o out",
        "operators --model model.pte -o out",
    ],
)
def test_a_microcontroller_is_refused_with_the_reason(command, files, tmp_path, words):
    run = command(*words.split())
    assert run.returncode == 1 and not (tmp_path / "out").exists()
    assert "Vulkan driver" in run.stderr and "--target ethos-u85-256" in run.stderr


def test_an_application_may_bring_its_own_delegate(command, files):
    assert (
        command("bake", "model.pte", "--core=cortex-m55", "-o", "out", "--extension=VgfBackend").returncode
        == 0
    )


def test_without_the_sdk_each_command_says_how_to_get_it(command, files, tmp_path):
    run = command("run", "model.pte", "-i", "x.npy", "-o", "out")
    assert run.returncode == 1 and "rushlight setup --vgf" in run.stderr
    run = command("inspect", "model.pte")
    assert run.returncode == 0 and "rushlight setup --vgf" in run.stdout
    run = command("suite", "--flow=arm_vgf_int")
    assert run.returncode == 3 and "rushlight setup --vgf" in run.stderr
    run = command("setup", "--vgf", PATH=tmp_path)
    assert run.returncode == 1 and "install micromamba" in run.stderr


def test_without_the_sdk_an_export_says_what_it_did_not_run(executor, monkeypatch, tmp_path):
    monkeypatch.setenv("RUSHLIGHT_CACHE", str(tmp_path))
    summary = export(model_of(conv()), FLOAT, executor).summary
    assert any("TOSA reference model" in line and "itself was not run" in line for line in summary)
