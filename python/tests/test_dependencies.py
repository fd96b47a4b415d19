import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from rushlight.dependencies import Recorder
from rushlight.sources import load_model


@pytest.fixture
def recorded(model_file, tmp_path, monkeypatch):
    """What a model file depends on, besides itself and the installed packages."""
    monkeypatch.chdir(tmp_path)

    def run(source, *calibration):
        path, recorder = (
            model_file(f"import os, pathlib\nhere = pathlib.Path(__file__).parent\n{source}"),
            Recorder(),
        )
        with recorder.opened_files(), recorder.named_files():
            load_model(path, calibration)
        found = {(each.kind, each.name.removeprefix(f"{tmp_path}/")) for each in recorder.dependencies()}
        assert ("file", "model.py") in found
        return {
            (kind, name) for kind, name in found if kind != "packages" and name not in ("model.py", __file__)
        }

    return run


def test_imports_and_opened_files_count_and_their_neighbours_do_not(recorded, tmp_path):
    for name in ("a_helper.py", "unused.py", "main.c"):
        (tmp_path / name).write_text("")
    torch.save({}, tmp_path / "weights.pt")
    assert recorded("import a_helper; torch.load(here / 'weights.pt')") == {
        ("file", "a_helper.py"),
        ("file", "weights.pt"),
    }


@pytest.mark.parametrize(
    "source",
    [
        "from safetensors.torch import load_file; load_file(f'{here}/w.' + 'safetensors')",
        "from safetensors import safe_open; safe_open(here / ('w.safe' + str('tensors')), 'pt')",
        "from safetensors import safe_open; safe_open('w.safetensors', 'pt')",
    ],
)
def test_weights_that_native_code_opens_count(recorded, tmp_path, source):
    save_file({"weight": torch.ones(1)}, tmp_path / "w.safetensors")
    assert recorded(source) == {("file", "w.safetensors")}


def test_a_file_that_is_looked_for_counts_before_it_exists(recorded):
    source = "(here / 'a.pt').exists(); os.path.isfile('b.pt')\ntry: open('c.pt')\nexcept OSError: pass"
    assert recorded(source) == {("file", "a.pt"), ("file", "b.pt"), ("file", "c.pt")}


def test_the_environment_counts(recorded):
    assert recorded("os.getenv('WIDTH'); os.environ.get('DEPTH', 2)") == {
        ("variable", "WIDTH"),
        ("variable", "DEPTH"),
    }


def test_a_folder_of_calibration_data_counts_by_its_names_too(recorded, tmp_path):
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data/a.npy", np.ones(8))
    assert recorded("", tmp_path / "data") == {("listing", "data"), ("file", "data/a.npy")}


def test_what_the_model_writes_does_not_count(recorded):
    assert recorded("(here / 'log').write_text('a'); (here / 'log').read_text()") == set()
