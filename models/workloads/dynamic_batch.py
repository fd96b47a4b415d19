"""Classifies the one to eight 16x16 crops that a detector found. Its weights are seeded."""

import torch
from torch import nn

torch.manual_seed(0)
ModelUnderTest = nn.Sequential(
    nn.Conv2d(3, 12, 3, padding=1),
    nn.ReLU(),
    nn.MaxPool2d(2),
    nn.Conv2d(12, 24, 3, stride=2, padding=1),
    nn.ReLU(),
    nn.Flatten(),
    nn.Linear(24 * 4 * 4, 32),
    nn.ReLU(),
    nn.Linear(32, 10),
).eval()
ModelInputs = (torch.randn(4, 3, 16, 16),)
DynamicShapes = ({0: torch.export.Dim("batch", min=1, max=8)},)
