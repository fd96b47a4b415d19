"""torchvision's MobileNetV2 on 224 by 224 images."""

from torchvision.models import mobilenet_v2

from _layers import seeded

network = mobilenet_v2(dropout=0.0)

ModelUnderTest, ModelInputs, CalibrationInputs = seeded(network, 1, 3, 224, 224)
