"""What a model can be exported for: one type for each backend, and the table of named targets.

`targets.json` is that table. The `rushlight-spec` crate has the same types, and the command reads the
same file, applies the user's options and hands the result back here in the form of one of its rows.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rushlight import vela


@dataclass(frozen=True)
class Quantization:
    per_channel: bool = True
    # For activations. Cortex-M has an int16 operator only for division.
    int16: bool = False
    # The program takes and gives integers, without its outer quantise and dequantise steps.
    integer_io: bool = False


@dataclass(frozen=True)
class Portable:
    """Float operators, for any core."""

    quantization: None = None


@dataclass(frozen=True)
class CortexM:
    """Int8 operators, with their constants prepared for one core."""

    name: str
    # Keep tensors contiguous and transpose around convolutions, rather than use dim orders.
    explicit_layout: bool = False
    quantization: Quantization = Quantization()


@dataclass(frozen=True)
class EthosU:
    """Command streams from Vela, for one NPU in one memory system."""

    npu: str
    system_config: str
    memory_mode: str
    config: str
    quantization: Quantization = Quantization()
    delegate: bool = True

    def __post_init__(self) -> None:
        if self.config != vela.BUILT_IN_CONFIG or vela.is_installed():
            vela.require_settings(self.config, self.npu, self.system_config, self.memory_mode)


@dataclass(frozen=True)
class Tosa:
    """TOSA graphs of one version and profile, such as TOSA-1.0+INT."""

    tosa: str
    quantization: Quantization | None = None
    delegate: bool = True


@dataclass(frozen=True)
class Vgf:
    """TOSA graphs converted for Vulkan."""

    tosa: str
    quantization: Quantization | None = None
    delegate: bool = True


Delegated = EthosU | Tosa | Vgf
Target = Portable | CortexM | Delegated

_BACKENDS: dict[str, type[Target]] = {
    "portable": Portable,
    "cortex-m": CortexM,
    "ethos-u": EthosU,
    "tosa": Tosa,
    "vgf": Vgf,
}


def from_row(row: Mapping[str, Any]) -> Target:
    fields = dict(row["spec"])
    if (quantization := row.get("quantization")) is not None:
        fields["quantization"] = Quantization(**quantization)
    if not row.get("delegate", True):
        fields["delegate"] = False
    return _BACKENDS[fields.pop("backend")](**fields)


TABLE = Path(__file__).with_name("targets.json")
TARGETS: dict[str, Target] = {row["name"]: from_row(row) for row in json.loads(TABLE.read_bytes())}
