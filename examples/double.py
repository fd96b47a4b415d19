import torch

ModelUnderTest = torch.nn.Linear(1, 1, bias=False)
torch.nn.init.constant_(ModelUnderTest.weight, 2)
ModelInputs = (torch.tensor([[21.0]]),)
