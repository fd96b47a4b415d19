"""A noise suppressor: a GRU gives a gain for each of 32 bands in 10 frames. Its weights are seeded."""

import torch
from torch import Tensor, nn


class NoiseSuppressor(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encode = nn.Linear(32, 48)
        self.gru = nn.GRU(48, 64, batch_first=True)
        self.gains = nn.Linear(64, 32)

    def forward(self, bands: Tensor) -> Tensor:
        states, _ = self.gru(torch.tanh(self.encode(bands)))
        return bands * torch.sigmoid(self.gains(states))


torch.manual_seed(0)
ModelUnderTest = NoiseSuppressor().eval()
ModelInputs = (torch.randn(1, 10, 32),)
