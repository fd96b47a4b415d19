"""One contiguous copy, add and multiply of 4,096 floats, for their cost by the element."""

import torch
from torch import Tensor, nn


class Elementwise(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.terms = nn.Parameter(torch.randn(64, 64))

    def forward(self, values: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return values + self.terms, values * self.terms, values.clone()


torch.manual_seed(0)
ModelUnderTest = Elementwise().eval()
ModelInputs = (torch.randn(64, 64),)
