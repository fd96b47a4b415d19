"""The ways to export a test. To add one, add an entry to FLOWS."""

import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Flow:
    name: str
    # Upstream's `TestFlow`, as MODULE:NAME in its `flows` package.
    upstream: str
    # What the tight tolerance is measured from: PyTorch's result, or the lowered graph's in Python,
    # with its delegates on the TOSA reference model.
    oracle: Literal["reference", "lowered"]
    # Whether a real pass needs a delegate or one of the backend's operators.
    has_backend: bool = True
    is_backend_operator: Callable[[str], bool] = lambda operator: False
    # Prefixes of the operators that the oracle computes in float before rounding, so one step may turn.
    inexact_operators: tuple[str, ...] = ()
    # Further packages whose versions change an export.
    packages: tuple[str, ...] = ()

    def load(self) -> Any:
        return pkgutil.resolve_name(f"executorch.backends.test.suite.flows.{self.upstream}")


def _arm(name: str, *packages: str) -> Flow:
    return Flow(
        name,
        f"arm:{name.upper()}_FLOW",
        oracle="lowered",
        # Left in float between partitions. An average of steps can be an exact tie.
        inexact_operators=("aten::avg_pool2d", "aten::upsample_bilinear2d"),
        packages=("tosa-tools", *packages),
    )


FLOWS = {
    flow.name: flow
    for flow in (
        Flow("portable", "portable:PORTABLE_TEST_FLOW", oracle="reference", has_backend=False),
        Flow(
            "cortex_m",
            "cortex_m:CORTEX_M_TEST_FLOW",
            oracle="lowered",
            is_backend_operator=lambda name: name.startswith("cortex_m::") and "quantize_per_" not in name,
            inexact_operators=("cortex_m::softmax", "cortex_m::quantized_avg_pool2d"),
        ),
        _arm("arm_ethos_u55", "ethos-u-vela"),
        _arm("arm_ethos_u85", "ethos-u-vela"),
        _arm("arm_tosa_fp"),
        _arm("arm_tosa_int"),
        _arm("arm_vgf_fp", "ai-ml-sdk-model-converter"),
        _arm("arm_vgf_int", "ai-ml-sdk-model-converter"),
    )
}
