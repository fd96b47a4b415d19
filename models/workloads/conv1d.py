"""A vibration classifier: Conv1d layers over 256 readings of three axes. Its weights are seeded."""

import torch
from torch import nn


def stage(inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv1d(inputs, outputs, kernel, stride, kernel // 2 * dilation, dilation)
    nn.init.kaiming_normal_(convolution.weight)
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs), nn.ReLU())


torch.manual_seed(0)
ModelUnderTest = nn.Sequential(
    stage(3, 16, 9, stride=2),
    nn.MaxPool1d(2),
    stage(16, 32, 5),
    stage(32, 32, 3, dilation=2),
    nn.MaxPool1d(2),
    stage(32, 64, 3),
    nn.AdaptiveAvgPool1d(1),
    nn.Flatten(),
    nn.Linear(64, 5),
).eval()
ModelInputs = (torch.randn(1, 3, 256),)
