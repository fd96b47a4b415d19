"""As many operators as MobileNetV2."""

from _deep import deep

ModelUnderTest, ModelInputs, CalibrationInputs = deep(15)
