"""7x7, 5x5 and factorised 1x7 and 7x1 convolutions."""

from torch import nn

from _layers import classifier, convolution, seeded, separable

network = nn.Sequential(
    convolution(3, 12, 7, 2),
    nn.MaxPool2d(3, 2, 1),
    convolution(12, 20, 5),
    convolution(20, 20, (1, 7)),
    convolution(20, 40, (7, 1)),
    separable(40, 72, 5, 2),
    separable(72, 100, 7),
    classifier(8, 100, 10),
)

ModelUnderTest, ModelInputs, CalibrationInputs = seeded(network, 1, 3, 64, 64)
