"""A model whose results can be worked out by hand: the sum and the difference of two numbers."""

import torch

ModelUnderTest = torch.nn.Linear(2, 2, bias=False)
ModelUnderTest.weight = torch.nn.Parameter(torch.tensor([[1.0, 1.0], [1.0, -1.0]]))
ModelInputs = (torch.tensor([[-1.0, 1.0], [1.0, 1.0], [0.5, -1.0]]),)
