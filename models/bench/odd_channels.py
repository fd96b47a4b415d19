"""A plain CNN with max pooling, whose channel counts and sizes fill no vector."""

from torch import nn

from _layers import convolution, seeded

network = nn.Sequential(
    convolution(3, 5, 3),
    nn.MaxPool2d(2),
    convolution(5, 12, 3),
    convolution(12, 3, 1),
    convolution(3, 20, 3),
    nn.MaxPool2d(3, 2, 1),
    convolution(20, 27, 3, padding=0),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.Linear(27 * 3 * 4, 100),
    nn.ReLU(),
    nn.Linear(100, 7),
)

ModelUnderTest, ModelInputs, CalibrationInputs = seeded(network, 1, 3, 37, 45)
