"""Tracing a model into a plain graph, and the small edits that every rewrite is made of."""

import copy
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn
from torch._higher_order_ops import wrap
from torch._ops import OpOverload
from torch.export import ExportedProgram
from torch.fx import GraphModule, Interpreter, Node
from torch.fx.graph import CodeGen
from torch.fx.node import map_arg
from torch.utils._pytree import tree_map_only

from rushlight import origin
from rushlight.model import Shapes, Tensors, cloned

aten = torch.ops.aten

_DROPOUTS = {"dropout", "feature_dropout", "alpha_dropout", "feature_alpha_dropout"}
# They hold a `with` block as a subgraph, where nothing would be quantised.
_MODE_BLOCKS = (wrap.wrap_with_set_grad_enabled, wrap.wrap_with_autocast)


def capture(module: nn.Module, example: Tensors, shapes: Shapes | None = None) -> ExportedProgram:
    # The program shares its weights with the module, and later stages change them.
    return torch.export.export(copy.deepcopy(module), cloned(example), dynamic_shapes=shapes)


def plain(program: ExportedProgram) -> GraphModule:
    """The program as a graph from tensors to a tuple of tensors, which holds its own weights."""
    module = program.module(check_guards=False)
    module.graph.set_codegen(CodeGen())
    set_outputs(module, outputs(module))
    first = after_inputs(module)
    for each in [node for node in inputs(module) if node > first]:
        first.prepend(each)
    return rebuilt(module)


def rebuilt(graph: GraphModule) -> GraphModule:
    """Consumes the graph, and gives it with only the weights and modules that it uses."""
    return GraphModule(graph, graph.graph)


def trace(module: nn.Module, example: Tensors, shapes: Shapes | None = None) -> GraphModule:
    """A plain graph whose only writes are the `copy_` calls that update its state, at the end."""
    graph = plain(capture(module, example, shapes))
    for node in all_calls(graph):
        origin.record(node)
        _simplify(node)
    for each in with_subgraphs(graph):
        tidy(each)
    if any(_is_in_place(node) or node.target in _MODE_BLOCKS for node in all_calls(graph)):
        graph = plain(capture(graph, example, shapes).run_decompositions({}))
        for node in all_calls(graph):
            origin.record(node)
        for node in calls(graph, aten.copy_.default):
            # A device's inputs are read-only, and the results do not depend on this last write.
            if operand(node).op == "placeholder":
                replace(node, operand(node, 1))
    return tidy(graph)


def _is_in_place(node: Node) -> bool:
    return isinstance(node.target, OpOverload) and node.target._schema.is_mutable


def _is_alias(node: Node) -> bool:
    return not isinstance(node.target, OpOverload) or any(
        result.alias_info for result in node.target._schema.returns
    )


def _simplify(node: Node) -> None:
    """Drops what does nothing at inference, and spares most models a full pass to remove their writes."""
    if not isinstance(node.target, OpOverload):
        return
    name, overload = node.target.overloadpacket.__name__, node.target._overloadname
    if name == "_assert_tensor_metadata":
        node.graph.erase_node(node)
    elif name.rstrip("_") in _DROPOUTS and not arguments(node)["train"]:
        replace(node, operand(node))
    elif _is_in_place(node) and name != "copy_" and name.endswith("_"):
        written, pure = operand(node), getattr(getattr(aten, name[:-1], None), overload, None)
        same_dtype = all(dtype(each) == dtype(node) for each in node.all_input_nodes)
        if pure and same_dtype and len(written.users) == 1 and not _is_alias(written):
            node.target = pure


def with_subgraphs(graph: GraphModule) -> Iterator[GraphModule]:
    return (each for each in graph.modules() if isinstance(each, GraphModule))


def calls(graph: GraphModule, *targets: object) -> list[Node]:
    """The calls of these operators, or of any, in order."""
    nodes = (node for node in graph.graph.nodes if node.op == "call_function")
    return [node for node in nodes if not targets or node.target in targets]


def all_calls(graph: GraphModule, *targets: object) -> list[Node]:
    """The same, with those inside control flow."""
    return [node for each in with_subgraphs(graph) for node in calls(each, *targets)]


def inputs(graph: GraphModule) -> list[Node]:
    return list(graph.graph.find_nodes(op="placeholder"))


def after_inputs(graph: GraphModule) -> Node:
    first: Node = next(node for node in graph.graph.nodes if node.op != "placeholder")
    return first


def add_input(graph: GraphModule, name: str) -> Node:
    with graph.graph.inserting_before(after_inputs(graph)):
        return graph.graph.placeholder(name)


def outputs(graph: GraphModule) -> list[Node]:
    results: Any = graph.graph.output_node().args[0]
    return list(results)


def set_outputs(graph: GraphModule, nodes: Iterable[Node]) -> None:
    graph.graph.output_node().args = (tuple(nodes),)


def operand(node: Node, index: int = 0) -> Node:
    found = node.args[index]
    assert isinstance(found, Node)
    return found


def arguments(node: Node) -> dict[str, Any]:
    """A call's arguments by name, with the defaults filled in."""
    assert isinstance(node.target, OpOverload)
    schema = node.target._schema.arguments
    given = dict(zip((each.name for each in schema), node.args, strict=False)) | dict(node.kwargs)
    return {each.name: given.get(each.name, each.default_value) for each in schema}


def shape(node: Node) -> list[int]:
    return list(node.meta["val"].shape)


def dtype(node: Node) -> torch.dtype | None:
    """None if the node's value is not a tensor."""
    value = node.meta.get("val")
    return value.dtype if isinstance(value, Tensor) else None


def is_float(node: Node) -> bool:
    return (kind := dtype(node)) is not None and kind.is_floating_point


def attribute(node: Node) -> Any:
    return reduce(getattr, str(node.target).split("."), node.graph.owning_module)


def constant(value: object) -> Tensor | None:
    """The tensor that a node gives whatever the inputs, in a graph without state."""
    if not isinstance(value, Node) or not _is_constant(value):
        return None
    result = _evaluate(value)
    return result.detach() if isinstance(result, Tensor) else None


def _is_constant(node: Node) -> bool:
    pending, seen = [node], set()
    while pending:
        each = pending.pop()
        if each.op == "placeholder" or torch.Tag.nondeterministic_seeded in getattr(each.target, "tags", ()):
            return False
        seen.add(each)
        pending += (source for source in each.all_input_nodes if source not in seen)
    return True


def _evaluate(node: Node) -> Any:
    if node.op == "get_attr":
        return attribute(node)
    assert callable(node.target)
    return node.target(*map_arg(node.args, _evaluate), **map_arg(node.kwargs, _evaluate))


def add_attribute(before: Node, value: Tensor | nn.Module, stem: str = "constant") -> Node:
    graph = before.graph.owning_module
    assert graph is not None
    names = (f"rushlight_{stem}_{index}" for index in range(2**31))
    name = next(name for name in names if not hasattr(graph, name))
    if isinstance(value, Tensor):
        graph.register_buffer(name, value)
    else:
        graph.add_module(name, value)
    with before.graph.inserting_before(before):
        node = before.graph.get_attr(name)
    if isinstance(value, Tensor):
        node.meta["val"] = value.to("meta")
    return node


def add_call(before: Node, target: Any, *args: Any, **kwargs: Any) -> Node:
    """Inserts a call that counts as part of `before`. Tensors among the arguments become constants."""
    args = tuple(add_attribute(before, each) if isinstance(each, Tensor) else each for each in args)
    with before.graph.inserting_before(before):
        node = before.graph.call_function(target, args, kwargs)
    node.meta = {key: before.meta[key] for key in ("custom", "stack_trace") if key in before.meta}
    # Later rewrites need only shapes and dtypes.
    values = map_arg(args, lambda each: each.meta["val"])
    blanks = tree_map_only(
        Tensor, lambda each: torch.empty(each.shape, dtype=each.dtype, device="meta"), values
    )
    node.meta["val"] = target(*blanks, **kwargs)
    return node


def replace(node: Node, replacement: Node) -> None:
    node.replace_all_uses_with(replacement)
    node.graph.erase_node(node)


def tidy(graph: GraphModule) -> GraphModule:
    """Ends an edit: removes the nodes that nothing uses."""
    graph.graph.eliminate_dead_code()
    graph.recompile()
    return graph


def watch(graph: GraphModule, calls_made: Iterable[Tensors], names: Iterable[str]) -> dict[str, list[Any]]:
    """Makes the calls in order on a copy of the graph, and gives each named node's value in each."""
    values: dict[str, list[Any]] = {name: [] for name in names}

    class Watcher(Interpreter):
        def run_node(self, n: Node) -> Any:
            value = super().run_node(n)
            if n.name in values:
                values[n.name].append(value.clone() if isinstance(value, Tensor) else value)
            return value

    watcher = Watcher(copy.deepcopy(graph))
    with torch.no_grad():
        for each in calls_made:
            watcher.run(*cloned(each))
    return values
