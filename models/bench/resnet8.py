"""Image classification, with the architecture of MLPerf Tiny's ResNet-8."""

from torch import nn

from _layers import Residual, classifier, convolution, seeded


def stack(inputs: int, outputs: int, stride: int) -> nn.Module:
    body = convolution(inputs, outputs, 3, stride) + convolution(outputs, outputs, 3, activation=nn.Identity)
    shortcut = nn.Conv2d(inputs, outputs, 1, stride) if stride > 1 else None
    return nn.Sequential(Residual(body, shortcut), nn.ReLU())


network = nn.Sequential(
    convolution(3, 16, 3), stack(16, 16, 1), stack(16, 32, 2), stack(32, 64, 2), classifier(8, 64, 10)
)

ModelUnderTest, ModelInputs, CalibrationInputs = seeded(network, 1, 3, 32, 32)
