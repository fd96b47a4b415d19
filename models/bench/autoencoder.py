"""Anomaly detection, with the architecture of MLPerf Tiny's dense autoencoder."""

from itertools import pairwise

from torch import nn

from _layers import seeded

WIDTHS = (640, *[128] * 4, 8, *[128] * 4)

network = nn.Sequential()
for inputs, outputs in pairwise(WIDTHS):
    network.extend([nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()])
network.append(nn.Linear(128, 640))

ModelUnderTest, ModelInputs, CalibrationInputs = seeded(network, 1, 640)
