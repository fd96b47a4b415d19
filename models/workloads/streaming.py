"""A wake-word detector that takes four audio frames a call and keeps its past. Its weights are seeded.

The state starts at zero, so the exported file need not store it.
"""

import torch
from torch import Tensor, nn


class CausalConvolution(nn.Module):
    past: Tensor

    def __init__(self, inputs: int, outputs: int, dilation: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(inputs, outputs, 3, dilation=dilation)
        nn.init.kaiming_normal_(self.convolution.weight)
        self.register_buffer("past", torch.zeros(1, inputs, 2 * dilation))

    def forward(self, frames: Tensor) -> Tensor:
        window = torch.cat([self.past, frames], 2)
        self.past.copy_(window[:, :, frames.shape[2] :])
        return torch.relu(self.convolution(window))


class WakeWordDetector(nn.Module):
    smoothed: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            CausalConvolution(40, 48, 1), *(CausalConvolution(48, 48, dilation) for dilation in (2, 4, 8))
        )
        self.head = nn.Linear(48, 4)
        self.register_buffer("smoothed", torch.zeros(1, 4))

    def forward(self, frames: Tensor) -> Tensor:
        scores = self.head(self.layers(frames).mean(2))
        self.smoothed.mul_(0.75).add_(scores, alpha=0.25)
        return torch.softmax(self.smoothed, 1)


torch.manual_seed(0)
# The exporter cannot write a value that needs a gradient into a buffer.
ModelUnderTest = WakeWordDetector().eval().requires_grad_(False)
ModelInputs = (torch.randn(1, 40, 4),)
