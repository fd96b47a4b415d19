"""Classifies a photograph as one of ImageNet's 1,000 classes: float32 [1, 3, 224, 224] to scores.

The weights are downloaded on first use. Inputs are normalised as the model was trained: `prepare` does it.
"""

from rushlight import pretrained

ModelUnderTest, prepare = pretrained.load("timm/mobilenetv2_100.ra_in1k")
CalibrationInputs = pretrained.photographs(prepare)
ModelInputs = CalibrationInputs[0]
