import json
import subprocess
from dataclasses import replace

import pytest
import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec
from executorch.backends.arm.scripts import aot_arm_compiler
from executorch.devtools.bundled_program.serialize import deserialize_from_flatbuffer_to_bundled_program
from torch import nn

from examples import Net, batch_norm, classifier, conv, in_float, model_of, places_of, relu_into_cat
from rushlight import targets, vela
from rushlight.errors import ExportError
from rushlight.export import bundled, export, intermediates
from rushlight.placement import Place
from rushlight.quantising import DEQUANTIZE
from rushlight.targets import TARGETS, CortexM, EthosU, Quantization, Vgf

ROWS = {row["name"]: row for row in json.loads(targets.TABLE.read_bytes())}
U55 = TARGETS["ethos-u55-128"]


def with_quantization(target, **settings):
    return replace(target, quantization=replace(target.quantization, **settings))


def specs_read_by_rust(result):
    [method] = result.fidelity.run.inspection["methods"]
    return method["compile_specs"]


def test_the_table_has_the_targets_and_the_defaults_of_arms_compiler():
    newer = {"TOSA-1.1+FP", "TOSA-1.1+INT", "TOSA-1.1+INT+int16"}
    assert set(TARGETS) == {*aot_arm_compiler.TARGETS, "portable", *newer}
    for target in (each for each in TARGETS.values() if isinstance(each, EthosU)):
        ours = EthosUCompileSpec(
            target.npu, target.system_config, target.memory_mode, config_ini=target.config
        )
        assert ours.compiler_flags == EthosUCompileSpec(target.npu).compiler_flags


@pytest.mark.parametrize("name", TARGETS)
def test_every_target_exports_and_its_spec_is_read_back(executor, name):
    target = TARGETS[name]
    result = export(model_of(relu_into_cat()), target, executor)
    assert result.fidelity.from_original[0].relative < (0.02 if target.quantization else 1e-5)
    place = {"portable": Place.FLOAT, "cortex-m": Place.INT8, "ethos-u": Place.NPU}
    assert places_of(result, "conv") == [place.get(ROWS[name]["spec"]["backend"], Place.DELEGATE)]
    assert specs_read_by_rust(result) == ([ROWS[name]["spec"]] if hasattr(target, "delegate") else [])


def test_a_vela_configuration_of_ones_own_is_used_wherever_it_lies(executor, tmp_path):
    config = tmp_path / "mes cartes" / "carte à moi.ini"
    config.parent.mkdir()
    config.write_text(
        vela.config_path(vela.BUILT_IN_CONFIG).read_text().replace("Ethos_U55_Deep_Embedded", "Mine")
    )
    result = export(model_of(conv()), replace(U55, config=str(config), system_config="Mine"), executor)
    [spec], [partition] = specs_read_by_rust(result), result.program.partitions.values()
    assert (spec["system_config"], spec["config"]) == ("Mine", "carte_à_moi.ini")
    assert "Mine" in partition.compiler_log
    assert str(tmp_path).encode() not in result.pte


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"memory_mode": "Fast"},
            "no memory mode 'Fast' for ethos-u55-128; choose one of Sram_Only, Shared_Sram$",
        ),
        ({"memory_mode": "Dedicated_Sram"}, "no memory mode"),
        ({"system_config": "Ethos_U85_SYS_DRAM_Mid"}, "choose one of Ethos_U55_Deep_Embedded"),
        ({"config": "absent.ini"}, "cannot read the Vela configuration absent.ini: No such file"),
    ],
)
def test_a_wrong_vela_setting_is_refused_when_the_spec_is_made(settings, message):
    with pytest.raises(ExportError, match=message):
        replace(U55, **settings)


def test_an_option_of_one_backend_cannot_reach_another():
    with pytest.raises(TypeError, match="memory_mode"):
        CortexM("cortex-m55", memory_mode="Sram_Only")


@pytest.mark.parametrize("target", [U55, Vgf("TOSA-1.0+INT+int16", Quantization())], ids=["ethos-u", "vgf"])
def test_int16_activations_are_more_accurate(executor, target):
    model = model_of(conv())
    narrow, wide = (export(model, with_quantization(target, int16=each), executor) for each in (False, True))
    assert wide.fidelity.from_original[0].relative < narrow.fidelity.from_original[0].relative / 2


@pytest.mark.parametrize("name", ["cortex-m55", "TOSA-1.0+INT"])
def test_weights_are_per_channel_unless_told_otherwise(executor, name):
    model = model_of(nn.Sequential(conv(), nn.ConvTranspose2d(4, 2, 2, 2)))
    for per_channel, count in ((True, 4), (False, 0)):
        graph = export(model, with_quantization(TARGETS[name], per_channel=per_channel), executor)
        nodes = graph.program.methods["forward"].source.graph.graph.nodes
        assert sum("per_channel" in str(node.target) for node in nodes) == count
        assert any(node.target is DEQUANTIZE for node in nodes)


@pytest.mark.parametrize("name", ["cortex-m55", "ethos-u85-256"])
def test_int8_inputs_and_outputs_leave_no_float_and_are_described(executor, name):
    result = export(model_of(classifier()), with_quantization(TARGETS[name], integer_io=True), executor)
    run = result.fidelity.run
    assert (run.inputs[0][0].dtype, run.outputs[0][0].dtype) == (torch.int8, torch.int8)
    assert {each.place for each in result.placed} <= {Place.INT8, Place.NPU}
    grid = result.program.methods["forward"].boundary.inputs[0]
    assert f"input 0 is int8, with scale {grid.scale:.9g} and zero point {grid.zero_point}" in result.summary


def test_int8_outputs_are_refused_after_a_float_operator(executor):
    model = model_of(nn.Sequential(conv(), nn.ELU()))
    with pytest.raises(ExportError, match="output 0 comes from elu in layer '1', which is in float"):
        export(model, with_quantization(TARGETS["cortex-m55"], integer_io=True), executor)


def test_without_delegation_the_quantised_graph_runs_on_the_executor(executor):
    result = export(model_of(conv()), replace(U55, delegate=False), executor)
    assert result.fidelity.run.on_executor and in_float(result) == ["aten.convolution"]
    assert any(line.endswith(": --no-delegate") for line in result.summary)


def test_state_and_a_branch_stay_on_the_cpu_between_npu_partitions(executor):
    def forward(net, x):
        y = net.first(x)
        net.total.add_(net.norm(y) + y)
        return net.last(torch.cond(x.mean() > 0, lambda y: y.sin(), lambda y: y.cos(), (net.total,)))

    module = Net(forward, first=conv(), norm=batch_norm(4), last=conv(4), total=torch.zeros(1, 4, 6, 6))
    result = export(model_of(module), U55, executor)
    assert places_of(result, "conv") == [Place.NPU] * 3
    assert any(line.startswith("checked on the executor and the simulated NPU") for line in result.summary)
    assert result.fidelity.from_original[0].relative < 0.15
    assert any("it carries state" in line for line in result.summary)


def test_the_partitioners_reason_for_a_fallback_is_given(executor):
    result = export(model_of(nn.Sequential(conv(), nn.AvgPool2d(4, 4)), (1, 3, 8, 8)), U55, executor)
    [line] = [line for line in result.summary if "avg_pool2d in layer '1'" in line]
    assert "stride" in line.lower()


def test_a_bundle_holds_the_checked_calls_and_bakes(executor, rushlight, tmp_path):
    result = export(model_of(conv()), TARGETS["cortex-m55"], executor)
    (tmp_path / "model.bpte").write_bytes(bundled(result))
    bundle = deserialize_from_flatbuffer_to_bundled_program((tmp_path / "model.bpte").read_bytes())
    [suite] = bundle.method_test_suites
    assert len(suite.test_cases) == len(result.fidelity.run.outputs)
    expected = suite.test_cases[0].expected_outputs[0].val
    in_memory = result.fidelity.run.outputs[0][0].permute(*expected.dim_order).contiguous()
    assert list(expected.dim_order) == [0, 2, 3, 1] and bytes(expected.data) == in_memory.numpy().tobytes()
    subprocess.run(
        [rushlight, "bake", "model.bpte", "--core", "cortex-m55", "-o", "."], cwd=tmp_path, check=True
    )


def test_the_intermediates_include_each_delegates_graph(executor):
    model = model_of(conv())
    files = intermediates(model, U55, export(model, U55, executor))
    assert files["delegate_0.tosa"][4:8] == b"TOSA" and b"Ethos_U55" in files["delegate_0_vela.txt"]
    assert {"exported.pt2", "quantised.txt", "lowered.txt", "summary.txt"} < set(files)
