import os
import subprocess
import sys

import numpy as np
import pytest

from rushlight.__main__ import main


@pytest.fixture
def export(rushlight, tmp_path):
    """Runs the Python half of the command in this process, which saves importing PyTorch again."""

    def run(model, *options, target="cortex-m55", output=tmp_path / "out" / "model.pte"):
        arguments = [model, "--target", target, "--output", output, "--rushlight", rushlight, *options]
        return main(list(map(str, arguments)))

    return run


def run_command(rushlight, *arguments, python=sys.executable, cwd=None):
    environment = os.environ | {"RUSHLIGHT_PYTHON": str(python)}
    command = [rushlight, "export", *arguments]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def test_the_command_is_quiet_and_lists_what_the_model_read(rushlight, model_file, tmp_path):
    source = """
        import numpy, pathlib, neighbour
        CalibrationInputs = torch.from_numpy(numpy.load(pathlib.Path(__file__).with_name("#1.npy")))
    """
    folder = model_file(source, "mes modèles/-model.py").parent
    (folder / "neighbour.py").write_text("")
    (folder / "unused.py").write_text("")
    np.save(folder / "#1.npy", np.linspace(-1, 1, 32, dtype=np.float32).reshape(4, 1, 8))

    options = ["--target", "cortex-m4", "-o", "a b.pte", "--depfile", "model.d", "--", "-model.py"]
    run = run_command(rushlight, *options, cwd=folder)

    assert (run.returncode, run.stderr) == (0, "")
    assert "calibrated on 4 sample" in run.stdout
    assert (folder / "a b.pte").read_bytes()[4:8] == b"ET12"
    here = f"{tmp_path}/mes\\ modèles"
    assert (folder / "model.d").read_text() == (
        f"{here}/a\\ b.pte: \\\n  {here}/\\#1.npy \\\n  {here}/-model.py \\\n  {here}/neighbour.py\n"
    )


def test_a_refusal_is_one_line_and_exits_with_1(rushlight, model_file, tmp_path):
    run = run_command(rushlight, model_file(), "--target", "cortex-m99", "-o", tmp_path / "model.pte")
    [line] = run.stderr.splitlines()
    assert run.returncode == 1
    assert line.startswith("error: unknown target 'cortex-m99'; choose one of portable, cortex-m0,")


def test_a_missing_python_says_how_to_get_one(rushlight, model_file, tmp_path):
    options = ["--target", "portable", "-o", tmp_path / "model.pte"]
    run = run_command(rushlight, model_file(), *options, python=tmp_path / "absent")
    assert run.returncode == 1
    assert "cargo xtask setup" in run.stderr


def test_the_summary_says_when_only_the_example_calibrates(export, model_file, capsys):
    assert export(model_file()) == 0
    assert "calibrated on the example input alone" in capsys.readouterr().out


def test_a_failed_export_writes_nothing(export, model_file, tmp_path):
    (tmp_path / "out").mkdir()
    source = "ModelUnderTest.register_forward_hook(lambda *call: call[-1].cumsum(1))"
    assert export(model_file(source), "--depfile", tmp_path / "out" / "model.d", target="portable") == 1
    assert list((tmp_path / "out").iterdir()) == []


def test_an_output_that_cannot_be_written_is_reported(export, model_file, tmp_path, capsys):
    (tmp_path / "out" / "model.pte").mkdir(parents=True)
    assert export(model_file()) == 1
    assert "cannot write" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["model.pte"]


def test_the_model_file_is_never_overwritten(export, model_file):
    model = model_file()
    assert export(model, output=model) == 1
    assert "ModelUnderTest" in model.read_text()
