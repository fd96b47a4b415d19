"""Real exports, judged against executors that are right or wrong in a known way."""

import functools

import numpy as np
import pytest
import torch
from torch import nn

from rushlight.suite import evidence
from rushlight.suite.case import Case
from rushlight.suite.executor import Executor, Refusal, RunError
from rushlight.suite.export import Subtest, export, seed
from rushlight.suite.flows import FLOWS
from rushlight.suite.judge import judge
from rushlight.suite.results import Result


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


MODELS = {
    "conv": lambda: nn.Conv2d(4, 4, 3),
    "tiny": lambda: Function(lambda x: x * 1e-12),
    "floor": lambda: Function(lambda x: (x + 1e8).floor() - 1e8),
    "in_place": lambda: Function(torch.relu_),
    "average": lambda: nn.AvgPool2d(2),
    "dilated_pool": lambda: nn.MaxPool2d(2, dilation=2),
    "median": lambda: Function(torch.median),
    "wrong_shape": lambda: nn.Linear(5, 5),
    "untraceable": lambda: Function(lambda x: x if x.sum() > 0 else -x),
    "circular": lambda: nn.Conv2d(4, 4, 3, padding=1, padding_mode="circular"),
    "negative_root": lambda: Function(lambda x: (-x).sqrt()),
    "hardswish": nn.Hardswish,
    "accumulate": lambda: Function(lambda x: x.index_put((torch.tensor([0]),), x, accumulate=True)),
}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @functools.cache
    def case(flow, model):
        seed(model)
        folder = tmp_path_factory.mktemp(model)
        export(
            Subtest(MODELS[model](), (torch.rand(1, 4, 16, 16) * 4,), False, None), FLOWS[flow].load(), folder
        )
        return Case(folder)

    return case


class Fake:
    """Answers with one of the case's own results after a change, or raises an error."""

    def __init__(self, role="reference", change=lambda x: x, error=None, modes=("baked", "loaded"), lacks=()):
        self.role, self.change, self.error, self.modes, self.lacks = role, change, error, modes, lacks

    def run(self, case, mode):
        if mode not in self.modes:
            return case.values(self.role)
        if self.error:
            raise self.error
        return [self.change(output).astype(output.dtype) for output in case.values(self.role)]

    def missing_operators(self, case):
        return set(self.lacks)


@pytest.fixture
def verdict(exported):
    def run(flow, model, executor):
        return judge("test", 0, exported(flow, model), FLOWS[flow], executor, ["baked", "loaded"])

    return run


def steps(case, count):
    return lambda x: x + count * case.output_nodes()[0].scale


REFUSES = Fake(error=Refusal("no"))


def test_a_right_answer_passes_with_its_statistics(verdict, exported):
    record = verdict("cortex_m", "conv", Fake("lowered"))
    assert record.result is Result.PASS
    assert record.delegated == {"cortex_m::quantized_conv2d": 1}
    assert record.undelegated["cortex_m::quantize_per_tensor"] == 1
    assert record.file_bytes == len(exported("cortex_m", "conv").program.read_bytes())
    assert record.quantize_seconds > 0 and record.lower_seconds > 0 and record.errors[0].snr_db > 30


def test_quantising_alone_is_not_delegation(verdict):
    assert verdict("cortex_m", "median", Fake("lowered")).result is Result.PASS_UNDELEGATED
    assert verdict("portable", "median", Fake()).result is Result.PASS


@pytest.mark.parametrize(
    ("model", "change", "result"),
    [
        ("conv", lambda x: np.nextafter(x, 9), Result.PASS),
        ("conv", lambda x: x * 1.0001, Result.FAIL),
        ("conv", lambda x: x.swapaxes(2, 3), Result.FAIL),
        ("conv", lambda x: x[0], Result.FAIL),
        ("conv", lambda x: x * np.nan, Result.FAIL),
        ("tiny", np.zeros_like, Result.FAIL),
    ],
)
def test_float_results_may_differ_only_by_rounding(verdict, model, change, result):
    assert verdict("portable", model, Fake(change=change)).result is result


def test_a_model_that_float64_changes_gets_no_more_room(verdict, exported):
    case = exported("portable", "floor")
    assert not np.allclose(case.values("float64"), case.values("reference"), atol=0.5)
    assert verdict("portable", "floor", Fake(change=lambda x: x + 0.01)).result is Result.FAIL


@pytest.mark.parametrize(
    ("model", "count", "result"),
    [("conv", 1, Result.FAIL), ("average", 1, Result.PASS), ("average", 2, Result.FAIL)],
)
def test_int8_results_are_exact_unless_the_oracle_computes_in_float(verdict, exported, model, count, result):
    executor = Fake("lowered", steps(exported("cortex_m", model), count))
    assert verdict("cortex_m", model, executor).result is result


def test_baked_and_loaded_must_agree_exactly(verdict):
    record = verdict("portable", "conv", Fake(change=lambda x: np.nextafter(x, 9), modes=["loaded"]))
    assert (record.result, record.detail[:20]) == (Result.FAIL, "baked against loaded")
    record = verdict("portable", "conv", Fake(error=Refusal("no"), modes=["loaded"]))
    assert (record.result, record.detail) == (Result.FAIL, "only the loaded run was refused: no")


@pytest.mark.parametrize(
    ("model", "detail"), [("wrong_shape", "PyTorch cannot run"), ("untraceable", "torch.export failed")]
)
def test_what_was_not_lowered_is_not_run(verdict, model, detail):
    record = verdict("portable", model, executor=None)
    assert record.result is Result.NOT_LOWERED
    assert record.detail.startswith(detail)


def test_only_operators_that_executorch_lacks_too_may_be_missing(verdict):
    def lacking(name):
        return Fake(error=Refusal("no"), lacks=[name])

    assert verdict("portable", "median", lacking("aten::median.out")).result is Result.UNLISTED_OPERATOR
    assert verdict("portable", "conv", lacking("aten::convolution.out")).result is Result.FAIL
    assert verdict("portable", "conv", lacking("aten::median.out")).result is Result.FAIL
    assert verdict("portable", "median", REFUSES).result is Result.FAIL


@pytest.mark.parametrize(
    ("model", "proof"),
    [("circular", "for int8 is given float32"), ("hardswish", "aten::hardswish] rescales")],
)
def test_a_malformed_program_excuses_a_refusal_but_no_crash(verdict, model, proof):
    record = verdict("cortex_m", model, REFUSES)
    assert record.result is Result.LOWERED_WRONGLY
    assert proof in record.detail
    assert verdict("cortex_m", model, Fake(error=RunError("panicked"))).result is Result.FAIL


def test_a_wrong_program_excuses_only_its_own_result(verdict):
    record = verdict("cortex_m", "accumulate", Fake("lowered"))
    assert record.result is Result.LOWERED_WRONGLY
    assert "the lowered graph in Python disagrees" in record.detail
    assert verdict("cortex_m", "accumulate", Fake("lowered", np.negative)).result is Result.FAIL
    assert verdict("cortex_m", "accumulate", REFUSES).result is Result.FAIL


def test_a_sound_graph_that_python_cannot_run_excuses_nothing(verdict, exported):
    case = exported("cortex_m", "dilated_pool")
    assert "lowered" in case.unavailable
    assert verdict("cortex_m", "dilated_pool", Fake()).result is Result.PASS_UNDELEGATED
    assert verdict("cortex_m", "dilated_pool", Fake(change=steps(case, 1))).result is Result.FAIL
    assert verdict("cortex_m", "dilated_pool", REFUSES).result is Result.FAIL


def test_a_plan_beyond_32_bits_excuses_a_refusal(tmp_path):
    shapes = ({0: torch.export.Dim("length", max=1 << 16)},)
    outer = Function(lambda x: (x[:, None] * x).sum(1))
    export(Subtest(outer, (torch.ones(4),), False, shapes), FLOWS["portable"].load(), tmp_path)
    arguments = ("test", 0, Case(tmp_path), FLOWS["portable"])
    assert judge(*arguments, REFUSES, ["loaded"]).result is Result.TOO_LARGE
    assert judge(*arguments, Fake(change=np.negative), ["loaded"]).result is Result.FAIL


def script(folder, body):
    path = folder / "command"
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return Executor(path)


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ("echo 'error: no' >&2; exit 1", "refused: no"),
        ("echo panicked >&2; exit 101", "the baked run broke: exit status 101: panicked"),
        ("exit 0", "the baked run broke: there are 0 outputs, not 1"),
        ('touch "$6/output_0.npy"', "the baked run broke: an output cannot be read"),
    ],
)
def test_a_command_that_gives_no_outputs_fails(verdict, tmp_path, body, detail):
    record = verdict("portable", "conv", script(tmp_path, body))
    assert record.result is Result.FAIL
    assert record.detail.startswith(detail)


def test_changed_inputs_come_before_the_results(exported, tmp_path):
    case = exported("portable", "in_place")
    np.save(tmp_path / "other.npy", np.zeros(1))
    executor = script(tmp_path, f'cp "{tmp_path}/other.npy" "$6/output_0.npy"; cp "$4" "$6/output_1.npy"')
    assert np.array_equal(executor.run(case, "baked"), case.values("input"))


def test_a_wrong_result_from_a_sound_command_stream_is_a_failure(exported):
    case, flow = exported("arm_ethos_u55", "conv"), FLOWS["arm_ethos_u55"]
    wrong = Fake("lowered", lambda x: np.nextafter(x, 9, dtype=x.dtype))
    results = [judge("test", 0, case, flow, each, ["baked"]).result for each in (Fake("lowered"), wrong)]
    assert results == [Result.PASS, Result.FAIL]


@pytest.mark.parametrize(
    ("model", "result"), [("negative_root", Result.LOWERED_WRONGLY), ("conv", Result.FAIL)]
)
def test_only_a_result_that_tosa_leaves_undefined_may_be_anything(verdict, model, result):
    assert verdict("arm_vgf_fp", model, Fake(change=np.zeros_like)).result is result
    assert verdict("arm_vgf_fp", model, REFUSES).result is Result.FAIL


def listing(*operations):
    lines = []
    for index, (name, tensors) in enumerate(operations):
        lines += [f"{index} {name} , subOps:[]", *(f"  {tensor}, format: 1, Sram" for tensor in tensors)]
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize(("read", "is_wrong"), [([4, 3, 3, 2], False), ([4, 2, 2, 2], True)])
def test_a_convolution_that_takes_a_tensor_to_be_smaller_is_proof_against_vela(read, is_wrong):
    written = ("Transpose", ["IFM: x, [12, 2, 3]", "OFM: y, [12, 3, 2]"])
    text = listing(written, ("Conv2D", [f"IFM: y, {read}", "OFM: z, [1, 1, 1, 2]"]))
    assert bool(evidence.shrunken_input(text)) == is_wrong


@pytest.mark.parametrize(("operand", "is_wrong"), [([1, 4], False), ([3, 4], False), ([4, 3], True)])
def test_an_operand_that_does_not_broadcast_is_proof_against_vela(operand, is_wrong):
    text = listing(("Sub", ["IFM: x, [3, 4]", f"IFM2: y, {operand}", "OFM: z, [3, 4]"]))
    assert bool(evidence.misshapen_operand(text)) == is_wrong
