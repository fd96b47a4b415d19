"""Keyword spotting, with the architecture of MLPerf Tiny's DS-CNN."""

from torch import nn

from _layers import classifier, convolution, seeded, separable

network = nn.Sequential(
    convolution(1, 64, (10, 4), 2, padding=(5, 1)),
    *(separable(64, 64) for _ in range(4)),
    classifier((25, 5), 64, 12),
)

ModelUnderTest, ModelInputs, CalibrationInputs = seeded(network, 1, 1, 49, 10)
