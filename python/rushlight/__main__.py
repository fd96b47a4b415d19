"""The Python half of `rushlight export`, which has the options and the cache, and writes the files.

Standard input brings a request, as a line of JSON, and closes if the command dies. Standard output takes
a line of JSON back: an `error`, or the `summary`, the `dependencies` and the lengths of the `files`
that follow it. The first file is the program.
"""

import argparse
import importlib.util
import json
import logging
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from rushlight import script, targets, vela
from rushlight.dependencies import Recorder
from rushlight.errors import ExportError, explained

Files = dict[str, bytes]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m rushlight", description=__doc__)
    parser.add_argument("--rushlight", type=Path, required=True, help="the command that runs the check")
    command = parser.parse_args().rushlight
    request = json.loads(sys.stdin.readline())
    replies = _take_over_standard_streams()
    recorder, files = Recorder(), Files()
    try:
        with explained("the export failed", "--verbose shows the whole traceback"):
            summary, files = (
                _run_script(request, recorder) if "script" in request else _export(request, command, recorder)
            )
        reply: dict[str, Any] = {
            "summary": summary,
            "dependencies": [asdict(each) for each in recorder.dependencies()],
            "files": [(name, len(content)) for name, content in files.items()],
        }
    except ExportError as error:
        if request["verbose"]:
            traceback.print_exc()
        reply = {"error": str(error)}
    except KeyboardInterrupt:
        sys.exit(130)
    with os.fdopen(replies, "wb") as stream:
        stream.writelines([json.dumps(reply).encode(), b"\n", *files.values()])


def _take_over_standard_streams() -> int:
    """Keeps the user's code and its children off the two pipes. Returns the one for replies."""
    requests, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def stop(*_: object) -> None:
        # Ctrl-C arrives twice: from the terminal, and as the command's death.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise KeyboardInterrupt

    def stop_with_the_command() -> None:
        os.read(requests, 1)
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, stop)
    threading.Thread(target=stop_with_the_command, daemon=True).start()
    return replies


def _run_script(request: Mapping[str, Any], recorder: Recorder) -> tuple[list[str], Files]:
    recorder.add(request["script"])
    with recorder.opened_files():
        program = script.run(Path(request["script"]), request["arguments"], Path(request["generated"]))
    return ["not checked against PyTorch: the script keeps its model to itself"], {"program": program}


def _export(request: Mapping[str, Any], command: Path, recorder: Recorder) -> tuple[list[str], Files]:
    target = targets.from_row(request["target"])
    if isinstance(target, targets.EthosU):
        recorder.add(vela.config_path(target.config))
    if not importlib.util.find_spec("executorch"):
        raise ExportError(f"{sys.executable} has no ExecuTorch; run `rushlight setup`")
    if not request["verbose"]:
        logging.disable()
        warnings.simplefilter("ignore")
    # PyTorch and the exporter take seconds to import, so each waits until it is needed.
    from rushlight.sources import load_model

    start, sys.dont_write_bytecode = Path.cwd(), True
    with recorder.opened_files(), recorder.named_files():
        model = load_model(request["model"], list(map(Path, request["calibration_data"])))
    os.chdir(start)
    sys.dont_write_bytecode = False
    model = replace(model, keep_float=request["keep_float"])

    with nullcontext() if request["verbose"] else _silenced():
        from rushlight import export, haste
        from rushlight.executor import Executor

        haste.tune_process()
        result = export.export(model, target, Executor(command, request["target"]["core"]))
        files = {"program": export.bundled(result) if request["bundle"] else result.pte}
        return result.summary, files | (
            export.intermediates(model, target, result) if request["intermediates"] else {}
        )


@contextmanager
def _silenced() -> Iterator[None]:
    """Hides the exporter's graph dumps, native code's included, which concern its own developers."""

    def send_output_to(descriptor: int) -> None:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
            os.dup2(descriptor, stream.fileno())

    visible = os.dup(2)
    send_output_to(os.open(os.devnull, os.O_WRONLY))
    try:
        yield
    finally:
        send_output_to(visible)


if __name__ == "__main__":
    main()
