"""Inverted residuals with 5x5 depthwise layers, squeeze-and-excite and SiLU."""

import torch
from torch import Tensor, nn

from _layers import Residual, classifier, convolution, seeded


class SqueezeExcite(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(
            nn.AdaptiveAvgPool2d(1),
            nn.Conv2d(channels, channels // 4, 1),
            nn.ReLU(),
            nn.Conv2d(channels // 4, channels, 1),
            nn.Sigmoid(),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.mul(x, self.gate(x))


def block(inputs: int, hidden: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    body = nn.Sequential(
        convolution(inputs, hidden, 1),
        convolution(hidden, hidden, kernel, stride, groups=hidden),
        SqueezeExcite(hidden),
        convolution(hidden, outputs, 1, activation=nn.Identity),
    )
    return Residual(body) if stride == 1 and inputs == outputs else body


network = nn.Sequential(
    convolution(3, 12, 3, 2, activation=nn.SiLU),
    block(12, 40, 20, 3, 2),
    block(20, 72, 20, 5, 1),
    block(20, 72, 40, 5, 2),
    block(40, 100, 40, 5, 1),
    convolution(40, 100, 1, activation=nn.SiLU),
    classifier(8, 100, 10),
)

ModelUnderTest, ModelInputs, CalibrationInputs = seeded(network, 1, 3, 64, 64)
