"""Holds the docs to the product. What needs Zephyr is in `tests/zephyr/pytest/test_manual_examples.py`."""

import os
import re
import shutil
import subprocess
import sys

import manual
import numpy as np
import pytest
import torch

# These take hours or gigabytes, and have tests of their own.
ONLY_PARSED = ("setup", "suite")
# Set-up, which CI itself and `test_installing.py` carry out.
SET_UP = ("cargo", "cd", ".", "export")


def anchors(path):
    titles = re.findall(r"(?m)^#+ (.*)", path.read_text())
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    for page in [*manual.PAGES, manual.ROOT / "CHANGELOG.md", manual.ROOT / "models/README.md"]:
        for name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"


def test_the_docs_and_kconfig_have_the_same_options():
    kconfig = "".join(path.read_text() for path in (manual.ROOT / "zephyr").glob("Kconfig*"))
    defined = set(re.findall(r"config (EXECUTORCH\w*)", kconfig))
    docs = "".join(path.read_text() for path in manual.PAGES if path.stem != "from-upstream")
    assert {name for name in re.findall(r"CONFIG_(EXECUTORCH\w*)", docs) if name[-1] != "_"} <= defined
    # A table's heading has the start of each name.
    words = set(re.findall(r"[A-Z][A-Z0-9_]+", docs))
    settable = re.findall(r'config (EXECUTORCH\w+)\n\t(?:bool|int|string) "', kconfig)
    assert len(settable) > 50
    assert [name for name in settable if not any(f"CONFIG_{name}".endswith(word) for word in words)] == []


def test_every_example_is_run_or_is_taken_from_code_that_is():
    sources = " ".join("".join((manual.ROOT / name).read_text() for name in manual.SOURCES).split())
    run = [manual.example(name) for name in manual.RUN]
    for code in manual.blocks("c", "rust", "python"):
        assert code in run or " ".join(code.split()) in sources, code


@pytest.fixture
def shell(rushlight, tmp_path):
    """Runs a command as the docs have it, among the files that they assume."""
    (tmp_path / "models").symlink_to(manual.ROOT / "models")
    shutil.copy(manual.ROOT / "tests/older-exporter/ds_cnn/cortex-m/model.pte", tmp_path)
    draw = np.random.default_rng(0)
    np.save(tmp_path / "digit.npy", draw.random((1, 1, 28, 28)))
    np.save(tmp_path / "images.npy", draw.random((3, 1, 49, 10)))
    np.save(tmp_path / "labels.npy", np.arange(3))
    draw.random(490, np.float32).tofile(tmp_path / "in.bin")
    path = f"{rushlight.parent}:{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "RUSHLIGHT_PYTHON": sys.executable}

    def run(*command):
        options = {"cwd": tmp_path, "env": environment, "stdin": subprocess.DEVNULL, "timeout": 900}
        done = subprocess.run(command, capture_output=True, text=True, **options)
        assert done.returncode == 0, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout

    return run


@pytest.mark.parametrize("page", [page.stem for page in manual.PAGES if manual.commands(page.stem)])
def test_a_pages_commands_succeed(page, shell):
    if page == "vgf" and not os.environ.get("RUSHLIGHT_REQUIRE_VGF"):
        pytest.skip("it needs `rushlight setup --vgf`")
    for command in manual.commands(page):
        if command[0] == "rushlight" and (command[1] in ONLY_PARSED or manual.needs_a_board(command)):
            shell(*command, "--help")
        elif command[0] not in ("west", *SET_UP) and "../../models/digits.py" not in command:
            shell(*command)


def test_the_model_file_exports(shell, tmp_path):
    (tmp_path / "spotter.py").write_text(manual.example("model_python"))
    (tmp_path / "network.py").write_text("import torch\nKeywordSpotter = lambda: torch.nn.Linear(8, 4)\n")
    torch.save(torch.nn.Linear(8, 4).state_dict(), tmp_path / "weights.pt")
    np.save(tmp_path / "clips.npy", torch.randn(16, 8).numpy())
    shell("rushlight", "export", "spotter.py", "--target=cortex-m55", "-o", "spotter.pte")


def test_the_inspector_reads_a_profile(shell):
    shell("rushlight", "profile", "model.pte", "--etdump=model.etdump", "--debug-buffer=tensors.bin")
    assert "quantized_conv2d" in shell(sys.executable, "-c", manual.example("inspector_python"))
