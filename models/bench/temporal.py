"""A sensor classifier: 1xN convolutions over one row, with strides and dilation."""

from torch import nn

from _layers import Residual, classifier, convolution, seeded, separable

network = nn.Sequential(
    convolution(6, 20, (1, 9), (1, 2)),
    *(Residual(convolution(20, 20, (1, 3), dilation=dilation)) for dilation in (1, 2, 4)),
    nn.MaxPool2d((1, 2)),
    convolution(20, 40, (1, 5), (1, 3)),
    separable(40, 72, (1, 7)),
    classifier((1, 21), 72, 6),
)

ModelUnderTest, ModelInputs, CalibrationInputs = seeded(network, 1, 6, 1, 250)
