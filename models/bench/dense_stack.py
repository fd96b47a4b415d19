"""Plain 3x3 convolutions with many channels, where the multiplier sets the pace and little else counts."""

from torch import nn

from _layers import classifier, convolution, seeded

network = nn.Sequential(
    convolution(3, 24, 3),
    convolution(24, 24, 3),
    nn.MaxPool2d(2),
    convolution(24, 48, 3),
    convolution(48, 48, 3),
    nn.AvgPool2d(2),
    convolution(48, 96, 3),
    convolution(96, 96, 3),
    nn.MaxPool2d(2),
    convolution(96, 128, 3),
    classifier(4, 128, 10),
)
ModelUnderTest, ModelInputs, CalibrationInputs = seeded(network, 1, 3, 32, 32)
