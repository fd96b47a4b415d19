"""Proof that the exporter wrote a wrong program. None of it comes from Rushlight."""

import json
import math
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rushlight.suite import tolerances
from rushlight.suite.case import Array, Case, Node
from rushlight.suite.compare import mismatch
from rushlight.suite.flows import Flow
from rushlight.suite.upstream import vela_flags

# An operation in Vela's listing that has two operands, and then the lines of its tensors.
_BINARY = re.compile(r"^\d+ (Add|Sub|Mul|Minimum|Maximum) .*\n((?:  [IO]FM2?: .*\n){3})", re.MULTILINE)
# A tensor that an operation writes, or that a convolution reads: its name and its whole shape.
_USE = re.compile(r"^(?:  (OFM)|\d+ Conv2D .*\n  IFM): (.*), (\[[\d, ]+\]), format", re.MULTILINE)


def of_no_meaning(case: Case, flow: Flow) -> str | None:
    """Why the program has no right result, which excuses a refusal or any outputs.

    That the graph fails in Python is not enough: PyTorch rejects some sound ones, such as int8 pooling.
    """
    if "lowered" not in case.unavailable:
        return None
    for node in case.graph.values():
        if node.dequantises and (flaw := _wrong_dtype(case, node) or _dropped_scale(case, flow, node)):
            return f"{flaw}, and the lowered graph fails in Python: {case.unavailable['lowered']}"
    return None


def of_wrong_meaning(case: Case, flow: Flow, outputs: list[Array]) -> str | None:
    """How the program differs from the model, which excuses only the outputs that the program asks for."""
    if "lowered" in case.unavailable:
        return None
    lowered = case.values("lowered")
    tight = tolerances.tight(case, flow)
    if mismatch(outputs, lowered, tight):
        return None
    allowed = tight if flow.oracle == "reference" else tolerances.UPSTREAM
    difference = mismatch(lowered, case.values("reference"), allowed)
    return difference and f"the lowered graph in Python disagrees with the reference: {difference}"


def of_undefined_result(case: Case) -> str | None:
    """That TOSA gives a delegate no result for these inputs, which excuses any outputs."""
    is_undefined = case.unavailable.get("lowered", "").endswith("TOSA_UNPREDICTABLE")
    return "the TOSA reference model calls a delegate's result unpredictable" if is_undefined else None


def of_wrong_stream(case: Case, flow: Flow) -> str | None:
    """How Vela's own listing of a delegate contradicts itself, which excuses any outputs."""
    if "ethos-u-vela" not in flow.packages:
        return None
    for graph in sorted(case.folder.glob("partition_*.tosa")):
        listing = _vela_listing(graph, vela_flags(case.program))
        if flaw := misshapen_operand(listing) or shrunken_input(listing):
            return f"in Vela's listing of {graph.name}, {flaw}"
    return None


def misshapen_operand(listing: str) -> str | None:
    for name, tensors in _BINARY.findall(listing):
        *operands, result = map(json.loads, re.findall(r"(\[[\d, ]+\]), format", tensors))
        for operand in operands:
            if any(size not in (1, full) for size, full in zip(operand[::-1], result[::-1], strict=False)):
                return f"{name} makes {result} from an operand of {operand}"
    return None


def shrunken_input(listing: str) -> str | None:
    """A slice keeps its whole tensor's shape in the listing, unless it has lost the strides."""
    written: dict[str, list[int]] = {}
    for is_written, name, text in _USE.findall(listing):
        shape = json.loads(text)
        if is_written:
            written[name] = shape
        elif math.prod(shape) < math.prod(written.get(name, shape)):
            return f"{name} is written as {written[name]}, and a convolution takes all of it to be {shape}"
    return None


def _vela_listing(graph: Path, flags: list[str]) -> str:
    with tempfile.TemporaryDirectory() as folder:
        options = [*flags, "--verbose-high-level-command-stream", f"--output-dir={folder}"]
        command = [sys.executable, "-m", "ethosu.vela", *options, str(graph)]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def _wrong_dtype(case: Case, dequantise: Node) -> str | None:
    [given] = case.graph[dequantise.inputs[0]].dtypes
    declared = dequantise.arguments[5].removeprefix("torch.")
    return f"{dequantise.operator} for {declared} is given {given}" if given != declared else None


def _dropped_scale(case: Case, flow: Flow, dequantise: Node) -> str | None:
    """Finds integers that change their scale on a way where no operator is told of either scale."""
    way = list(_chain(case, dequantise))
    if not way or not way[-1].quantises or any(flow.is_backend_operator(node.operator) for node in way):
        return None
    before, after = way[-1].scale, dequantise.scale
    operators = ", ".join(node.operator for node in reversed(way[:-1]))
    return f"nothing in [{operators}] rescales from {before:.4g} to {after:.4g}" if before != after else None


def _chain(case: Case, node: Node) -> Iterator[Node]:
    """Walks back through nodes of one input, as far as the one that quantises."""
    while len(node.inputs) == 1 and not node.quantises:
        node = case.graph[node.inputs[0]]
        yield node
