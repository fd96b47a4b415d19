"""Runs ExecuTorch's backend test suite on Rushlight. Exits with 1 if Rushlight got something wrong."""

import argparse
import importlib.util
import logging
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from rushlight.suite.cache import default_root
from rushlight.suite.flows import FLOWS
from rushlight.suite.settings import Settings

_WRONG_USAGE = 2
_INCOMPLETE = 3


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    suites = list(dict.fromkeys(options.suite or ["operators"]))
    needed = ["executorch", "pytest"]
    needed += ["xdist"] if options.jobs > 1 else []
    needed += ["torchaudio", "torchvision"] if "models" in suites else []
    if missing := [name for name in needed if not importlib.util.find_spec(name)]:
        return _incomplete(f"{sys.executable} has no {', '.join(missing)}; run `rushlight setup --suite`")
    if not (command := shutil.which(options.rushlight)):
        parser.error(f"{options.rushlight} is not a command")
    # The command knows the cores, and checks an option's value before it gives help.
    probe = subprocess.run([command, "run", f"--on={options.on}", "--help"], capture_output=True, text=True)
    if probe.returncode == _WRONG_USAGE:
        parser.error(probe.stderr.removeprefix("error: ").partition("\n")[0])
    flows = list(dict.fromkeys(options.flow or FLOWS))
    no_vgf = options.no_vgf if options.on == "host" else "VGF runs only on the host"
    if no_vgf and (vgf := [name for name in flows if name.startswith("arm_vgf")]):
        if options.flow:
            return _incomplete(f"{vgf[0]} cannot run: {no_vgf}")
        print(f"note: leaving out {' and '.join(vgf)}: {no_vgf}", file=sys.stderr)
        flows = [name for name in flows if name not in vgf]
    mode = options.mode or ("both" if options.on == "host" else "loaded")
    settings = Settings(
        command=str(Path(command).absolute()),
        cache=str(default_root()),
        flows=flows,
        where=options.on,
        modes=["baked", "loaded"] if mode == "both" else [mode],
        filter=options.filter,
        sample=options.sample,
        shard=options.shard[0],
        shards=options.shard[1],
    )
    try:
        return _run(suites, settings, options.jobs, options.report)
    except OSError as error:
        return _incomplete(str(error))
    except KeyboardInterrupt:
        return 130


def _run(suites: list[str], settings: Settings, jobs: int, folder: Path) -> int:
    # These need the packages whose presence `main` checks.
    from rushlight.suite import reports
    from rushlight.suite.progress import Progress
    from rushlight.suite.results import Result
    from rushlight.suite.session import Session

    folder.mkdir(parents=True, exist_ok=True)
    # The exporter's warnings concern its own developers.
    logging.disable()
    session = Session(Progress(sys.stderr))
    session.run(suites, settings, jobs)
    if not session.records and not session.problems:
        print("error: no test matches these options", file=sys.stderr)
        return _WRONG_USAGE

    title = f"Backend tests: {' and '.join(suites)} on {settings.where}, {' and '.join(settings.modes)}"
    reports.write_all(folder, title, session.records)
    print(f"\n{title}\n")
    for name, *cells in reports.summary(session.records):
        print(f"{name:24}" + "".join(f"{cell:>14}" for cell in cells))
    print(f"\nThe reports are in {folder}")

    results = {record.result for record in session.records}
    problems = session.problems + (["some tests have no verdict"] if Result.NO_VERDICT in results else [])
    status = _incomplete("\n".join(problems)) if problems else 0
    return 1 if Result.FAIL in results else status


def _incomplete(reason: str) -> int:
    print(f"error: {reason}", file=sys.stderr)
    return _INCOMPLETE


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="rushlight suite", description=__doc__)
    add = parser.add_argument
    add("--rushlight", required=True, help=argparse.SUPPRESS)
    add("--no-vgf", metavar="REASON", help=argparse.SUPPRESS)
    add("--flow", action="append", choices=FLOWS, help="how to export; repeatable (default: all)")
    add("--suite", action="append", choices=("operators", "models"), help="repeatable (default: operators)")
    add("--filter", type=_pattern, default="", metavar="REGEX", help="only the tests whose ID contains it")
    add("--sample", action="store_true", help="only the fixed sample of operator tests that CI runs")
    add("--shard", type=_shard, default=(1, 1), metavar="K/N", help="only the Kth of N parts, from 1")
    add("--on", default="host", metavar="WHERE", help="host (default), or a core such as cortex-m55")
    add("--mode", choices=("baked", "loaded", "both"), help="default: both on the host, loaded on a core")
    add("-j", "--jobs", type=_positive, default=1, metavar="N", help="worker processes (default: 1)")
    add("--report", type=Path, default="suite-report", metavar="DIR", help="default: %(default)s")
    return parser


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from error


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 up")
    return int(text)


def _shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError("expected K/N with K from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


if __name__ == "__main__":
    sys.exit(main())
