"""Visual wake words, with the architecture of MLPerf Tiny's MobileNetV1 at width 0.25."""

from torch import nn

from _layers import classifier, convolution, seeded, separable

network = nn.Sequential(
    convolution(3, 8, 3, 2),
    separable(8, 16),
    separable(16, 32, stride=2),
    separable(32, 32),
    separable(32, 64, stride=2),
    separable(64, 64),
    separable(64, 128, stride=2),
    *(separable(128, 128) for _ in range(5)),
    separable(128, 256, stride=2),
    separable(256, 256),
    classifier(3, 256, 2),
)

ModelUnderTest, ModelInputs, CalibrationInputs = seeded(network, 1, 3, 96, 96)
