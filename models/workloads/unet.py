"""A U-Net that segments a 32x32 thermal image into three classes. Its weights are seeded."""

import torch
from torch import Tensor, nn


def block(inputs: int, outputs: int) -> nn.Sequential:
    first, second = nn.Conv2d(inputs, outputs, 3, padding=1), nn.Conv2d(outputs, outputs, 3, padding=1)
    for layer in (first, second):
        nn.init.kaiming_normal_(layer.weight)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())


class Level(nn.Module):
    """Runs `inner` at half the size, and joins its result to what went in."""

    def __init__(self, inputs: int, channels: int, inner: nn.Module, enlarge: nn.Module) -> None:
        super().__init__()
        self.down = block(inputs, channels)
        self.inner = nn.Sequential(nn.MaxPool2d(2), inner, enlarge)
        self.up = block(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        skip = self.down(x)
        joined: Tensor = self.up(torch.cat([skip, self.inner(skip)], 1))
        return joined


torch.manual_seed(0)
# U-Nets enlarge in either of these two ways.
lower = Level(8, 16, block(16, 32), nn.ConvTranspose2d(32, 16, 2, 2))
upper = Level(1, 8, lower, nn.Sequential(nn.Conv2d(16, 8, 1), nn.Upsample(scale_factor=2, mode="bilinear")))

ModelUnderTest = nn.Sequential(upper, nn.Conv2d(8, 3, 1)).eval()
ModelInputs = (torch.randn(1, 1, 32, 32),)
