import pytest
import torch
from executorch.backends.cortex_m.target_config import CortexM, CortexMTargetConfig
from torch import nn

from rushlight.check import check
from rushlight.errors import ExportError
from rushlight.export import export
from rushlight.lowering import lower
from rushlight.model import Model
from rushlight.targets import TARGETS

M55 = TARGETS["cortex-m55"]
IMAGE = (1, 3, 6, 6)


class Layers(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 3, padding=1)
        self.linear = nn.Linear(4 * 6 * 6, 5)
        self.register_buffer("total", torch.zeros(IMAGE))


class Classifier(Layers):
    def forward(self, x):
        return self.linear(self.conv(x).relu().view(1, -1))


class ReluIntoCat(Layers):
    def forward(self, x):
        return torch.cat([self.conv(x).relu(), x], 1)


class Branch(nn.Module):
    def forward(self, x):
        return torch.cond(x.sum() > 0, lambda x: x + x, lambda x: x * x, (x,))


class SlowState(Layers):
    def forward(self, x):
        self.total.add_(x * 1e-4)
        return self.conv(x + self.total)


class HiddenState(Layers):
    """Tracing cannot see state in a plain attribute, so only later calls go wrong."""

    calls = 0.0

    def forward(self, x):
        self.calls += 1
        return self.conv(x) * self.calls


class Exotic(nn.Module):
    def forward(self, x):
        return x.cumsum(1)


class DataDependent(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


def model_of(module, shape=IMAGE):
    samples = [(torch.randn(shape),) for _ in range(6)]
    return Model(module.eval(), samples[0], samples)


def test_the_targets_are_the_exporters_cores():
    cores = {CortexMTargetConfig(core).target_string for core in CortexM}
    assert set(TARGETS) == cores | {"portable"}


@pytest.mark.parametrize("target", [name for name in TARGETS if name != "portable"])
def test_a_contiguous_model_with_a_view_is_all_int8_on_every_core(executor, target):
    summary = "\n".join(export(model_of(Classifier()), TARGETS[target], executor).summary)
    assert "calibrated on 6 sample" in summary
    assert "differs from the quantised graph" in summary
    assert "not on int8" not in summary


def test_exporting_leaves_the_callers_model_alone():
    model = model_of(Classifier())
    lower({"forward": model}, M55)
    assert model.module.conv.weight.is_contiguous()


def test_operators_left_in_float_are_named(executor):
    result = export(model_of(nn.Conv1d(3, 4, 3), (1, 3, 9)), M55, executor)
    assert "not on int8 kernels: aten::convolution.out" in result.summary


@pytest.mark.parametrize("module", [ReluIntoCat, Branch])
def test_a_miscompiled_model_is_refused(executor, module):
    with pytest.raises(ExportError, match="the Cortex-M exporter miscompiled the model: output 0 differs"):
        export(model_of(module()), M55, executor)


def test_the_advice_to_export_in_float_works(executor):
    assert export(model_of(ReluIntoCat()), TARGETS["portable"], executor).pte[4:8] == b"ET12"


def test_a_buffer_that_would_be_frozen_is_refused_however_slowly_it_changes(executor):
    with pytest.raises(ExportError, match="changes its buffer 'total'"):
        export(model_of(SlowState()), M55, executor)


@pytest.mark.parametrize("target", ["portable", "cortex-m55"])
def test_a_model_that_is_right_only_on_its_first_call_is_refused(executor, target):
    with pytest.raises(ExportError, match="output 0 differs from PyTorch"):
        export(model_of(HiddenState()), TARGETS[target], executor)


@pytest.mark.parametrize("target", ["portable", "cortex-m55"])
def test_it_is_the_file_that_is_checked(executor, target):
    model, target = model_of(Classifier()), TARGETS[target]
    program = lower({"forward": model}, target)
    other_weights = lower({"forward": model_of(Classifier())}, target).pte
    check(model, target, program.pte, program.methods["forward"], executor)
    with pytest.raises(ExportError, match=r"^output 0 differs from"):
        check(model, target, other_weights, program.methods["forward"], executor)


def test_a_model_that_quantising_destroys_is_refused(executor):
    layer = nn.Linear(2, 1, bias=False)
    layer.weight.data = torch.tensor([[0.0, 1.0]])
    samples = [(torch.randn(16, 2) * torch.tensor([1e4, 1.0]),) for _ in range(4)]
    with pytest.raises(ExportError, match="quantising has lost the model"):
        export(Model(layer, samples[0], samples), M55, executor)


def test_an_operator_that_the_executor_lacks_is_named(executor):
    with pytest.raises(ExportError, match=r"(?s)Rushlight cannot run the exported model.*aten::cumsum"):
        export(model_of(Exotic()), TARGETS["portable"], executor)


def test_a_model_that_cannot_be_traced_gets_a_short_message_with_its_line(executor):
    with pytest.raises(ExportError, match=r"(?s)cannot convert the model.*x.sum\(\) > 0") as refusal:
        export(model_of(DataDependent()), M55, executor)
    assert len(str(refusal.value).splitlines()) == 2
