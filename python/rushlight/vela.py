"""Vela, the Ethos-U compiler: its configuration file, and watching the exporter run it."""

import configparser
import importlib.util
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from rushlight.errors import ExportError

BUILT_IN_CONFIG = "Arm/vela.ini"


def is_installed() -> bool:
    return importlib.util.find_spec("ethosu") is not None


def config_path(config: str) -> Path:
    if config != BUILT_IN_CONFIG:
        return Path(config).absolute()
    package = importlib.util.find_spec("ethosu")
    assert package and package.submodule_search_locations
    return Path(next(iter(package.submodule_search_locations)), "config_files", config)


def recorded_name(config: str) -> str:
    """What the .pte file calls the configuration. The exporter would split a path at its spaces."""
    return config if config == BUILT_IN_CONFIG else re.sub(r"\s", "_", Path(config).name)


def require_settings(config: str, npu: str, system_config: str, memory_mode: str) -> None:
    """Raises ExportError unless the configuration file has both settings, and they suit the NPU."""
    parser = configparser.ConfigParser()
    try:
        parser.read_string(config_path(config).read_text(), config)
    except (OSError, UnicodeError, configparser.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else str(error).partition("\n")[0]
        raise ExportError(f"cannot read the Vela configuration {config}: {cause}") from error

    product = npu.split("-")[1].upper()
    for kind, meaning, wanted in (
        ("System_Config.", "system configuration", system_config),
        ("Memory_Mode.", "memory mode", memory_mode),
    ):
        names = [section.removeprefix(kind) for section in parser.sections() if section.startswith(kind)]
        if config == BUILT_IN_CONFIG:
            names = [name for name in names if _suits(product, name)]
        if wanted not in names:
            choices = f"choose one of {', '.join(names)}" if names else f"add a [{kind}{wanted}] section"
            raise ExportError(f"{config} has no {meaning} '{wanted}' for {npu}; {choices}")


def _suits(product: str, setting: str) -> bool:
    if setting.startswith("Ethos_"):
        return setting.startswith(f"Ethos_{product}_")
    # That mode keeps tensors behind the second bus port, through which a U55 can only read.
    return not (product == "U55" and setting.startswith("Dedicated_Sram"))


@contextmanager
def watched(config: str) -> Iterator[list[str]]:
    """Gives Vela the real path of `config`, reports its failures, and collects what each run prints."""
    from ethosu.vela import vela

    compile_graph = vela.main
    logs: list[str] = []

    def run(arguments: list[str]) -> None:
        if config != BUILT_IN_CONFIG:
            real = f"--config={config_path(config)}"
            arguments = [real if each.startswith("--config=") else each for each in arguments]
        with redirect_stdout(io.StringIO()) as log, redirect_stderr(log):
            try:
                status = compile_graph(arguments)
            except SystemExit as refusal:
                status = refusal.code
        logs.append(log.getvalue())
        if status:
            last_line = log.getvalue().strip().rpartition("\n")[2]
            raise ExportError(f"Vela cannot compile the model: {last_line or status}")

    with mock.patch.object(vela, "main", run):
        yield logs
