"""Runs a user's own export script, which writes a .pte file that nothing here can check."""

import runpy
import sys
from collections.abc import Sequence
from pathlib import Path

from rushlight.errors import ExportError, explained


def run(script: Path, arguments: Sequence[str], generated: Path) -> bytes:
    """Returns what the script wrote to `generated`. If the script fails, that file is gone."""
    script, generated = script.absolute(), generated.absolute()
    if not script.is_file():
        raise ExportError(f"there is no export script at {script}")
    if generated.suffix not in (".pte", ".bpte"):
        raise ExportError(f"the script's output must be a .pte or .bpte file, not {generated}")
    generated.parent.mkdir(parents=True, exist_ok=True)
    generated.unlink(missing_ok=True)  # An old one must not pass for the script's work.
    sys.argv = [str(script), *arguments]
    sys.path.insert(0, str(script.parent))
    try:
        with explained(f"{script} failed", "mend the script, or its arguments"):
            try:
                runpy.run_path(str(script), run_name="__main__")
            except SystemExit as end:
                if end.code:
                    raise
    except BaseException:
        generated.unlink(missing_ok=True)
        raise
    if not generated.is_file():
        raise ExportError(
            f"{script} did not write {generated}; "
            "set CONFIG_EXECUTORCH_EXPORT_PYTHON_GENERATED_OUTPUT to the file that it writes"
        )
    return generated.read_bytes()
