"""Carries a model's mutable buffers through quantising, which would otherwise freeze them.

They become extra inputs and outputs for that long, and go back into buffers afterwards.
"""

from collections.abc import Callable, Iterable, Sequence

from torch.fx import GraphModule, Node

from rushlight import graphs, origin
from rushlight.graphs import aten
from rushlight.model import Tensors, cloned

REASON = "it carries state, which int8 would clip or stall"
# These are worth int8 even in a recurrence: their cost is large, and their results are not accumulated.
_PRODUCTS = ("conv", "linear", "matmul", "mm", "bmm", "addmm")


def writes(graph: GraphModule) -> list[Node]:
    return graphs.calls(graph, aten.copy_.default)


def detach(graph: GraphModule) -> Tensors:
    """Makes each buffer that the graph writes a last input, and its new value a last output.

    Returns their initial values.
    """
    initial, carried = [], []
    for index, write in enumerate(writes(graph)):
        buffer, value = graphs.operand(write), graphs.operand(write, 1)
        initial.append(graphs.attribute(buffer))
        carried.append(graphs.add_input(graph, f"rushlight_carried_{index}"))
        carried[-1].meta["val"] = buffer.meta["val"]
        graphs.replace(write, value)
        graphs.set_outputs(graph, [*graphs.outputs(graph), value])
        graphs.replace(buffer, carried[-1])
    updated = graphs.outputs(graph)[::-1][: len(initial)]
    feeds_state = _reached(updated, lambda node: node.all_input_nodes)
    for node in feeds_state & _reached(carried, lambda node: node.users):
        origin.keep_in_float(node, REASON)
    graphs.tidy(graph)
    return cloned(initial)


def _reached(starts: list[Node], neighbours: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """The nodes that can be reached without passing through a product."""
    found: set[Node] = set()
    pending = list(starts)
    while pending:
        node = pending.pop()
        if node not in found and not origin.operator(node).startswith(_PRODUCTS):
            found.add(node)
            pending += neighbours(node)
    return found


def threaded(graph: GraphModule, samples: Sequence[Tensors], initial: Tensors) -> list[Tensors]:
    """The samples as calls to a detached graph: each followed by the state that those before it left."""
    if not initial:
        return list(samples)
    made, state = [], initial
    for sample in samples:
        made.append(sample + state)
        state = cloned(graph(*cloned(made[-1]))[-len(initial) :])
    return made


def attach(graph: GraphModule, initial: Tensors) -> GraphModule:
    """Undoes `detach`."""
    if not initial:
        return graph
    first = graphs.after_inputs(graph)
    buffers = [graphs.add_attribute(first, value.clone(), "state") for value in initial]
    for carried, buffer in zip(graphs.inputs(graph)[-len(initial) :], buffers, strict=True):
        graphs.replace(carried, buffer)

    end = graph.graph.output_node()
    with graph.graph.inserting_before(end):
        # A buffer that is returned, or moved to another, must be read before any is written.
        results = [
            graph.graph.call_function(aten.clone.default, (node,)) if node in buffers else node
            for node in graphs.outputs(graph)
        ]
        for buffer, value in zip(buffers, results[-len(initial) :], strict=True):
            graph.graph.call_function(aten.copy_.default, (buffer, value))
    graphs.set_outputs(graph, results[: -len(initial)])
    return graphs.tidy(graph)
