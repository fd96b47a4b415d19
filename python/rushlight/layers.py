"""Respells a graph's layers in the forms that the exporter's backends recognise, and get right."""

import operator

import torch
from torch import Tensor
from torch.fx import GraphModule, Node
from torch.nn.utils.fusion import fuse_conv_bn_weights

from rushlight import graphs, origin
from rushlight.graphs import add_call, arguments, aten, constant, operand, replace, shape

_CONVOLUTIONS = {1: aten.conv1d.default, 2: aten.conv2d.default}
_TRANSPOSED = {1: aten.conv_transpose1d.default, 2: aten.conv_transpose2d.input}
CONVOLUTIONS = (*_CONVOLUTIONS.values(), *_TRANSPOSED.values())
_WEIGHTED = (*CONVOLUTIONS, aten.linear.default)


def respell(graph: GraphModule) -> None:
    for targets, rewrite in (
        ((aten.relu6.default,), _relu6_as_hardtanh),
        ((aten.convolution.default,), _name_convolution),
        ((aten.conv1d.padding, aten.conv2d.padding), _number_padding),
        (CONVOLUTIONS, _add_batch),
        ((aten.matmul.default, aten.mm.default, aten.addmm.default), _product_as_linear),
        (_WEIGHTED, _fold_computed_weights),
        ((aten.batch_norm.default, aten._native_batch_norm_legit_no_training.default), _fold_batch_norm),
        ((aten.hardsigmoid.default,), _fold_hardsigmoid),
    ):
        for node in graphs.calls(graph, *targets):
            rewrite(node)
        graphs.tidy(graph)


def _relu6_as_hardtanh(node: Node) -> None:
    replace(node, add_call(node, aten.hardtanh.default, operand(node), 0.0, 6.0))


def _name_convolution(node: Node) -> None:
    """A program that was saved after decomposing has one operator for every kind of convolution."""
    image, weight, bias, stride, padding, dilation, transposed, extra, groups = arguments(node).values()
    if (rank := len(shape(weight)) - 2) not in _CONVOLUTIONS:
        return
    if transposed:
        named = add_call(
            node, _TRANSPOSED[rank], image, weight, bias, stride, padding, extra, groups, dilation
        )
    else:
        named = add_call(node, _CONVOLUTIONS[rank], image, weight, bias, stride, padding, dilation, groups)
    replace(node, named)


def _number_padding(node: Node) -> None:
    """Replaces `padding="same"` and `"valid"`. An even kernel pads one more at the end."""
    image, weight, bias, stride, padding, dilation, groups = arguments(node).values()
    kernel = shape(weight)[2:]
    dilation = list(dilation) * (len(kernel) // len(dilation))
    totals = [(size - 1) * step * (padding == "same") for size, step in zip(kernel, dilation, strict=True)]
    if any(total % 2 for total in totals):
        sides = [side for total in reversed(totals) for side in (total // 2, total - total // 2)]
        image, totals = add_call(node, aten.pad.default, image, sides), [0] * len(totals)
    halves = [total // 2 for total in totals]
    replace(
        node,
        add_call(node, _CONVOLUTIONS[len(kernel)], image, weight, bias, stride, halves, dilation, groups),
    )


def _add_batch(node: Node) -> None:
    image, *rest = arguments(node).values()
    if len(shape(image)) < len(shape(operand(node, 1))):
        batch = add_call(node, aten.reshape.default, image, [1, *shape(image)])
        replace(
            node, add_call(node, aten.reshape.default, add_call(node, node.target, batch, *rest), shape(node))
        )


def _product_as_linear(node: Node) -> None:
    *added, left, right = node.args
    weight, biases = constant(right), [constant(each) for each in added]
    if weight is None or weight.dim() != 2 or not graphs.is_float(node) or node.kwargs:
        return
    if all(bias is not None and bias.shape == weight.shape[1:] for bias in biases):
        replace(node, add_call(node, aten.linear.default, left, weight.t().contiguous(), *biases))


def _fold_computed_weights(node: Node) -> None:
    """Such as those of weight normalisation, or of a pruning mask."""
    for index, source in enumerate(node.args[1:3], 1):
        if isinstance(source, Node) and source.op != "get_attr" and (value := constant(source)) is not None:
            node.update_arg(index, graphs.add_attribute(node, value.contiguous()))
    if any(isinstance(each, Node) and each.op != "get_attr" for each in node.args[1:3]):
        origin.keep_in_float(node, "its weights are computed from the input")


def _weights_of_sole_producer(node: Node) -> tuple[Tensor, Tensor | None] | None:
    """The constant weight and bias of the layer that feeds `node`, if it feeds nothing else."""
    layer = operand(node)
    if layer.target not in _WEIGHTED or len(layer.users) > 1:
        return None
    given = arguments(layer)
    weight, bias = constant(given["weight"]), constant(given["bias"])
    return None if weight is None or (bias is None and given["bias"] is not None) else (weight, bias)


def _reweighted(layer: Node, weight: Tensor, bias: Tensor) -> Node:
    """The layer with weights of its own, since another may share the old ones."""
    image, _, _, *rest = arguments(layer).values()
    return add_call(layer, layer.target, image, weight.detach(), bias.detach(), *rest)


def _fold_batch_norm(node: Node) -> None:
    """The exporter's own folding is wrong for a layer whose result or weights have a second use."""
    given, source = arguments(node), operand(node)
    mean, variance = constant(given["running_mean"]), constant(given["running_var"])
    gain, offset = constant(given["weight"]), constant(given["bias"])
    if given.get("training") or mean is None or variance is None:
        return
    rank, channels = len(shape(source)), len(mean)
    statistics = (mean, variance, given["eps"], gain, offset)
    weights, transposed = _weights_of_sole_producer(node), source.target in _TRANSPOSED.values()
    # A linear layer works on the last dimension, and a batch norm on the second.
    if weights and weights[0].dim() == rank and weights[0].shape[transposed] == channels:
        weight, bias = weights
        result = _reweighted(source, *fuse_conv_bn_weights(weight, bias, *statistics, transpose=transposed))
    else:
        ones = torch.ones(channels, *[1] * (rank - 1))
        scale, shift = (each.detach() for each in fuse_conv_bn_weights(ones, None, *statistics))
        if convolution := _CONVOLUTIONS.get(rank - 2):
            one, zero = [1] * (rank - 2), [0] * (rank - 2)
            result = add_call(node, convolution, source, scale, shift, one, zero, one, channels)
        else:
            spread = [1, channels, *[1] * (rank - 2)]
            scaled = add_call(node, aten.mul.Tensor, source, scale.reshape(spread))
            result = add_call(node, aten.add.Tensor, scaled, shift.reshape(spread))
    for each in [user for user in node.users if user.target is operator.getitem] or [node]:
        each.replace_all_uses_with(result)
    # The next batch norm must see who uses what.
    node.graph.eliminate_dead_code()


def _fold_hardsigmoid(node: Node) -> None:
    """The exporter's fusion is right only if the calibrated range happens to be about 0 to 1."""
    if weights := _weights_of_sole_producer(node):
        layer, (weight, bias) = operand(node), weights
        channels = shape(layer)[-1 if layer.target is aten.linear.default else 1]
        bias = torch.zeros(channels) if bias is None else bias
        line = _reweighted(layer, weight / 6, bias / 6 + 0.5)
        replace(node, add_call(node, aten.hardtanh.default, line, 0.0, 1.0))
