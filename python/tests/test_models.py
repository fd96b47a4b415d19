import os
from pathlib import Path

import numpy as np
import pytest
import torch

from examples import in_float
from rushlight.export import export
from rushlight.sources import load_model
from rushlight.targets import TARGETS

MODELS = Path(__file__).parents[2] / "models"
BENCHMARKS = sorted(path.stem for path in MODELS.glob("bench/[!_]*.py"))


def export_in_int8(path, executor):
    result = export(load_model(path), TARGETS["cortex-m55"], executor)
    assert not in_float(result)
    return result.pte


def test_the_digits_model_classifies_its_held_out_digits_in_int8(executor):
    pte = export_in_int8(MODELS / "digits.py", executor)
    from train_digits import as_images, split

    training, held_out = split()
    assert (MODELS / "digits/images.bin").read_bytes() == held_out.pixels[:100].numpy().tobytes()
    assert (MODELS / "digits/labels.bin").read_bytes() == held_out.labels[:100].numpy().tobytes()
    assert np.array_equal(
        np.fromfile(MODELS / "digits/calibration.bin", np.uint8), training.pixels[:64].ravel()
    )

    results = executor.call_each(pte, [(image,) for image in as_images(held_out.pixels).split(1)])
    predictions = torch.cat([probabilities for (probabilities,) in results]).argmax(1)
    assert (predictions == held_out.labels).sum() >= 980


@pytest.mark.parametrize("name", BENCHMARKS)
def test_a_benchmark_model_exports_in_int8(executor, name):
    if name == "mobilenet_v2" and not os.environ.get("RUSHLIGHT_FULL"):
        pytest.skip("slow; cargo xtask test --full runs it")
    export_in_int8(MODELS / "bench" / f"{name}.py", executor)
