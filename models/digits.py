"""Classifies a handwritten digit: float32 [1, 1, 28, 28] in 0..1 to ten probabilities."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from digits_network import as_images, network

DATA = Path(__file__).parent / "digits"

logits = network()
logits.load_state_dict(torch.load(DATA / "weights.pt"))
images = as_images(torch.from_numpy(np.fromfile(DATA / "calibration.bin", np.uint8)))

ModelUnderTest = nn.Sequential(logits, nn.Softmax(dim=-1))
CalibrationInputs = [(image,) for image in torch.split(images, 1)]
ModelInputs = CalibrationInputs[0]
