from dataclasses import replace
from unittest import mock

import pytest
import torch
from torch import nn

from examples import Net, classifier, conv, in_float, model_of, relu_into_cat
from rushlight import delegates
from rushlight.check import check
from rushlight.errors import ExportError
from rushlight.executor import Executor
from rushlight.export import export
from rushlight.lowering import lower
from rushlight.model import Model
from rushlight.targets import TARGETS

M55 = TARGETS["cortex-m55"]


class HiddenState(nn.Module):
    """Tracing cannot see state in a plain attribute, so only later calls go wrong."""

    calls = 0.0

    def forward(self, x):
        self.calls += 1
        return x * self.calls


class DataDependent(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


class Damaging(Executor):
    """Edits each file before it is run, as a faulty exporter would."""

    def __init__(self, executor, old, new):
        super().__init__(executor.command)
        object.__setattr__(self, "edit", (old, new))

    def call_each(self, pte, calls):
        return super().call_each(pte.replace(*self.edit), calls)

    def inspect(self, pte):
        return super().inspect(pte.replace(*self.edit))


def test_the_summary_gives_the_calibration_error_size_and_each_fallback(executor):
    module = nn.Sequential(conv(), nn.ELU(), conv(4), nn.Softmax(2))
    summary = "\n".join(export(model_of(module), M55, executor).summary)
    for expected in (
        "calibrated on 8 sample(s) from CalibrationInputs",
        "checked on the executor over 10 calls",
        "output 0 differs from PyTorch by ",
        "output 0 differs from the quantised graph by ",
        " bytes and RAM ",
        f"on int8 kernels: 2 operator(s), {36 * 9 * (3 * 4 + 4 * 4):,} operations",
        "%: it has no int8 kernel",
        "softmax in layer '3', about ",
        "%: int8 needs it over the last dimension",
    ):
        assert expected in summary


def test_the_summary_says_when_only_the_example_calibrates(executor):
    result = export(Model(nn.Linear(8, 4), (torch.randn(1, 8),)), M55, executor)
    assert result.summary[0].startswith("calibrated on the example input alone")


def test_exporting_leaves_the_callers_model_alone():
    model = model_of(classifier())
    lower({"forward": model}, M55)
    assert model.module.conv.weight.is_contiguous()


@pytest.mark.parametrize("target", ["portable", "cortex-m55"])
def test_a_model_that_is_right_only_on_its_first_call_is_refused(executor, target):
    with pytest.raises(ExportError, match=r"(?s)output 0 differs from PyTorch.*register_buffer"):
        export(model_of(HiddenState()), TARGETS[target], executor)


@pytest.mark.parametrize("target", ["portable", "cortex-m55"])
def test_it_is_the_file_that_is_checked(executor, target):
    model, target = model_of(classifier()), TARGETS[target]
    program = lower({"forward": model}, target)
    other_weights = lower({"forward": model_of(classifier())}, target).pte
    check(model, target, program, executor)
    with pytest.raises(ExportError, match=r"^output 0 differs from"):
        check(model, target, replace(program, pte=other_weights), executor)


@pytest.mark.parametrize("target", ["portable", "cortex-m55"])
def test_the_first_operator_that_goes_wrong_is_named(executor, target):
    def forward(net, x):
        return net.b(torch.sin(net.a(x))).relu()

    faulty = Damaging(executor, b"aten::sin", b"aten::cos")
    with pytest.raises(
        ExportError, match=r"first goes wrong at sin, by .*\n  at .*test_check.py:\d+: return"
    ):
        export(model_of(Net(forward, a=conv(), b=conv(4))), TARGETS[target], faulty)


def test_a_delegate_that_the_exporter_miscompiles_is_refused_with_the_operator(executor):
    unrepaired = mock.patch.object(delegates, "_separate_if_it_clamps")
    with unrepaired, pytest.raises(ExportError, match=r"(?s)the quantised PyTorch graph.*goes wrong at relu"):
        export(model_of(relu_into_cat()), TARGETS["ethos-u55-128"], executor)


def test_a_model_that_quantising_destroys_is_refused_at_the_layer_that_does_it(executor):
    layer = nn.Linear(2, 1, bias=False)
    layer.weight.data = torch.tensor([[0.0, 1.0]])
    samples = [(torch.randn(16, 2) * torch.tensor([1e4, 1.0]),) for _ in range(4)]
    model = Model(nn.Sequential(nn.ReLU(), layer, nn.Tanh()), samples[0], samples)
    with pytest.raises(ExportError, match=r"(?s)quantising has lost the model.*at linear in layer '1'"):
        export(model, M55, executor)


def test_a_result_that_no_longer_depends_on_the_input_is_refused(executor):
    def forward(net, x):
        return net.linear(x)[:, :1].exp()

    module = Net(forward, linear=nn.Linear(4, 2))
    module.linear.bias.data = torch.tensor([0.0, 2000.0])
    module.linear.weight.data.fill_(0.05)
    with pytest.raises(ExportError, match="output 0 no longer depends on the input"):
        export(model_of(module, (1, 4)), M55, executor)


@pytest.mark.parametrize("name", ["softmax", "1"])
def test_the_advice_to_keep_a_layer_in_float_works(executor, name):
    # Each of these probabilities is less than one int8 step.
    model = model_of(nn.Sequential(nn.Linear(4, 2000), nn.Softmax(-1)), (1, 4))
    with pytest.raises(ExportError, match=r"(?s)at softmax in layer '1'.*--keep-float"):
        export(model, M55, executor)
    assert in_float(export(replace(model, keep_float=[name]), M55, executor)) == ["aten._softmax"]


def test_keeping_what_the_model_lacks_is_refused(executor):
    with pytest.raises(ExportError, match=r"names 'head', which is no layer .* it has conv, linear, conv2d"):
        export(replace(model_of(classifier()), keep_float=["head"]), M55, executor)


def test_ordinary_loss_is_reported_and_not_refused(executor):
    layer = nn.Linear(2, 1, bias=False)
    layer.weight.data = torch.tensor([[0.0, 1.0]])
    samples = [(torch.randn(16, 2) * torch.tensor([30.0, 1.0]),) for _ in range(4)]
    [loss] = export(Model(layer, samples[0], samples), M55, executor).fidelity.from_original
    assert 0.1 < loss.relative < 0.5


def test_a_class_index_is_judged_by_how_often_it_is_right(executor):
    module = Net(lambda net, x: net.linear(x).argmax(-1), linear=nn.Linear(8, 100))
    result = export(model_of(module, (16, 8)), M55, executor)
    assert any(line.endswith("% of its elements") for line in result.summary)
    assert result.fidelity.from_original[0].relative < 0.15


@pytest.mark.parametrize("target", ["portable", "ethos-u55-128"])
def test_an_operator_that_the_executor_lacks_is_named(executor, target):
    model = replace(model_of(Net(lambda net, x: net.conv(x).sin(), conv=conv())), keep_float=["sin"])
    with pytest.raises(ExportError, match=r"(?s)Rushlight cannot run the exported model.*aten::nis"):
        export(model, TARGETS[target], Damaging(executor, b"aten::sin", b"aten::nis"))


def test_a_model_that_cannot_be_traced_gets_a_short_message_with_its_line(executor):
    with pytest.raises(
        ExportError, match=r"(?s)cannot convert the model.*x.sum\(\) > 0.*torch.cond"
    ) as refusal:
        export(model_of(DataDependent()), M55, executor)
    assert len(str(refusal.value).splitlines()) == 3


def test_an_operator_that_the_exporter_fails_on_is_named(executor):
    target = "executorch.backends.cortex_m.passes.aten_to_cortex_m_pass._compute_kernel_sum"
    with (
        mock.patch(target, side_effect=KeyError("sum")),
        pytest.raises(ExportError, match=r"(?s)KeyError.*it fails at linear in layer 'linear'.*--keep-float"),
    ):
        export(model_of(classifier()), M55, executor)
