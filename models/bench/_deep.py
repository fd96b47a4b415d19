"""MobileNetV2's blocks, four operators each, in any number. These show how loading and baking grow."""

from torch import nn

from _layers import Inputs, Residual, classifier, convolution, seeded


def block() -> nn.Module:
    layers = convolution(8, 32, 1), convolution(32, 32, 3, groups=32)
    return Residual(nn.Sequential(*layers, convolution(32, 8, 1, activation=nn.Identity)))


def deep(blocks: int) -> tuple[nn.Module, Inputs, list[Inputs]]:
    network = nn.Sequential(convolution(3, 8, 3), *(block() for _ in range(blocks)), classifier(16, 8, 10))
    return seeded(network, 1, 3, 16, 16)
