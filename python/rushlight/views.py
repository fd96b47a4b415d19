"""Keeps the exporter from reshaping a channels-last tensor by relabelling its memory."""

from typing import Any

from executorch.exir.dialects._ops import ops as edge_ops
from executorch.exir.pass_base import ExportPass

from rushlight import graphs

_VIEW = edge_ops.edge.aten.view_copy.default


class _CopyBeforeViews(ExportPass):  # type: ignore[misc]
    def call_operator(self, op: Any, args: Any, kwargs: Any, meta: Any) -> Any:
        if op == _VIEW and not (tensor := args[0].to_tensor()).is_contiguous():
            copy, order = edge_ops.edge.dim_order_ops._clone_dim_order.default, list(range(tensor.dim()))
            args = (super().call_operator(copy, args[:1], {"dim_order": order}, meta), *args[1:])
        return super().call_operator(op, args, kwargs, meta)


def made_safe(edge: Any) -> Any:
    """A view in a .pte file shares its source's bytes, and takes them to be contiguous.

    PyTorch views a channels-last image without a copy wherever strides can express it, as in `flatten(2)`.
    """
    modules = (edge.exported_program(name).graph_module for name in edge.methods)
    views = (node for module in modules for node in graphs.all_calls(module, _VIEW))
    if all(graphs.operand(node).meta["val"].is_contiguous() for node in views):
        return edge
    return edge.transform([_CopyBeforeViews()])
