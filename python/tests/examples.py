"""Small models for the exporter's tests."""

import torch
from torch import nn

from rushlight.difference import differences
from rushlight.model import Model, call_each
from rushlight.placement import Place, name

IMAGE = (1, 3, 6, 6)


class Net(nn.Module):
    """Calls `forward(self, x)`. Tensors among the parts are buffers, and the rest are layers."""

    def __init__(self, forward, **parts):
        super().__init__()
        self.function = forward
        for key, part in parts.items():
            if isinstance(part, torch.Tensor):
                self.register_buffer(key, part)
            else:
                self.add_module(key, part)

    def forward(self, x):
        return self.function(self, x)


def conv(inputs=3, outputs=4, **options):
    return nn.Conv2d(inputs, outputs, 3, **{"padding": 1} | options)


def batch_norm(channels, kind=nn.BatchNorm2d):
    layer = kind(channels)
    for values in (layer.running_mean, layer.running_var, layer.weight.data, layer.bias.data):
        values.uniform_(0.5, 1.5)
    return layer


def classifier():
    return Net(
        lambda net, x: net.linear(net.conv(x).relu().view(1, -1)), conv=conv(), linear=nn.Linear(144, 5)
    )


def relu_into_cat():
    return Net(lambda net, x: torch.cat([net.conv(x).relu(), x], 1), conv=conv())


def model_of(module, shape=IMAGE):
    """The samples' means are alternately below and above zero."""
    samples = [(torch.randn(shape) + (index % 2 - 0.5),) for index in range(8)]
    return Model(module.eval(), samples[0], samples)


def assert_agrees_over_three_calls(model, result, executor):
    """Compares the file with the original module, apart from the export's own check."""
    calls = model.calibration[:3]
    for actual, expected in zip(
        executor.call_each(result.pte, calls), call_each(model.module, calls), strict=True
    ):
        assert all(each.relative < 0.04 for each in differences([actual], [expected]))


def places_of(result, operator):
    """Where the operators run whose names contain this."""
    return [each.place for each in result.placed if operator in name(each.node)]


def in_float(result):
    return [name(each.node) for each in result.placed if each.place is Place.FLOAT]
