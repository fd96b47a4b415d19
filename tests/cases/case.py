"""How a conformance case is described."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from torch import Tensor, nn

from rushlight.targets import TARGETS, CortexM, EthosU, Portable, Quantization, Target
from rushlight.vela import BUILT_IN_CONFIG

FLOWS: dict[str, Target] = {
    "cortex-m": CortexM("cortex-m55"),
    "cortex-m-nhwc": CortexM("cortex-m55", explicit_layout=True),
    "cortex-m-int16": CortexM("cortex-m55", quantization=Quantization(int16=True)),
    "cortex-m4": CortexM("cortex-m4"),
    "cortex-m4-nhwc": CortexM("cortex-m4", explicit_layout=True),
    "ethos-u55": TARGETS["ethos-u55-128"],
    "ethos-u55-int8": EthosU(
        "ethos-u55-64",
        "Ethos_U55_High_End_Embedded",
        "Shared_Sram",
        BUILT_IN_CONFIG,
        Quantization(integer_io=True),
    ),
    "ethos-u65": TARGETS["ethos-u65-256"],
    "ethos-u85": TARGETS["ethos-u85-256"],
    "portable": Portable(),
}


class Graph(nn.Module):
    """Calls `function(*layers, *inputs)`."""

    def __init__(self, function: Callable[..., object], *layers: nn.Module) -> None:
        super().__init__()
        self.function = function
        self.layers = nn.ModuleList(layers)

    def forward(self, *inputs: Tensor) -> object:
        return self.function(*self.layers, *inputs)


@dataclass(frozen=True)
class Signature:
    """A module, whose weights the generator draws, and the shapes of its inputs."""

    module: nn.Module
    shapes: Sequence[Sequence[int]]
    # Draw inputs well away from zero, for divisors and logarithms.
    positive: bool = False
    # For float cases; the Cortex-M flows choose their own layout.
    channels_last: bool = False


@dataclass(frozen=True)
class Case:
    methods: Mapping[str, Signature]
    flows: Sequence[str]
    # Held while exporting, to reach arguments that the exporter does not write by itself.
    exporter_patch: Callable[[], AbstractContextManager[object]] = nullcontext


def case(
    flows: Sequence[str],
    forward: nn.Module | Callable[..., object],
    *shapes: Sequence[int],
    positive: bool = False,
    channels_last: bool = False,
) -> Case:
    """A case with only a `forward` method."""
    module = forward if isinstance(forward, nn.Module) else Graph(forward)
    return Case({"forward": Signature(module, shapes, positive, channels_last)}, flows)
