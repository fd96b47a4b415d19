"""What the benchmark models share. Their weights are seeded, not trained: only their shapes matter."""

import torch
from torch import Tensor, nn

Pair = int | tuple[int, int]
Inputs = tuple[Tensor]


def convolution(
    inputs: int,
    outputs: int,
    kernel: Pair,
    stride: Pair = 1,
    *,
    padding: Pair | None = None,
    dilation: int = 1,
    groups: int = 1,
    activation: type[nn.Module] = nn.ReLU,
) -> nn.Sequential:
    """Convolution, batch norm and activation. By default the padding keeps the size at stride 1."""
    if padding is None:
        height, width = (kernel, kernel) if isinstance(kernel, int) else kernel
        padding = (height // 2 * dilation, width // 2 * dilation)
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, groups)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), activation())


def separable(inputs: int, outputs: int, kernel: Pair = 3, stride: Pair = 1) -> nn.Sequential:
    depthwise = convolution(inputs, inputs, kernel, stride, groups=inputs)
    return nn.Sequential(depthwise, convolution(inputs, outputs, 1))


def classifier(size: Pair, channels: int, classes: int) -> nn.Sequential:
    """Averages over the whole feature map and gives a probability for each class."""
    return nn.Sequential(nn.AvgPool2d(size, 1), nn.Flatten(), nn.Linear(channels, classes), nn.Softmax(-1))


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body = body
        self.shortcut = shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.add(self.body(x), self.shortcut(x))


@torch.no_grad()
def seeded(model: nn.Module, *shape: int) -> tuple[nn.Module, Inputs, list[Inputs]]:
    """Draws weights that keep the signal alive to the last layer. Returns the model file's three names."""
    torch.manual_seed(0)
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            layer.reset_parameters()
            nn.init.kaiming_normal_(layer.weight)
        elif isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            # Around zero, half of each layer is cut off and rounding noise grows with depth.
            nn.init.constant_(layer.weight, 0.5)
            nn.init.uniform_(layer.bias, 0.2, 0.8)
            layer.momentum = None  # The statistics become those of the one batch below.

    batch = torch.randn(16, *shape[1:])
    if batch.dim() == 4:  # Pure noise would look the same in every sample once it is pooled.
        batch += 2 * nn.functional.interpolate(torch.randn(16, shape[1], 2, 2), shape[2:], mode="bilinear")
    model.train()(batch)
    samples = [(sample,) for sample in torch.split(batch, 1)]
    return model.eval(), samples[0], samples
