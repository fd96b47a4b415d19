"""An application that comes from upstream's module, with that module's settings."""

import shutil
from pathlib import Path

import harness
import numpy as np
from application import App

SCRIPT = """
import argparse, shutil
from helper import CHOICE

parser = argparse.ArgumentParser()
parser.add_argument("--programs", nargs=2)
shutil.copy(parser.parse_args().programs[CHOICE], "my_model.pte")
"""


def assert_runs_digits(app: App) -> None:
    scores, _ = app.run(harness.first_digit())
    assert (
        len(scores) == 10 and scores.argmax() == (harness.ROOT / "models/digits/labels.bin").read_bytes()[0]
    )


def assert_runs_case(app: App, case: Path) -> None:
    output, _ = app.run(np.load(case / "input_0.npy"))
    np.testing.assert_allclose(output, np.load(case / "expected_0.npy").ravel(), atol=1.01 / 256)


def test_a_script_of_ones_own_and_then_et_pte_file_path(app: App, digits: Path) -> None:
    case = harness.ROOT / "tests/cases/softmax/cortex-m"
    other = shutil.copy(case / "model.pte", app.models / "soft max.pte")
    (app.source / "export.py").write_text(SCRIPT)
    (app.source / "helper.py").write_text("CHOICE = 0\n")
    (app.source / "notes.txt").write_text("")
    settings = {
        "SCRIPT": "export.py",
        "ARGS": f"--programs '{digits}' \\\"{other}\\\"",
        "GENERATED_OUTPUT": "my_model.pte",
        "DEPENDENCIES": "notes.txt",
    }
    lines = [f'CONFIG_EXECUTORCH_EXPORT_PYTHON_{name}="{value}"' for name, value in settings.items()]
    (app.source / "prj.conf").write_text("\n".join(["CONFIG_EXECUTORCH=y", *lines, ""]))
    assert "not checked against PyTorch" in app.make()
    assert_runs_digits(app)
    assert "Exporting" not in app.make()
    (app.source / "notes.txt").write_text("changed")
    assert "Exporting with export.py" in app.make()
    (app.source / "helper.py").write_text("CHOICE = -1\n")
    app.make()
    assert_runs_case(app, case)

    (app.source / "prj.conf").write_text("CONFIG_EXECUTORCH=y\n")
    try:
        app.make(f"-DET_PTE_FILE_PATH={digits}", pytorch=False)
        assert_runs_digits(app)
        assert "CONFIG_EXECUTORCH_LOAD=y" not in (app.build / "zephyr/.config").read_text()
        app.make(f"-DET_PTE_FILE_PATH=../{app.models.name}/soft max.pte", pytorch=False)
        assert_runs_case(app, case)
    finally:
        # CMake would keep the variable for the tests that follow.
        (app.build / "build.ninja").unlink()
