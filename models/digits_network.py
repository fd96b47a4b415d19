"""The architecture of the digit classifier, shared by its model file and its training script."""

from torch import Tensor, nn

SIDE = 28


def convolution(inputs: int, outputs: int, kernel: int, groups: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
    )


def separable(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(convolution(inputs, inputs, 3, groups=inputs), convolution(inputs, outputs, 1))


def network() -> nn.Module:
    """Maps images of shape [N, 1, 28, 28] to ten logits each."""
    return nn.Sequential(
        convolution(1, 16, 3),
        nn.MaxPool2d(2),
        separable(16, 32),
        nn.MaxPool2d(2),
        separable(32, 48),
        separable(48, 64),
        nn.AvgPool2d(SIDE // 4),
        nn.Flatten(),
        nn.Linear(64, 10),
    )


def as_images(pixels: Tensor) -> Tensor:
    """Turns bytes, 784 to an image, into the network's input: 0 is paper and 1 is ink."""
    return pixels.reshape(-1, 1, SIDE, SIDE) / 255
