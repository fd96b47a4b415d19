"""Grouped, dilated and transposed convolutions and a depth multiplier, giving a mask."""

from torch import nn

from _layers import Residual, convolution, seeded

network = nn.Sequential(
    convolution(1, 5, 5),
    convolution(5, 20, 3, 2, groups=5),
    convolution(20, 40, 3, 2, groups=2),
    Residual(convolution(40, 40, 3, dilation=2, groups=4)),
    Residual(convolution(40, 40, 3, dilation=3, groups=40)),
    convolution(40, 24, 1, groups=2),
    convolution(24, 24, 3, dilation=2),
    nn.ConvTranspose2d(24, 12, 2, 2),
    nn.ReLU(),
    convolution(12, 3, 3, activation=nn.Identity),
)

ModelUnderTest, ModelInputs, CalibrationInputs = seeded(network, 1, 1, 48, 48)
