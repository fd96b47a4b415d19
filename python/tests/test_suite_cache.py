from dataclasses import replace
from importlib import metadata
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rushlight.suite.cache import Cache, default_root, fingerprint
from rushlight.suite.case import Case
from rushlight.suite.export import Subtest, export, seed
from rushlight.suite.flows import FLOWS

PORTABLE = FLOWS["portable"]


def writes(text):
    return lambda folder: (folder / "file").write_text(text)


def test_a_case_is_filled_once(tmp_path):
    first = Cache(tmp_path).case("f.py::test_x", 0, writes("first"))
    assert Cache(tmp_path).case("f.py::test_x", 0, pytest.fail) == first
    assert (first / "file").read_text() == "first"


def test_every_subtest_has_its_own_folder_inside_the_cache(tmp_path):
    keys = [("f.py::x", 0), ("f.py::x", 1), ("g.py::x", 0), ("f.py::x[a]", 0), ("f.py::x[../a]", 0)]
    folders = {Cache(tmp_path).case(*key, writes("")) for key in keys}
    assert len(folders) == len(keys)
    assert folders == set(tmp_path.iterdir())


def test_an_interrupted_export_leaves_nothing(tmp_path):
    def interrupted(folder):
        writes("half")(folder)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Cache(tmp_path).case("test", 0, interrupted)
    assert not list(tmp_path.iterdir())


def test_of_two_racing_exports_the_first_to_finish_stays(tmp_path):
    def overtaken(folder):
        writes("slow")(folder)
        Cache(tmp_path).case("test", 0, writes("fast"))

    folder = Cache(tmp_path).case("test", 0, overtaken)
    assert (folder / "file").read_text() == "fast"
    assert list(tmp_path.iterdir()) == [folder]


def test_the_key_follows_the_exporting_code_but_not_its_comments(tmp_path):
    def key(source):
        (tmp_path / "export.py").write_text(source)
        return fingerprint(PORTABLE, tmp_path / "export.py")

    assert key("x = 1") == key("x = (\n    1  # One.\n)") != key("x = 2")


def test_the_key_follows_the_flow_and_the_packages(monkeypatch):
    before = fingerprint(PORTABLE)
    assert fingerprint(FLOWS["cortex_m"]) != before
    assert fingerprint(replace(PORTABLE, packages=("pytest",))) != before
    version = metadata.version
    monkeypatch.setattr(metadata, "version", lambda name: "0" if name == "torch" else version(name))
    assert fingerprint(PORTABLE) != before


def test_the_environment_names_the_folder(monkeypatch, tmp_path):
    monkeypatch.setenv("RUSHLIGHT_CACHE", str(tmp_path))
    assert Cache.of(PORTABLE, default_root()).folder.parent == tmp_path / "suite"


def failing_flow(error):
    def tester_factory(model, inputs):
        raise error

    return SimpleNamespace(tester_factory=tester_factory)


def test_a_failure_of_the_exporter_is_saved(tmp_path):
    export(Subtest(torch.nn.ReLU(), (torch.ones(2),), False, None), failing_flow(ValueError("no")), tmp_path)
    assert Case(tmp_path).failure == {"stage": "prepare", "message": "ValueError: no"}


@pytest.mark.parametrize("error", [OSError("disk full"), MemoryError(), ImportError("no such package")])
def test_a_failure_of_the_machine_is_not(tmp_path, error):
    with pytest.raises(type(error)):
        export(Subtest(torch.nn.ReLU(), (torch.ones(2),), False, None), failing_flow(error), tmp_path)
    assert not list(tmp_path.iterdir())


def test_an_export_is_repeatable_and_leaves_the_tests_state_alone(tmp_path):
    class InPlace(torch.nn.Module):
        def forward(self, x):
            return x.relu_()

    example = torch.tensor([-1.0, 2.0])
    subtest = Subtest(InPlace(), (example,), True, None)
    folders = [tmp_path / "a", tmp_path / "b"]
    for folder in folders:
        folder.mkdir()
        seed("test")
        state = torch.get_rng_state()
        export(subtest, PORTABLE.load(), folder)
        assert torch.equal(torch.get_rng_state(), state)
    first, second = map(Case, folders)
    assert example.tolist() == [-1, 2] != first.values("input")[0].tolist()
    assert np.array_equal(first.values("input"), second.values("input"))
    assert first.program.read_bytes() == second.program.read_bytes()
