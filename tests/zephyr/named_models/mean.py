"""A model whose result can be worked out by hand, and which fills its arena: the mean of 2,048 copies."""

import torch
from torch import nn

spread, gather = nn.Linear(1, 2048, bias=False), nn.Linear(2048, 1, bias=False)
nn.init.ones_(spread.weight)
nn.init.constant_(gather.weight, 1 / 2048)

ModelUnderTest = nn.Sequential(spread, gather)
ModelInputs = (torch.ones(1, 1),)
