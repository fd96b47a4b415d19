"""Whole models through the TOSA flows, against the reference model."""

import json
import subprocess
from unittest import mock

import pytest
import torch
from executorch.backends.arm.quantizer import arm_quantizer

from examples import conv, model_of
from running import BAKED, FULL, LOADED, Folder, as_array, difference, loaded_on
from rushlight import delegates, running, sources
from rushlight.errors import ExportError
from rushlight.executor import Executor
from rushlight.export import export
from rushlight.targets import TARGETS, Quantization, Tosa

QUICK = [("bench/ds_cnn", "TOSA-1.1+INT"), ("workloads/conv1d", "TOSA-1.0+INT+int16")]
MORE = [
    *((f"bench/{name}", "TOSA-1.1+INT") for name in ("resnet8", "mobilenet_v1_025", "autoencoder")),
    *((f"bench/{name}", "TOSA-1.1+FP") for name in ("ds_cnn", "resnet8")),
    *((f"workloads/{name}", "TOSA-1.0+INT") for name in ("gru", "unet", "streaming")),
    ("bench/squeeze_excite", "TOSA-1.1+INT+int16"),
]


def hold_to_the_reference_model(result, rushlight, folder, tolerance=0.0):
    run = result.fidelity.run
    assert run.on_executor and all(method["tosa_graphs"] for method in run.inspection["methods"])
    files = Folder.write(folder, result.program.pte, run.inputs)
    expected = running.on_reference_model(result.program, run.inputs)
    for options in (BAKED, LOADED, loaded_on("cortex-m55"), *[("--on", "cortex-m55")] * FULL):
        for outputs, wanted in zip(files.run(rushlight, options), expected, strict=True):
            for got, want in zip(outputs, wanted, strict=True):
                assert not difference(got, as_array(want), tolerance, tolerance), options


@pytest.mark.parametrize(("name", "target"), QUICK + MORE * FULL)
def test_a_model_gives_the_results_of_the_reference_model(checkout, rushlight, tmp_path, name, target):
    result = export(sources.load_model(checkout / f"models/{name}.py"), TARGETS[target], Executor(rushlight))
    hold_to_the_reference_model(result, rushlight, tmp_path, 1e-5 * target.endswith("FP"))


def test_int4_weights_take_the_int8_kernels(rushlight, executor, tmp_path):
    config = arm_quantizer.get_symmetric_a8w4_quantization_config
    with mock.patch.object(delegates.quantizers, "get_symmetric_quantization_config", config):
        result = export(model_of(conv()), Tosa("TOSA-1.0+INT+int4", Quantization()), executor)
    [method] = result.fidelity.run.inspection["methods"]
    assert "INT4" in method["tosa_graphs"][0]["types"]
    assert "TOSABackend: Conv" in [each["operator"] for each in method["placements"]]
    hold_to_the_reference_model(result, rushlight, tmp_path)


class Branching(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.before, self.after = torch.nn.Conv2d(3, 8, 3), torch.nn.Conv2d(8, 4, 3)

    def forward(self, image):
        image = self.before(image)
        return self.after(torch.cond(image.sum() > 0, torch.sin, torch.cos, (image,)))


def test_delegates_run_around_control_flow(rushlight, executor, tmp_path):
    result = export(model_of(Branching()), TARGETS["TOSA-1.0+INT"], executor)
    assert len(result.fidelity.run.inspection["methods"][0]["tosa_graphs"]) >= 2
    hold_to_the_reference_model(result, rushlight, tmp_path)


def test_a_profile_has_a_line_for_each_kernel(rushlight, executor, tmp_path):
    (tmp_path / "a.pte").write_bytes(export(model_of(conv()), TARGETS["TOSA-1.0+INT"], executor).program.pte)
    report = subprocess.run(
        [rushlight, "profile", tmp_path / "a.pte", "--json"], check=True, capture_output=True
    )
    operators = json.loads(report.stdout)["operators"]
    assert [each["name"] for each in operators if each["macs"]] == ["TOSABackend: Conv"]


def test_an_export_fails_if_the_executor_disagrees_with_its_graph(rushlight):
    class Mirroring(Executor):
        def call_each(self, pte, calls):
            return [tuple(each.flip(-1) for each in outputs) for outputs in super().call_each(pte, calls)]

    with pytest.raises(ExportError, match="the fault is in Rushlight"):
        export(model_of(conv()), TARGETS["TOSA-1.0+INT"], Mirroring(rushlight))
