"""Cases for the `cortex_m` operators. Average pooling and softmax come last in their graphs, so that
the step by which they may differ is not amplified."""

from contextlib import AbstractContextManager
from dataclasses import replace
from unittest import mock

import torch
from executorch.backends.cortex_m.quantizer.pattern_checkers import CortexMConvTranspose2DCheck
from torch import Tensor, nn
from torch.nn import functional

from case import Case, Graph, Signature, case

M55 = ["cortex-m"]
NHWC = ["cortex-m-nhwc"]
LAYOUTS = M55 + NHWC
CORES = [*M55, "cortex-m4"]
ALL = CORES + NHWC + ["cortex-m4-nhwc"]


def padded(sides: tuple[int, int, int, int], layer: nn.Conv2d) -> nn.Module:
    """The exporter folds "same" padding between two convolutions into the second, as four values."""
    return nn.Sequential(nn.Conv2d(2, layer.in_channels, 1), nn.ZeroPad2d(sides), layer)


def allow_output_padding() -> AbstractContextManager[object]:
    """The operator takes output padding, but the quantiser leaves a layer that has any in float."""
    return mock.patch.object(CortexMConvTranspose2DCheck, "check_pattern", return_value=True)


def reuse_output(first: nn.Module, second: nn.Module, x: Tensor) -> tuple[Tensor, Tensor]:
    hidden = first(x)
    return hidden, second(hidden) + hidden


def inverted_residual(channels: int, hidden: int) -> nn.Module:
    body = nn.Sequential(
        nn.Conv2d(channels, hidden, 1),
        nn.ReLU6(),
        nn.Conv2d(hidden, hidden, 3, padding=1, groups=hidden),
        nn.ReLU6(),
        nn.Conv2d(hidden, channels, 1),
    )
    return Graph(lambda layers, x: x + layers(x), body)


CONVOLUTIONS = {
    "conv_3x3": case(ALL, nn.Sequential(nn.Conv2d(3, 5, 3, padding=1), nn.ReLU()), (1, 3, 6, 7)),
    "conv_1x1": case(LAYOUTS, nn.Conv2d(19, 13, 1), (1, 19, 3, 5)),
    "conv_1x1_stride": case(M55, nn.Conv2d(16, 8, 1, stride=2, bias=False), (1, 16, 5, 4)),
    "conv_1xn": case(LAYOUTS, nn.Conv2d(4, 7, (1, 5), (1, 2), (0, 2)), (1, 4, 1, 21)),
    "conv_wide": case(M55, nn.Sequential(nn.Conv2d(17, 18, 3, padding=1), nn.ReLU6()), (1, 17, 4, 3)),
    "conv_one_channel": case(ALL, nn.Conv2d(1, 9, (4, 3), 2, (2, 1)), (1, 1, 9, 8)),
    "conv_batch_stride": case(LAYOUTS, nn.Conv2d(3, 6, (3, 2), (2, 3), (1, 0)), (2, 3, 7, 8)),
    "conv_dilation": case(LAYOUTS, nn.Conv2d(5, 3, 3, padding=(2, 1), dilation=(2, 3)), (1, 5, 6, 8)),
    "conv_groups": case(LAYOUTS, nn.Conv2d(6, 9, 3, padding=1, groups=3), (1, 6, 5, 4)),
    "conv_padding_4": case(LAYOUTS, padded((1, 2, 0, 1), nn.Conv2d(3, 5, (3, 5), 2)), (1, 2, 6, 8)),
    "conv_after_pad": case(LAYOUTS, padded((2, 0, 1, 3), nn.Conv2d(3, 5, 3)), (2, 2, 4, 5)),
    "conv_kernel_over_input": case(M55, nn.Conv2d(3, 4, 5, padding=3), (1, 3, 2, 3)),
    "conv_1d": case(NHWC, nn.Sequential(nn.Conv1d(5, 7, 3, 2, 1), nn.ReLU()), (1, 5, 15)),
    "depthwise_3x3": case(ALL, nn.Sequential(nn.Conv2d(7, 7, 3, 1, 1, groups=7), nn.ReLU6()), (1, 7, 5, 4)),
    "depthwise_wide_stride": case(M55, nn.Conv2d(19, 19, 3, 2, 1, groups=19, bias=False), (1, 19, 5, 4)),
    "depthwise_5x5": case(M55, nn.Conv2d(5, 5, 5, padding=2, groups=5), (1, 5, 6, 5)),
    "depthwise_multiplier": case(LAYOUTS, nn.Conv2d(3, 9, (2, 3), (1, 2), groups=3), (1, 3, 6, 7)),
    "depthwise_dilation": case(LAYOUTS, nn.Conv2d(5, 5, 3, 1, 2, dilation=2, groups=5), (1, 5, 5, 6)),
    "depthwise_after_pad": case(M55, padded((3, 0, 0, 0), nn.Conv2d(5, 5, (1, 4), groups=5)), (1, 2, 3, 7)),
    "depthwise_wide_multiplier": case(M55, nn.Conv2d(20, 160, 5, padding=1, groups=20), (1, 20, 4, 4)),
    "depthwise_padding_4": case(LAYOUTS, padded((0, 1, 0, 1), nn.Conv2d(6, 6, 3, 2, groups=6)), (1, 2, 6, 6)),
    "depthwise_batch": case(M55, nn.Conv2d(5, 5, 3, groups=5), (2, 5, 5, 4)),
    "transpose_conv": case(ALL, nn.Sequential(nn.ConvTranspose2d(5, 3, 3, 2, 1), nn.ReLU()), (1, 5, 4, 3)),
    "transpose_conv_batch": case(M55, nn.ConvTranspose2d(3, 2, (2, 3), (3, 1), bias=False), (2, 3, 3, 4)),
    "transpose_conv_output_padding": replace(
        case(LAYOUTS, nn.ConvTranspose2d(3, 5, 3, 2, 1, output_padding=(1, 0)), (1, 3, 3, 4)),
        exporter_patch=allow_output_padding,
    ),
}

POOLS = {
    "avg_pool": case(ALL, nn.AvgPool2d((3, 2), (2, 1)), (2, 5, 5, 4)),
    "avg_pool_global": case(M55, nn.AdaptiveAvgPool2d(1), (1, 19, 5, 3)),
    "avg_pool_padded": case(LAYOUTS, nn.AvgPool2d(3, 2, 1, count_include_pad=False), (1, 3, 7, 6)),
    "avg_pool_counted_padding": case(LAYOUTS, nn.AvgPool2d(3, 2, 1), (1, 3, 7, 6)),
    "avg_pool_ceil": case(LAYOUTS, nn.AvgPool2d(3, 2, ceil_mode=True), (1, 3, 8, 6)),
    "max_pool": case(ALL, nn.MaxPool2d(2), (2, 5, 5, 4)),
    "max_pool_padded": case(LAYOUTS, nn.MaxPool2d((3, 2), (2, 1), 1), (1, 17, 4, 3)),
    "max_pool_relu": case(M55, nn.Sequential(nn.MaxPool2d(2, 1), nn.ReLU()), (1, 3, 5, 5)),
}

MATRICES = {
    "linear": case(CORES, nn.Sequential(nn.Linear(37, 11), nn.ReLU()), (1, 37)),
    "linear_batch": case(CORES, nn.Linear(19, 5), (2, 3, 19)),
    "linear_no_bias": case(CORES, nn.Linear(64, 3, bias=False), (3, 64)),
    "batch_matmul": case(CORES, torch.bmm, (2, 3, 19), (2, 19, 5)),
    "softmax": case(CORES, nn.Softmax(-1), (3, 21)),
    "softmax_rank_4": case(LAYOUTS, nn.Softmax(-1), (1, 3, 2, 7)),
}

ELEMENTWISE = {
    "add": case(ALL, torch.add, (1, 3, 5, 7), (1, 3, 5, 7)),
    "add_relu": case(M55, lambda a, b: torch.relu(a + b), (3, 23), (3, 23)),
    "add_channel": case(M55, torch.add, (1, 5, 3, 4), (1, 5, 1, 1)),
    "add_channel_first": case(M55, torch.add, (1, 19, 1, 1), (1, 19, 3, 2)),
    "sub": case(M55, torch.sub, (2, 35), (2, 35)),
    "mul": case(CORES, torch.mul, (2, 35), (2, 35)),
    "mul_channel": case(M55, torch.mul, (2, 5, 3, 4), (1, 5, 1, 1)),
    "mul_channel_first": case(M55, torch.mul, (1, 19, 1, 1), (1, 19, 3, 2)),
    "div": case([*CORES, "cortex-m-int16"], torch.div, (3, 23), (3, 23), positive=True),
    "minimum": case(CORES, torch.minimum, (2, 35), (2, 35)),
    "minimum_broadcast": case(LAYOUTS, torch.minimum, (2, 3, 4, 5), (1, 3, 1, 5)),
    "maximum": case(CORES, torch.maximum, (2, 35), (2, 35)),
    "maximum_broadcast": case(M55, torch.maximum, (3, 1, 7), (5, 1)),
    "activations": case(CORES, lambda x: (x.sigmoid(), x.tanh(), functional.silu(x)), (2, 35)),
    "hardswish_offset": case(
        M55, nn.Sequential(nn.Conv2d(3, 5, 1), nn.BatchNorm2d(5), nn.Hardswish()), (1, 3, 4, 5)
    ),
    "hardswish": case(M55, nn.Sequential(nn.Conv2d(3, 5, 1), nn.Hardswish()), (1, 3, 4, 5)),
}

MOVES = {
    "pad": case(ALL, lambda x: functional.pad(x, (1, 2, 0, 1, 2, 0), value=0.5), (1, 3, 4, 5)),
    "pad_rank_2": case(M55, lambda x: functional.pad(x, (3, 0, 1, 2)), (4, 9)),
    "transpose": case(CORES, lambda x: x.permute(2, 0, 1).contiguous(), (3, 5, 7)),
    "transpose_rank_4": case(LAYOUTS, lambda x: x.permute(0, 3, 1, 2), (2, 3, 4, 5)),
    "cat_channels": case(LAYOUTS, lambda a, b: torch.cat([a, b], 1), (1, 3, 4, 3), (1, 5, 4, 3)),
}

GRAPHS = {
    "flatten_linear": case(
        LAYOUTS, nn.Sequential(nn.Conv2d(2, 3, 3), nn.ReLU(), nn.Flatten(), nn.Linear(36, 5)), (1, 2, 6, 5)
    ),
    "inverted_residual": case(LAYOUTS, inverted_residual(6, 20), (1, 6, 5, 4)),
    "output_read_later": case(
        LAYOUTS, Graph(reuse_output, nn.Conv2d(3, 4, 1), nn.Conv2d(4, 4, 3, padding=1)), (1, 3, 4, 5)
    ),
    "several_inputs_and_outputs": case(
        M55,
        Graph(lambda layer, a, b, c: (a * b, layer(c), a + b), nn.Linear(9, 4)),
        (2, 11),
        (2, 11),
        (3, 9),
    ),
    "methods": Case(
        {
            "forward": Signature(nn.Conv2d(3, 4, 3), [(1, 3, 5, 5)]),
            "encode": Signature(nn.Linear(12, 5), [(2, 12)]),
            "mix": Signature(Graph(torch.add), [(3, 7), (3, 7)]),
        },
        M55,
    ),
}

QUANTISED_CASES = CONVOLUTIONS | POOLS | MATRICES | ELEMENTWISE | MOVES | GRAPHS
