"""What a model can be exported for, under the names that Arm's aot_arm_compiler uses."""

from dataclasses import dataclass

from rushlight.errors import ExportError


@dataclass(frozen=True)
class Portable:
    """Float operators, for any core."""


@dataclass(frozen=True)
class CortexM:
    """Int8 operators, with their constants prepared for one core."""

    name: str
    # Keep tensors contiguous and transpose around convolutions, rather than use dim orders.
    explicit_layout: bool = False
    # Use int16 activations. Only division has an int16 operator, so the rest stays in float.
    int16: bool = False


Target = Portable | CortexM

_CORES = ("m0", "m0plus", "m3", "m4", "m7", "m23", "m33", "m35p", "m55", "m85")
TARGETS: dict[str, Target] = {"portable": Portable()}
TARGETS |= {f"cortex-{core}": CortexM(f"cortex-{core}") for core in _CORES}


def find_target(name: str) -> Target:
    if name not in TARGETS:
        raise ExportError(f"unknown target '{name}'; choose one of {', '.join(TARGETS)}")
    return TARGETS[name]
