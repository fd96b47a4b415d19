"""Looks for proof, from sources other than Rushlight, that the exporter wrote a wrong program."""

from rushlight.suite import tolerances
from rushlight.suite.case import Array, Case
from rushlight.suite.compare import mismatch
from rushlight.suite.flows import Flow


def for_refusal(case: Case) -> str | None:
    if reason := case.unavailable.get("lowered"):
        return f"the lowered graph fails in Python: {reason}"
    if difference := mismatch(case.values("lowered"), case.values("reference"), tolerances.UPSTREAM):
        return f"the lowered graph in Python disagrees with the reference: {difference}"
    return None


def for_outputs(case: Case, flow: Flow, outputs: list[Array]) -> str | None:
    """A wrong program excuses only the outputs that it asks for."""
    if "lowered" in case.unavailable:
        return None
    tight = tolerances.tight(case, flow)
    lowered = case.values("lowered")
    if mismatch(outputs, lowered, tight):
        return None
    allowed = tight if flow.oracle == "reference" else tolerances.UPSTREAM
    if difference := mismatch(lowered, case.values("reference"), allowed):
        return f"the lowered graph in Python disagrees with the reference: {difference}"
    return None
