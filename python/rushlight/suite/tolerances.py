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


def oracle(case: Case, flow: Flow) -> str:
    """The role of the values that the tight tolerance is measured from."""
    return "reference" if flow.oracle in case.unavailable else flow.oracle


def tight(case: Case, flow: Flow) -> list[Tolerance]:
    """A tolerance for each output."""
    role = oracle(case, flow)
    expected, dtypes = case.values(role), case.dtypes[role]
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
    tolerance = EXACT if output.dequantises else rounding
    operators = [node.operator for node in ancestors]
    in_float = any(name.startswith(flow.inexact_operators) for name in operators)
    if oracle(case, flow) == "reference":
        # The quantised graph computes every operator in float.
        in_float = any(map(flow.is_backend_operator, operators))
    if not in_float:
        return tolerance
    step = next((node.scale for node in ancestors if node.dequantises), 1.0)
    # Neighbouring steps are not exactly one scale apart once rounded to float.
    return Tolerance(tolerance.absolute + 1.001 * step, tolerance.relative)
