"""Channels-last programs that other runtimes have got silently wrong."""

import executorch.kernels.quantized  # noqa: F401  The exporter finds the out variants there.
import torch
from torch import nn

from .program import Model, Program, program, three_calls


def channels_last(calls):
    return [tuple(each.to(memory_format=torch.channels_last) for each in inputs) for inputs in calls]


def dequantised(axis):
    def forward(self, x):
        dequantise = torch.ops.quantized_decomposed.dequantize_per_channel
        return dequantise(x, self.scales, self.zero_points, axis, -128, 127, torch.int8)

    shape = (2, 3, 4, 5)
    scales, zero_points = torch.rand(shape[axis], dtype=torch.float64), torch.randint(-20, 20, (shape[axis],))
    calls = channels_last([(torch.randint(-128, 128, shape, dtype=torch.int8),) for _ in range(3)])
    module = Model(forward, scales=scales, zero_points=zero_points)
    return Program(module, calls, "quantized_decomposed::dequantize_per_channel")


@program
def dequantise_channels_last_by_channel():
    return dequantised(axis=1)


@program
def dequantise_channels_last_by_filter():
    return dequantised(axis=0)


def convolved(channels, weight_format):
    module = nn.Sequential(nn.Conv2d(channels, 4, 3, padding=1), nn.ReLU(), nn.Conv2d(4, 1, (2, 3), 2))
    calls = channels_last(three_calls((2, channels, 7, 9)))
    return Program(module.to(memory_format=weight_format), calls, "aten::convolution")


@program
def convolve_one_channel_last():
    return convolved(1, torch.channels_last)


@program
def convolve_one_channel_last_with_plain_weights():
    return convolved(1, torch.contiguous_format)


@program
def convolve_several_channels_last():
    return convolved(3, torch.channels_last)


@program
def convolve_several_channels_last_with_plain_weights():
    return convolved(3, torch.contiguous_format)
