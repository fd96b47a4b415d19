"""A keyword spotter: a two-layer transformer encoder over 24 audio frames. Its weights are seeded."""

import torch
from torch import Tensor, nn

FRAMES, FEATURES, WIDTH = 24, 40, 48


class KeywordTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Linear(FEATURES, WIDTH)
        self.positions = nn.Parameter(torch.randn(FRAMES, WIDTH) / 4)
        self.encoder = nn.Sequential(
            *(nn.TransformerEncoderLayer(WIDTH, 4, 96, activation="gelu", batch_first=True) for _ in range(2))
        )
        self.head = nn.Linear(WIDTH, 12)

    def forward(self, frames: Tensor) -> Tensor:
        scores: Tensor = self.head(self.encoder(self.embed(frames) + self.positions).mean(1))
        return scores


torch.manual_seed(0)
ModelUnderTest = KeywordTransformer().eval()
ModelInputs = (torch.randn(1, FRAMES, FEATURES),)
