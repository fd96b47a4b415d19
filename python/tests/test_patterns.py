"""Patterns that the official Cortex-M flow gets wrong, or leaves in float."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from examples import (
    IMAGE,
    Net,
    assert_agrees_over_three_calls,
    batch_norm,
    conv,
    in_float,
    model_of,
    places_of,
    relu_into_cat,
)
from rushlight.export import export
from rushlight.model import call_each
from rushlight.placement import Place
from rushlight.targets import TARGETS


@pytest.fixture
def exported(executor):
    """Exports a module, and holds it to PyTorch with this many convolutions, all in int8."""

    def run(module, shape=IMAGE, *, convolutions, target="cortex-m55"):
        model = model_of(module, shape)
        result = export(model, TARGETS[target], executor)
        assert_agrees_over_three_calls(model, result, executor)
        assert places_of(result, "conv") == [Place.INT8] * convolutions
        return result

    return run


@pytest.mark.parametrize("target", ["cortex-m55", "cortex-m4"])
def test_conv_relu_cat(exported, target):
    result = exported(relu_into_cat(), convolutions=1, target=target)
    assert not in_float(result) and not places_of(result, "clamp")


def test_cond_with_convolutions_before_in_and_after_its_branches(exported):
    def forward(net, x):
        return net.last(
            torch.cond(x.mean() > 0, lambda y: net.a(y).relu(), lambda y: net.b(y), (net.first(x),))
        )

    layers = {
        "first": conv(),
        "a": conv(4, 5),
        "b": nn.Sequential(conv(4, 5), batch_norm(5)),
        "last": conv(5, 2),
    }
    result = exported(Net(forward, **layers), convolutions=4)
    # A real branch, which runs only one side, rather than a selection between both.
    assert result.program.methods["forward"].lowered.graph.find_nodes(
        op="call_function", target=torch.ops.higher_order.cond
    )


def test_cond_within_cond_and_a_branch_that_calibration_never_takes(executor):
    def forward(net, x):
        def inner(y):
            return torch.cond(y.mean() > 0, lambda z: z + z, lambda z: z * z, (y,))

        return torch.cond(x[0, 0, 0, 0] > 2.4, lambda y: net.conv(y), inner, (x.clamp(-2.5, 2.5),))

    model = model_of(Net(forward, conv=conv(3, 3)))
    for (sample,) in model.calibration:
        sample[0, 0, 0, 0] = 0
    result = export(model, TARGETS["cortex-m55"], executor)
    assert_agrees_over_three_calls(model, result, executor)

    rare = model.example[0].clone()
    rare[0, 0, 0, 0] = 2.5
    [(actual,)], [(expected,)] = executor.call_each(result.pte, [(rare,)]), call_each(model.module, [(rare,)])
    torch.testing.assert_close(actual, expected, atol=0.15, rtol=0)


def test_a_buffer_that_accumulates_from_its_initial_value(exported):
    def forward(net, x):
        net.total.add_(x)
        return net.conv(net.total)

    exported(Net(forward, conv=conv(), total=torch.randn(IMAGE)), convolutions=1)


def test_a_buffer_that_holds_the_end_of_a_stream(exported):
    def forward(net, x):
        window = torch.cat([net.history, x], 2)
        net.history.copy_(window[:, :, -2:])
        return net.conv(window)

    exported(Net(forward, conv=nn.Conv1d(3, 4, 3), history=torch.randn(1, 3, 2)), (1, 3, 4), convolutions=1)


def test_a_buffer_that_is_assigned_and_returned(exported):
    def forward(net, x):
        net.hidden = torch.tanh(net.a(x) + net.b(net.hidden))
        return net.hidden

    module = Net(forward, a=nn.Linear(4, 6), b=nn.Linear(6, 6), hidden=torch.ones(1, 6))
    assert places_of(exported(module, (1, 4), convolutions=0), "linear") == [Place.INT8] * 2


def test_state_neither_stalls_nor_stops_at_the_end_of_its_calibrated_range(executor):
    def forward(net, x):
        net.count.add_(1e-3)
        return net.linear(x), net.count

    model = model_of(Net(forward, linear=nn.Linear(4, 4), count=torch.ones(1)), (1, 4))
    results = executor.call_each(export(model, TARGETS["cortex-m55"], executor).pte, [model.example] * 100)
    assert float(results[-1][1]) == pytest.approx(1.1, abs=1e-4)


def test_conv1d_with_the_layers_that_go_with_it(exported):
    module = nn.Sequential(
        nn.Conv1d(3, 8, 3, padding="same"),
        batch_norm(8, nn.BatchNorm1d),
        nn.ReLU(inplace=True),
        nn.MaxPool1d(2),
        nn.Conv1d(8, 8, 4, padding="same", groups=8),
        nn.Dropout(),
        nn.ReLU6(),
        nn.ConvTranspose1d(8, 4, 2, 2),
        nn.AdaptiveAvgPool1d(1),
        nn.Flatten(),
    )
    result = exported(module, (1, 3, 16), convolutions=3)
    assert not in_float(result)
    assert len(places_of(result, "clone") + places_of(result, "transpose.")) <= 2, "the layout changes inside"


def test_causal_conv1d_with_a_residual_on_a_batch(exported):
    def forward(net, x):
        y = net.a(x).relu()
        return (net.b(functional.pad(y, (4, 0))) + y).mean(-1)

    module = Net(forward, a=nn.Conv1d(3, 4, 1), b=nn.Conv1d(4, 4, 3, dilation=2))
    assert not in_float(exported(module, (2, 3, 9), convolutions=2))


@pytest.mark.parametrize(
    ("shape", "image"),
    [
        (IMAGE, lambda x: x),
        ((1, 108), lambda x: x.view(IMAGE)),
        ((1, 6, 6, 3), lambda x: x.permute(0, 3, 1, 2)),
        ((3, 6, 6), lambda x: x),
    ],
    ids=["contiguous", "reshaped", "permuted", "unbatched"],
)
def test_a_convolution_that_is_not_channels_last(exported, shape, image):
    module = Net(lambda net, x: net.b(net.a(image(x)).contiguous()), a=conv(), b=conv(4, 2, padding="same"))
    assert not in_float(exported(module, shape, convolutions=2))


def _batch_norm_beside_a_shortcut(net, x):
    y = net.conv(x)
    return net.norm(y) + y


def _in_an_autocast_block(net, x):
    with torch.autocast("cpu", enabled=False):
        return net.conv(x).relu()


OTHERS = {
    "shortcut around a batch norm": (_batch_norm_beside_a_shortcut, 2),
    "comparison with a number": (lambda net, x: torch.where((y := net.conv(x)) > 0.2, y, 0.2), 1),
    "hardsigmoid into cat": (lambda net, x: torch.cat([functional.hardsigmoid(net.conv(x)), x], 1), 1),
    "add and relu6 into cat": (lambda net, x: torch.cat([functional.relu6(net.conv(x) + x), x], 1), 1),
    "softmax into cat": (lambda net, x: torch.cat([net.conv(x).softmax(1), x], 1), 1),
    "image flattened to tokens": (lambda net, x: net.conv(x).flatten(2).transpose(1, 2).tanh(), 1),
    "an autocast block": (_in_an_autocast_block, 1),
    "computed weights": (lambda net, x: functional.conv2d(x, net.conv.weight.tanh()), 1),
    "a changed input": (lambda net, x: net.conv(x.mul_(2)), 1),
}


@pytest.mark.parametrize("name", OTHERS)
def test_other_patterns(exported, name):
    forward, convolutions = OTHERS[name]
    exported(Net(forward, conv=conv(3, 3), norm=batch_norm(3)), convolutions=convolutions)


def test_attention_has_its_products_in_int8(exported):
    result = exported(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), (1, 4, 8), convolutions=0)
    assert places_of(result, "linear") + places_of(result, "matmul") == [Place.INT8] * 6
