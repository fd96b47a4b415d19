"""Notes on a graph's nodes that survive every later stage: where each came from, and why it is float."""

import re
import traceback
from pathlib import Path

from torch.fx import GraphModule, Node

from rushlight.errors import is_users_file

_FRAME = re.compile(r'File "(.+)", line (\d+), in .*\n\s*(.*)')


def _note(node: Node, name: str) -> str:
    return str(node.meta.get("custom", {}).get(f"rushlight_{name}", ""))


def _add_notes(node: Node, **notes: str) -> None:
    # Copies of a graph share this dictionary, so it is replaced and never changed.
    added = {f"rushlight_{name}": text for name, text in notes.items()}
    node.meta["custom"] = node.meta.get("custom", {}) | added


def unshared(graph: GraphModule) -> GraphModule:
    """The parts of a decomposed node share its notes, to which a quantiser adds its verdict on each."""
    for node in graph.graph.nodes:
        _add_notes(node)
    return graph


def record(node: Node) -> None:
    """Notes the operator, layer and source line of a freshly traced node."""
    if _note(node, "operator"):
        return
    layers = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    frames = _FRAME.findall(node.meta.get("stack_trace") or "")
    lines = [f"{file}:{number}: {code}" for file, number, code in frames if is_users_file(Path(file))]
    name = getattr(node.target, "__name__", str(node.target)).partition(".")[0]
    _add_notes(node, operator=name, layer=layers[-1] if layers else "", line=lines[-1] if lines else "")


def operator(node: Node) -> str:
    """The operator as the user's model called it."""
    return _note(node, "operator") or node.name


def layer(node: Node) -> str:
    """The path of the innermost module, such as `features.3.conv`. It is empty for the outermost."""
    return _note(node, "layer")


def describe(node: Node) -> str:
    return operator(node) + (f" in layer '{layer(node)}'" if layer(node) else "")


def source_line(node: Node) -> str:
    """A last line for a message, if the node came from the user's own code."""
    return f"\n  at {line}" if (line := _note(node, "line")) else ""


def of_failure(error: BaseException | None) -> Node | None:
    """The user's operator that a pass was working on when it raised. Passes call it `node`, or `n`."""
    found = None
    while error:
        for frame, _ in traceback.walk_tb(error.__traceback__):
            for value in map(frame.f_locals.get, ("node", "n")):
                if isinstance(value, Node) and _note(value, "operator"):
                    found = value
        error = error.__cause__
    return found


def keep_in_float(node: Node, reason: str) -> None:
    _add_notes(node, kept="yes", reason=reason)


def is_kept_in_float(node: Node) -> bool:
    return bool(_note(node, "kept"))


def explain_fallback(node: Node, reason: str) -> None:
    """The first reason given stands."""
    if not fallback_reason(node):
        _add_notes(node, reason=reason)


def fallback_reason(node: Node) -> str:
    return _note(node, "reason")
