"""The Python half of `rushlight export`."""

import argparse
import importlib.util
import io
import logging
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from pathlib import Path

from rushlight.dependencies import make_rule, recorded_files
from rushlight.errors import ExportError
from rushlight.targets import find_target


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m rushlight", description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--target", required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--rushlight", type=Path, required=True, help="the command that runs the check")
    parser.add_argument("--depfile", type=Path)
    parser.add_argument("--verbose", action="store_true")
    options = parser.parse_args(arguments)
    try:
        _export(options)
    except ExportError as error:
        if options.verbose:
            traceback.print_exc()
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _export(options: argparse.Namespace) -> None:
    target = find_target(options.target)
    for path in filter(None, (options.output, options.depfile)):
        if path.resolve() == options.model.resolve():
            raise ExportError(f"writing {path} would overwrite the model file")
    # The model file may change the working directory.
    output, executor_command = options.output.absolute(), options.rushlight.absolute()
    depfile = options.depfile and options.depfile.absolute()

    if not importlib.util.find_spec("executorch"):
        raise ExportError(
            f"{sys.executable} has no ExecuTorch; run `cargo xtask setup`, or install python/requirements.txt"
        )
    # PyTorch and the exporter take seconds to import, so each waits until it is needed.
    from rushlight.model import load_model

    with recorded_files() as dependencies:
        model = load_model(options.model)
    with nullcontext() if options.verbose else _silenced():
        from rushlight.executor import Executor
        from rushlight.export import export

        result = export(model, target, Executor(executor_command))

    if depfile:
        _write_whole(depfile, make_rule(output, dependencies))
    _write_whole(output, result.pte)
    print(f"Exported {options.model} for {options.target} to {options.output} ({len(result.pte):,} bytes)")
    for line in result.summary:
        print(f"  {line}")


@contextmanager
def _silenced() -> Iterator[None]:
    """Hides the exporter's warnings and graph dumps, which concern its own developers."""
    logging.disable()
    try:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _write_whole(path: Path, content: bytes) -> None:
    """Leaves either the old file or the complete new one, whatever interrupts it."""
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_bytes(content)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise ExportError(f"cannot write {path}: {error.strerror}") from error


if __name__ == "__main__":
    sys.exit(main())
