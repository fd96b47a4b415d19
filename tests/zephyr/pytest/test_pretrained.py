"""A pretrained MobileNetV2, from its name in prj.conf to its answers under Zephyr."""

import re
import subprocess
import sys
from pathlib import Path

import harness
import numpy as np
import pytest
from application import LARGE_MODEL, App, slow, with_npu

NAME = "timm/mobilenetv2_100.ra_in1k"
CONFIDENT = 0.5

# In a process of its own, with the exporter's package on its path.
ASK_PYTORCH = """
import numpy, sys, torch
from mobilenet_v2_pretrained import CalibrationInputs, ModelUnderTest, pretrained

images = torch.cat([image for (image,) in CalibrationInputs[: len(pretrained.PHOTOGRAPHS)]])
chances = ModelUnderTest(images).softmax(1).detach()
numpy.savez(sys.argv[1], names=pretrained.PHOTOGRAPHS, images=images, chances=chances)
"""


@slow
@pytest.mark.parametrize("settings", [LARGE_MODEL, with_npu("U55_128")], ids=["cortex-m55", "ethos-u55"])
def test_it_gives_pytorchs_class_wherever_pytorch_is_confident(
    app: App, settings: tuple[str, ...], tmp_path: Path
) -> None:
    search_path = f"import sys; sys.path += {[str(harness.ROOT / each) for each in ('python', 'models')]}"
    subprocess.run([sys.executable, "-c", search_path + ASK_PYTORCH, tmp_path / "answers.npz"], check=True)
    answers = np.load(tmp_path / "answers.npz")
    app.configure(NAME, *settings)
    assert "from the photographs that scikit-image ships" in app.make()
    header = (app.build / "modules/rushlight/baked/rushlight/model.h").read_text()
    dim_order = [int(dim) for dim in re.findall(r"INPUT_0_DIM_ORDER {(.*)}", header)[0].split(",")]

    confident = 0
    for name, image, chances in zip(answers["names"], answers["images"], answers["chances"], strict=True):
        scores, _ = app.run(image[None].transpose(dim_order))
        print(f"{name}: class {scores.argmax()}; PyTorch gives {chances.argmax()} at {chances.max():.0%}")
        if chances.max() >= CONFIDENT:
            confident += 1
            assert scores.argmax() == chances.argmax(), name
    assert confident >= 3
