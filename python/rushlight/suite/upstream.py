"""What the installed ExecuTorch knows without Rushlight: its tests, its operators and its file format."""

import functools
from importlib import metadata
from pathlib import Path
from typing import Any

import yaml

_OPERATOR_LISTS = (
    "kernels/portable/functions.yaml",
    "kernels/portable/custom_ops.yaml",
    "kernels/quantized/quantized.yaml",
    "backends/cortex_m/ops/operators.yaml",
)


def _package() -> Path:
    return Path(str(metadata.distribution("executorch").locate_file("executorch"))).resolve()


def tests_folder() -> Path:
    return _package() / "backends/test/suite"


@functools.cache
def listed_operators() -> frozenset[str]:
    """Every operator for which ExecuTorch has a kernel."""
    from executorch.runtime import Runtime

    entries = (entry for name in _OPERATOR_LISTS for entry in yaml.safe_load((_package() / name).read_text()))
    names = ((entry.get("op") or entry["func"]).partition("(")[0] for entry in entries)
    # The primitive and optimised operators have no list in the wheel, but its runtime registers them.
    registered = Runtime.get().operator_registry.operator_names
    return frozenset({name if "::" in name else f"aten::{name}" for name in names} | registered)


def _method(program: Path) -> Any:
    from executorch.exir._serialize._program import deserialize_pte_binary

    [plan] = deserialize_pte_binary(program.read_bytes()).program.execution_plan
    return plan


def planned_bytes(program: Path) -> int:
    """The working memory that the exporter planned for the file."""
    return sum(_method(program).non_const_buffer_sizes)


def vela_flags(program: Path) -> list[str]:
    """What the file's delegates were compiled with."""
    specs = {spec.key: spec.value for spec in _method(program).delegates[0].compile_specs}
    return bytes(specs["compile_flags"]).decode().split()
