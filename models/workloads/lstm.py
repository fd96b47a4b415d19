"""An activity classifier: an LSTM over 16 readings of a six-axis motion sensor. Its weights are seeded."""

import torch
from torch import Tensor, nn


class ActivityClassifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(6, 64, batch_first=True)
        self.head = nn.Linear(64, 6)

    def forward(self, readings: Tensor) -> Tensor:
        states, _ = self.lstm(readings)
        scores: Tensor = self.head(states[:, -1])
        return scores


torch.manual_seed(0)
ModelUnderTest = ActivityClassifier().eval()
ModelInputs = (torch.randn(1, 16, 6),)
