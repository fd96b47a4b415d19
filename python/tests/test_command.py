"""The command as a user runs it. Each export here starts PyTorch, so there are few."""

import os
import signal
import time

import numpy as np
import pytest

EXPORT = ("export", "model.py", "--target", "cortex-m55", "-o", "out/model.pte", "--depfile", "out/model.d")


def assert_refused(run, *phrases):
    assert (run.returncode, run.stdout) == (1, "")
    assert run.stderr.startswith("error: ") and len(run.stderr.splitlines()) <= 3, run.stderr
    assert all(phrase in run.stderr for phrase in phrases), run.stderr


def assert_nothing_is_left(folder):
    assert not (folder / "out").exists() and not (folder / "cache/exports").exists()


def test_an_export_is_quiet_lists_what_it_read_and_is_cached_by_content(command, model_file, tmp_path):
    source = """
        import numpy, pathlib, neighbour
        CalibrationInputs = torch.from_numpy(numpy.load(pathlib.Path(__file__).with_name("#1.npy")))
    """
    folder = model_file(source, "mes modèles/-model.py").parent
    (folder / "neighbour.py").write_text("")
    np.save(folder / "#1.npy", np.linspace(-1, 1, 32, dtype=np.float32).reshape(4, 1, 8))

    def export(output, *options):
        run = command("export", "-t", "cortex-m4", "-o", output, *options, "--", "-model.py", cwd=folder)
        assert (run.returncode, run.stderr) == (0, "")
        return run.stdout

    first = export("a b.pte", "--depfile", "model.d")
    assert "calibrated on 4 sample" in first and "from the cache" not in first
    here = f"{tmp_path}/mes\\ modèles"
    rule = f"{here}/a\\ b.pte: \\\n  {here}/\\#1.npy \\\n  {here}/-model.py \\\n  {here}/neighbour.py\n"
    assert (folder / "model.d").read_text() == rule

    (folder / "neighbour.py").touch()
    (folder / "main.c").touch()
    again = export("../elsewhere/")
    assert "from the cache" in again and again.splitlines()[1:] == first.splitlines()[1:]
    assert (tmp_path / "elsewhere/-model_arm_cortex-m4.pte").read_bytes() == (folder / "a b.pte").read_bytes()

    (folder / "neighbour.py").write_text("raise ValueError('it was read again')")
    assert_refused(command("export", "-t", "cortex-m4", "--", "-model.py", cwd=folder), "it was read again")
    (folder / "neighbour.py").write_text("")
    assert "from the cache" in export("a b.pte")


def test_a_command_line_of_arms_compiler_works(command, model_file, tmp_path):
    np.save(tmp_path / "data.npy", np.linspace(-1, 1, 40).reshape(5, 8))
    options = "--delegate --quantize --target=ethos-u65-512 --bundleio --calibration_data data.npy -i stages"
    vela = "--system_config Ethos_U65_Mid_End --memory_mode Shared_Sram --config Arm/vela.ini"
    run = command("export", "--model_name", model_file(), *options.split(), *vela.split())
    assert (run.returncode, run.stderr) == (0, "")
    assert "5 sample(s) from data.npy" in run.stdout and "on the NPU: 1 operator" in run.stdout
    report = command("inspect", "model_arm_delegate_ethos-u65-512.bpte").stdout
    assert "ethos-u65-512 with Ethos_U65_Mid_End and Shared_Sram from Arm/vela.ini" in report
    assert (tmp_path / "stages/delegate_0.tosa").exists()


@pytest.mark.parametrize(
    ("source", "options", "phrases"),
    [
        (
            "raise ValueError('no weights')",
            [],
            ["ValueError: no weights", "model.py:4", "mend the model file"],
        ),
        ("del ModelInputs", [], ["does not define ModelInputs; set it to"]),
        ("", ["--calibration-data=wrong.npy"], ["has the shape [4, 7]", "as [N, 8]"]),
        ("", ["--target=cortex-m99"], ["unknown target 'cortex-m99'; choose one of portable, cortex-m0,"]),
        ("", ["--memory_mode=Sram_Only"], ["--memory-mode is an option of Vela", "remove the option"]),
        ("", ["--no-quantize", "--keep-float=a"], ["--keep-float is for a quantised export"]),
        ("", ["--bundleio"], ["name the output out/model.bpte"]),
        ("", ["--output=model.py"], ["would overwrite a file that the model is made from"]),
        ("import os; os.abort()", [], ["Python stopped before the export was done", "SIGABRT"]),
    ],
)
def test_a_refusal_is_short_and_leaves_nothing(command, model_file, tmp_path, source, options, phrases):
    model_file(source)
    np.save(tmp_path / "wrong.npy", np.ones((4, 7)))
    assert_refused(command(*EXPORT, *options), *phrases)
    assert_nothing_is_left(tmp_path)


def test_a_missing_python_says_how_to_get_one(command, model_file, tmp_path):
    model_file()
    assert_refused(command(*EXPORT, RUSHLIGHT_PYTHON=tmp_path / "absent"), "rushlight setup")


def test_an_export_that_is_killed_leaves_nothing_and_stops_its_python(command, model_file, tmp_path):
    model_file("import sys, time; print('loading', file=sys.stderr); time.sleep(60)")
    with command(*EXPORT, wait=False) as process:
        assert process.stderr.readline() == "loading\n"
        start = time.monotonic()
        os.kill(process.pid, signal.SIGKILL)
        # The stream ends when Python does.
        assert process.stderr.read() == "" and time.monotonic() - start < 30
    assert_nothing_is_left(tmp_path)


SCRIPT = (
    "export-script",
    "script.py",
    "--generated=made.pte",
    "-o",
    "out/model.pte",
    "--depfile=out/model.d",
)


def test_a_script_gets_its_arguments_and_its_inputs_are_listed(command, tmp_path):
    (tmp_path / "script.py").write_text(
        "import shutil, sys; shutil.copy(sys.argv[2], 'made.pte'); sys.exit()"
    )
    (tmp_path / "a b").write_text("program")
    run = command(*SCRIPT, "--", "--from", "a b")
    assert "not checked against PyTorch" in run.stdout
    assert (tmp_path / "out/model.pte").read_text() == "program"
    assert f"{tmp_path}/a\\ b" in (tmp_path / "out/model.d").read_text()


@pytest.mark.parametrize(
    ("source", "phrase"),
    [("open('made.pte', 'w').write('half'); 1 / 0", "ZeroDivisionError"), ("", "did not write")],
)
def test_a_script_that_fails_leaves_no_program(command, tmp_path, source, phrase):
    (tmp_path / "script.py").write_text(source)
    (tmp_path / "made.pte").write_text("old")
    assert_refused(command(*SCRIPT), phrase)
    assert not (tmp_path / "made.pte").exists()
    assert_nothing_is_left(tmp_path)


def test_doctor_names_what_is_missing_or_old_with_its_remedy(command, tmp_path):
    (tmp_path / "cmake").write_text("#!/bin/sh\necho cmake version 3.16.3\n")
    (tmp_path / "cmake").chmod(0o755)
    # A package that comes first on the path stands for one of another version.
    (tmp_path / "torchao-0.1.0.dist-info").mkdir()
    (tmp_path / "torchao-0.1.0.dist-info/METADATA").write_text("Name: torchao\nVersion: 0.1.0\n")
    run = command("doctor", PATH=tmp_path, PYTHONPATH=tmp_path)
    report = " ".join(run.stdout.split())
    assert run.returncode == 1
    for expected in (
        "ok executorch: 1.6.0",
        "PROBLEM torchao: 0.1.0 is installed, and 0.18.0 is needed run `",
        "PROBLEM cmake: 3.16.3 is older than 3.20 install cmake",
        "PROBLEM qemu-system-arm: not found install qemu-system-arm",
        "PROBLEM cargo: not found install Rust",
    ):
        assert expected in report
