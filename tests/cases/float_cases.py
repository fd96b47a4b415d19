"""Cases for the float operators."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from unittest import mock

import torch
from executorch.exir import EdgeCompileConfig, to_edge_transform_and_lower
from torch import Tensor, nn

from case import Case, Graph, Signature, case

portable = partial(case, ["portable"])
channels_last = partial(portable, channels_last=True)


def without_dim_order_operators() -> AbstractContextManager[object]:
    """With this option a copy is `aten::clone` rather than `_clone_dim_order`."""
    export = partial(to_edge_transform_and_lower, compile_config=EdgeCompileConfig(_skip_dim_order=True))
    return mock.patch("rushlight.lowering.to_edge_transform_and_lower", export)


def arithmetic(a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
    return a + b, a - b, a * b, a / b


def reuse_output(layer: nn.Module, x: Tensor) -> tuple[Tensor, Tensor]:
    hidden = layer(x)
    return hidden, hidden.relu() * hidden


CONVOLUTIONS = {
    "conv_1d": portable(nn.Conv1d(4, 6, 3, 2, 2, dilation=2, groups=2), (2, 4, 11)),
    "conv_2d": portable(nn.Conv2d(3, 5, (3, 2), (2, 1), (1, 0)), (2, 3, 6, 5)),
    "conv_channels_last": channels_last(nn.Conv2d(5, 7, 3, padding=1), (1, 5, 4, 5)),
    "conv_one_channel": portable(nn.Conv2d(1, 3, 3, bias=False), (1, 1, 7, 6)),
    "conv_one_channel_last": channels_last(nn.Conv2d(1, 3, 3, 2, 1), (1, 1, 7, 6)),
    "conv_to_one_channel_last": channels_last(nn.Conv2d(3, 1, 3), (2, 3, 5, 6)),
    "conv_groups": portable(nn.Conv2d(6, 4, 3, padding=(2, 1), dilation=(2, 1), groups=2), (1, 6, 5, 4)),
    "conv_depthwise_channels_last": channels_last(nn.Conv2d(3, 6, 3, 1, 1, groups=3), (1, 3, 4, 5)),
    "conv_transposed": portable(nn.ConvTranspose2d(4, 6, 3, 2, 1, (1, 0), groups=2), (1, 4, 3, 3)),
    "conv_transposed_1d": portable(nn.ConvTranspose1d(3, 2, 4, 3, dilation=2), (2, 3, 5)),
    "conv_transposed_channels_last": channels_last(nn.ConvTranspose2d(3, 2, (2, 3), 2), (1, 3, 3, 4)),
}

POOLS = {
    "avg_pool": portable(nn.AvgPool2d((3, 2), (2, 1), 1), (2, 3, 5, 4)),
    "avg_pool_ceil": portable(nn.AvgPool2d(3, 2, 1, ceil_mode=True), (1, 3, 6, 8)),
    "avg_pool_divisor": portable(nn.AvgPool2d(2, divisor_override=3), (3, 4, 6)),
    "avg_pool_channels_last": channels_last(nn.AvgPool2d(3, 2, 1, count_include_pad=False), (1, 5, 5, 4)),
    "max_pool": portable(nn.MaxPool2d((3, 2), 2, 1, ceil_mode=True), (2, 3, 6, 5)),
    "max_pool_channels_last": channels_last(nn.MaxPool2d(2, 1, dilation=2), (1, 5, 5, 4)),
    "mean": portable(lambda x: (x.mean((0, 2)), x.mean(-1, keepdim=True)), (3, 4, 5)),
    "mean_channels_last": channels_last(lambda x: x.mean((2, 3), keepdim=True), (2, 5, 3, 4)),
}

MATRICES = {
    "addmm": portable(lambda c, a, b: torch.addmm(c, a, b, beta=0.5, alpha=-2), (3, 1), (3, 7), (7, 5)),
    "mm": portable(torch.mm, (3, 19), (19, 5)),
    "bmm": portable(torch.bmm, (2, 3, 7), (2, 7, 5)),
    # The int16 flow has no int8 operators, so it keeps a layer whole, as `aten::linear`.
    "linear": case(["portable", "cortex-m-int16"], nn.Linear(19, 5), (2, 3, 19)),
    "linear_no_bias": case(["portable", "cortex-m-int16"], nn.Linear(7, 9, bias=False), (1, 7)),
    "softmax": portable(lambda x: tuple(x.softmax(dim) for dim in (0, 1, -1)), (3, 4, 5)),
    "softmax_channels_last": channels_last(lambda x: (x.softmax(1), x.softmax(2)), (1, 5, 3, 4)),
}

ELEMENTWISE = {
    "batch_norm": portable(nn.BatchNorm2d(5), (2, 5, 3, 2)),
    "batch_norm_1d": portable(nn.BatchNorm1d(7, affine=False), (3, 7)),
    "batch_norm_channels_last": channels_last(nn.BatchNorm2d(5), (2, 5, 3, 2)),
    "activations": portable(lambda x: (x.relu(), x.sigmoid(), x.tanh()), (3, 13)),
    "clamp": portable(lambda x: (x.clamp(min=-0.5), x.clamp(max=1), nn.functional.hardswish(x * 2)), (3, 13)),
    "hardtanh": portable(nn.Hardtanh(-0.5, 0.75), (3, 13)),
    "arithmetic": portable(arithmetic, (3, 13), (3, 13), positive=True),
    "arithmetic_broadcast": portable(arithmetic, (2, 1, 5), (3, 1), positive=True),
    "arithmetic_channels_last": channels_last(arithmetic, (1, 3, 4, 2), (1, 3, 1, 1), positive=True),
    "arithmetic_scalar": portable(lambda x: ((x + 1.5) * 0.25 - 2.0) / 3.0, (3, 5)),
    "arithmetic_alpha": portable(lambda a, b: (a.add(b, alpha=2.5), a.sub(b, alpha=3)), (3, 5), (5,)),
}

MOVES = {
    "permute": portable(lambda x: (x.permute(2, 0, 3, 1), x.transpose(0, -1)), (2, 3, 4, 5)),
    "cat": portable(lambda a, b: (torch.cat([a, b, a], 1), torch.cat([b, b], -1)), (2, 3, 4), (2, 1, 4)),
    "cat_channels_last": channels_last(lambda a, b: torch.cat([a, b], 1), (1, 3, 2, 4), (1, 2, 2, 4)),
    "view": portable(lambda x: (x.view(6, 4), x.relu().view(4, 6).softmax(1)), (2, 3, 4)),
    "clone": replace(portable(torch.clone, (3, 5)), exporter_patch=without_dim_order_operators),
    "to_channels_last": portable(lambda x: x.to(memory_format=torch.channels_last), (2, 3, 4, 5)),
    "to_contiguous": channels_last(lambda x: x.contiguous(), (2, 3, 4, 5)),
}

GRAPHS = {
    "output_read_later": portable(Graph(reuse_output, nn.Linear(7, 5)), (2, 7)),
    "methods": Case(
        {
            "forward": Signature(nn.Linear(6, 3), [(2, 6)]),
            "scale": Signature(Graph(torch.mul), [(2, 5), (5,)]),
        },
        ["portable"],
    ),
}

FLOAT_CASES = {
    f"float_{name}": each
    for name, each in (CONVOLUTIONS | POOLS | MATRICES | ELEMENTWISE | MOVES | GRAPHS).items()
}
