"""How close an output must be."""

import numpy as np

from rushlight.suite.case import Array, Case, Node
from rushlight.suite.compare import Tolerance, distances, magnitudes
from rushlight.suite.flows import Flow

EXACT = Tolerance()
# What upstream's runner allows between any runtime and the reference.
UPSTREAM = Tolerance(absolute=0.1, relative=0.04)

_RELATIVE = {
    "bfloat16": 1.6e-2,
    "float16": 2e-3,
    "float32": 1e-5,
    "float64": 1e-12,
    "complex64": 1e-5,
    "complex128": 1e-12,
}
# A long computation may be this many times as far from PyTorch as PyTorch is from its own float64 result,
_NOISE_FACTOR = 8
# up to this many times the dtype's tolerance: next to a jump, as in `floor`, that distance is not rounding.
_NOISE_LIMIT = 100


def tight(case: Case, flow: Flow) -> list[Tolerance]:
    """A tolerance for each output of the flow's oracle."""
    expected, dtypes = case.values(flow.oracle), case.dtypes[flow.oracle]
    precise = case.values("float64") if "float64" in case.dtypes else expected
    tolerances = list(map(_rounding, expected, precise, dtypes))
    if flow.oracle == "reference":
        return tolerances
    return [_quantised(case, flow, *each) for each in zip(case.output_nodes(), tolerances, strict=True)]


def _rounding(expected: Array, precise: Array, dtype: str) -> Tolerance:
    sizes = magnitudes(expected)
    if dtype not in _RELATIVE or not sizes.any():
        return EXACT
    # A sum that cancels keeps the error of its terms. A fixed floor would pass any small output.
    typical = float(np.quantile(sizes[sizes > 0], 0.5, method="lower"))
    noise = _NOISE_FACTOR * float((distances(expected, precise) / (sizes + typical)).max())
    relative = _RELATIVE[dtype]
    if noise <= _NOISE_LIMIT * relative:
        relative = max(relative, noise)
    return Tolerance(relative * typical, relative)


def _quantised(case: Case, flow: Flow, output: Node, rounding: Tolerance) -> Tolerance:
    ancestors = list(case.ancestors(output))
    tolerance = EXACT if _is_dequantise(output) else rounding
    if not any(node.operator.startswith(flow.inexact_operators) for node in ancestors):
        return tolerance
    step = next((float(node.arguments[1]) for node in ancestors if _is_dequantise(node)), 1.0)
    # Neighbouring steps are not exactly one scale apart once rounded to float.
    return Tolerance(tolerance.absolute + 1.001 * step, tolerance.relative)


def _is_dequantise(node: Node) -> bool:
    return node.operator.endswith("::dequantize_per_tensor")
