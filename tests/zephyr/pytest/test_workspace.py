"""A new west workspace that names this repository by a git URL, as a user's would."""

import os
import shutil
import subprocess
from pathlib import Path

import harness
import pytest
from application import slow

MANIFEST = """\
manifest:
  projects:
    - name: rushlight
      url: file://{repository}
      revision: main
      path: modules/lib/rushlight
"""
# Zephyr and its modules are copied from the workspace that the tests run in.
LINKED = "    - name: {name}\n      url: file://{folder}\n      path: {path}\n"


def west(folder: Path, *arguments: str | Path) -> str:
    kept = {name: value for name, value in os.environ.items() if "ZEPHYR_MODULES" not in name}
    for name in ("RUSHLIGHT_COMMAND", "RUSHLIGHT_CARGO_BUILD_DIR", "PYTHONPATH"):
        kept.pop(name, None)
    kept["ZEPHYR_BASE"] = str(folder / "zephyr")
    done = subprocess.run(["west", *arguments], cwd=folder, env=kept, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def workspace(tmp_path_factory: pytest.TempPathFactory) -> Path:
    top, repository = tmp_path_factory.mktemp("workspace"), tmp_path_factory.mktemp("repository")
    git = ["git", "-C", str(repository), "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "init", "--quiet", "--initial-branch=main"], check=True)
    subprocess.run([*git, f"--work-tree={harness.ROOT}", "add", "--all"], check=True)
    subprocess.run([*git, "commit", "--quiet", "--message=Copy"], check=True)

    manifest = MANIFEST.format(repository=repository)
    for name in ("zephyr", "cmsis_6", "zephyr-lang-rust"):
        listed = ["west", "list", "--format={abspath}\n{path}", name]
        folder, path = subprocess.check_output(listed, cwd=os.environ["ZEPHYR_BASE"], text=True).splitlines()
        shutil.copytree(
            folder,
            top / path,
            ignore=shutil.ignore_patterns(".git", "doc", "samples", "tests"),
            symlinks=True,
        )
        manifest += LINKED.format(name=name, folder=folder, path=path)
        manifest += "      west-commands: scripts/west-commands.yml\n" * (name == "zephyr")
    shutil.copytree(harness.ROOT / "examples", top / "product", ignore=shutil.ignore_patterns("embassy"))
    (top / "product/west.yml").write_text(manifest)
    west(top, "init", "--local", "product")
    west(top, "update", "rushlight")
    return top


@slow
@pytest.mark.parametrize("language", ["c", "rust"])
def test_an_application_of_ten_lines_builds_and_runs(workspace: Path, language: str) -> None:
    build = workspace / f"build-{language}"
    west(workspace, "build", "-b", "mps3/corstone300/an547", "-d", build, f"product/zephyr-{language}")
    assert f"{workspace}/modules/lib/rushlight" in (build / "zephyr_modules.txt").read_text()
    with harness.booted(build, "mps3-an547", last_line="2 * 21") as console:
        assert console.rstrip().endswith("2 * 21 = 42")
    if language == "rust":
        west(workspace, "build", "-d", build, "-t", "clippy")
