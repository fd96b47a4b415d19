"""Builds ../run_model with one model after another, in one build folder, as a user would."""

import os
import re
from pathlib import Path

import harness
import numpy as np
import pytest
from application import LARGE_MODEL, App, slow

DTCM = range(0x3000_0000, 0x3008_0000)

SCALING_MODEL = """
import torch
from factor import FACTOR

ModelUnderTest = torch.nn.Linear(4, 4, bias=False)
ModelUnderTest.weight = torch.nn.Parameter(FACTOR * torch.eye(4))
ModelInputs = (torch.tensor([[-1.0, -0.5, 0.5, 1.0]]),)
"""


def test_a_pte_needs_no_pytorch_and_runs_as_on_bare_metal(app: App, digits: Path, tmp_path: Path) -> None:
    app.configure(f"../mes modèles/{digits.name}")
    log = app.make(pytorch=False)
    assert re.search(r"Flash: \d+ bytes.*RAM: \d+ bytes.*quantized_conv2d\S* \d+ Helium", log)

    image = harness.first_digit()
    np.save(tmp_path / "image.npy", image)
    harness.rushlight("run", digits, "-i", tmp_path / "image.npy", "-o", tmp_path)
    output, cycles = app.run(image)
    np.testing.assert_array_equal(output, np.load(tmp_path / "output_0.npy").ravel())
    harness.assert_as_fast_as_bare_metal(cycles, digits, image, tmp_path)


def test_only_a_change_to_the_model_exports_again(app: App) -> None:
    data = np.array([1, -0.5, 0.25, 0], np.float32)
    (app.models / "scaling model.py").write_text(SCALING_MODEL)
    app.configure(app.models / "scaling model.py")
    for factor in (2, -3):
        (app.models / "factor.py").write_text(f"FACTOR = {factor}\n")
        assert "Exporting" in app.make()
        np.testing.assert_allclose(app.run(data)[0], factor * data, atol=0.05)

    with (app.source / "main.c").open("a") as source:
        source.write("/* An edit. */\n")
    log = app.make(pytorch=False)
    assert "main.c" in log and "Baking" not in log


@slow
def test_new_calibration_data_gives_a_new_image(app: App) -> None:
    data, calibration = np.array([8, -4, 0.001, 0], np.float32), app.models / "étalonnage 1.npy"
    (app.models / "scaling model.py").write_text(SCALING_MODEL)
    (app.models / "factor.py").write_text("FACTOR = 2\n")
    app.configure(
        app.models / "scaling model.py", f'CONFIG_EXECUTORCH_EXPORT_CALIBRATION_DATA="{calibration}"'
    )
    # Results are clipped to the calibrated range.
    for limit in (8, 2):
        np.save(calibration, np.linspace(-limit, limit, 64).reshape(16, 4))
        assert "calibrated on 16 sample(s)" in app.make()
        np.testing.assert_allclose(app.run(data)[0], 2 * data.clip(-limit, limit), atol=0.2)

    np.save(calibration, np.linspace(-8, 8, 64).reshape(16, 4))
    assert "from the cache" in app.make()
    np.testing.assert_allclose(app.run(data)[0], 2 * data, atol=0.2)


def test_a_change_of_export_option_gives_a_new_image_and_the_old_one_is_cached(app: App) -> None:
    data, model = np.array([8, -4, 0.001, 0], np.float32), app.models / "scaling model.py"
    model.write_text(SCALING_MODEL)
    (app.models / "factor.py").write_text("FACTOR = 2\n")
    app.configure(model, 'CONFIG_EXECUTORCH_EXPORT_TARGET="portable"')
    app.make()
    np.testing.assert_array_equal(app.run(data)[0], 2 * data)

    # An export from outside the build fills the cache as well as one from another build folder.
    harness.rushlight("export", model, "--target", "cortex-m55", "-o", app.models / "elsewhere.pte")
    app.configure(model)
    assert "from the cache" in app.make()
    np.testing.assert_allclose(app.run(data)[0], 2 * data.clip(-1, 1), atol=0.05)


def test_missing_operators_fail_the_build_and_are_all_named(app: App, digits: Path) -> None:
    # Renamed in the file, so that they stay missing however many operators are added.
    program = digits.read_bytes()
    for name in (b"conv2d", b"linear"):
        assert b"quantized_" + name in program
        program = program.replace(b"quantized_" + name, b"imaginary_" + name)
    (app.models / "imaginary.pte").write_bytes(program)
    app.configure(app.models / "imaginary.pte")
    log = app.make(succeeds=False)
    assert "cortex_m::imaginary_conv2d" in log and "cortex_m::imaginary_linear" in log


def test_mobilenet_v2_runs_with_its_arena_in_the_dtcm(app: App, tmp_path: Path) -> None:
    if "RUSHLIGHT_CORPUS" not in os.environ:
        pytest.skip("RUSHLIGHT_CORPUS does not name a folder of exported models")
    case = Path(os.environ["RUSHLIGHT_CORPUS"]).resolve() / "cases/mobilenet_v2/cortex-m"
    app.configure(case / "model.pte", *LARGE_MODEL)
    app.make(pytorch=False)
    arena = re.search(
        r"\.noinit\.rushlight_arena\s+(\w+)\s+(\w+)", (app.build / "zephyr/zephyr.map").read_text()
    )
    assert arena
    start, size = int(arena[1], 16), int(arena[2], 16)
    print(f"mobilenet_v2: {size} bytes of arena at {start:#x}")
    assert start in DTCM and start + size - 1 in DTCM

    image = np.load(case / "input_0.npy")
    output, cycles = app.run(image.transpose(0, 2, 3, 1))
    np.testing.assert_array_equal(output, np.load(case / "expected_0.npy").ravel())
    harness.assert_as_fast_as_bare_metal(cycles, case / "model.pte", image, tmp_path)


def test_bad_settings_name_their_cause(app: App, digits: Path) -> None:
    app.configure("absent.pte")
    assert "absent.pte, which does not exist" in app.make(succeeds=False)
    app.configure(digits, 'CONFIG_EXECUTORCH_ARENA_REGION="TCM"')
    assert "memory regions are: ITCM, SRAM, DTCM" in app.make(succeeds=False)


def test_an_exports_refusal_reaches_the_user_without_a_traceback(app: App) -> None:
    (app.models / "raises.py").write_text("raise ValueError('no weights')")
    app.configure(app.models / "raises.py")
    log = app.make(succeeds=False)
    assert "ValueError: no weights" in log and "raises.py:1" in log and "Traceback" not in log


def write_wide_model(app: App, inputs: int, outputs: int) -> Path:
    model = app.models / "wide.py"
    layer = f"torch.nn.Linear({inputs}, {outputs})"
    model.write_text(f"import torch\nModelUnderTest, ModelInputs = {layer}, (torch.rand(1, {inputs}),)\n")
    return model


def test_a_model_that_is_too_big_is_refused_with_the_regions_that_would_hold_it(app: App) -> None:
    app.configure(write_wide_model(app, 1024, 2100))
    log = app.make(succeeds=False)
    assert re.search(
        r"too big for mps3/corstone300/an547: it needs 2\d{6} bytes for its weights, and FLASH has 524288",
        log,
    )
    assert 'Set CONFIG_EXECUTORCH_WEIGHTS_REGION to "ISRAM" or' in log


@slow
def test_a_model_that_fits_only_by_itself_is_refused_by_the_linker_with_a_remedy(app: App) -> None:
    app.configure(write_wide_model(app, 1024, 504))
    assert "too big for the flash together. Move the weights" in app.make(succeeds=False)
