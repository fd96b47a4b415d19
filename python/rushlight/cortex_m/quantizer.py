"""The official quantiser and lowering passes, corrected where they are silently wrong."""

from typing import Any

from executorch.backends.arm.quantizer.arm_quantizer_utils import PatternQuantizer
from executorch.backends.arm.quantizer.quantization_config import QuantizationConfig
from executorch.backends.cortex_m.passes.activation_fusion_pass import ActivationFusionPass
from executorch.backends.cortex_m.passes.cortex_m_pass_manager import CortexMPassManager
from executorch.backends.cortex_m.quantizer import quantization_configs as configs
from executorch.backends.cortex_m.quantizer.quantizer import CortexMQuantizer
from executorch.backends.cortex_m.target_config import CortexMTargetConfig
from executorch.backends.cortex_m.utils import get_activation_bounds, quantize_val, skips_quantized_max_pool2d
from executorch.exir.dialects._ops import ops as edge_ops
from torch.fx import GraphModule, Node
from torchao.quantization.pt2e.quantizer.quantizer import Q_ANNOTATION_KEY

from rushlight import graphs, origin
from rushlight.quantising import KeptInFloat
from rushlight.targets import CortexM

# The quantiser takes these for copies, and so has them compare or store raw int8 beside floats.
_NOT_COPIES = {"eq", "ne", "ge", "gt", "le", "lt", "where", "copy_", "index_put", "index_copy"}

_BROADCAST = "int8 needs operands of one shape, or one value for each channel of an image"
_LIMITS = {
    "add": _BROADCAST,
    "sub": _BROADCAST,
    "mul": _BROADCAST,
    "div": "int8 needs operands of one shape",
    "softmax": "int8 needs it over the last dimension, or over an image's channels",
    "conv_transpose2d": "int8 allows no groups, dilation or output padding",
    "avg_pool2d": "int8 allows no divisor_override",
    "adaptive_avg_pool2d": "int8 needs an output size of 1",
    "mean": "int8 needs it over both spatial dimensions of an image",
    "matmul": "int8 needs a constant matrix, or two batches of one size",
}

# The backend's own class of configuration makes a transposed convolution per-channel whatever it is told.
_PER_TENSOR_CONVOLUTIONS = QuantizationConfig(
    *(
        getattr(configs.INT8_PER_TENSOR_CONFIG, part)
        for part in ("input_activation", "output_activation", "weight", "bias")
    )
)


def _name(target: object) -> str:
    return str(getattr(target, "__name__", target)).partition(".")[0]


class Quantizer(CortexMQuantizer):  # type: ignore[misc]
    def __init__(self, target: CortexM) -> None:
        activations = configs.INT16_PER_TENSOR_CONFIG if target.quantization.int16 else None
        super().__init__(activations, use_explicit_layout=target.explicit_layout)
        convolutions, _, copies = self.quantizers
        if not target.quantization.per_channel:
            convolutions.quantization_config = _PER_TENSOR_CONVOLUTIONS
        self.copies = copies.targets = [each for each in copies.targets if _name(each) not in _NOT_COPIES]
        self.quantizers.insert(0, PatternQuantizer(None, KeptInFloat(), convolutions.pattern_matcher))

    def annotate(self, model: GraphModule) -> GraphModule:
        for softmax in graphs.calls(model, *configs.SOFTMAX_TARGETS):
            self._keep_merges_in_float(softmax)
        super().annotate(model)
        for node in graphs.calls(model):
            if skips_quantized_max_pool2d(node):
                origin.explain_fallback(node, "the int8 kernel allows no dilation or ceil_mode")
            elif Q_ANNOTATION_KEY not in node.meta:
                reason = (
                    "its neighbours are in float" if node.target in self.copies else "it has no int8 kernel"
                )
                origin.explain_fallback(node, _LIMITS.get(_name(node.target), reason))
        return model

    def _keep_merges_in_float(self, probabilities: Node) -> None:
        """Tensors that are merged share a range, and a softmax would impose its own of 0 to 1."""
        for user in probabilities.users:
            if user.target in self.copies and sum(map(graphs.is_float, user.all_input_nodes)) > 1:
                origin.keep_in_float(user, "in int8, a softmax would clip its other inputs to 0..1")
            elif user.target in self.copies:
                self._keep_merges_in_float(user)


class _FuseAnyClamp(ActivationFusionPass):  # type: ignore[misc]
    """Fuses an activation by narrowing the range that its layer's kernel clamps to.

    The original gives up unless the range is that narrow already, which it is not if the result shares
    its scale with a wider tensor, as in a concatenation. The layer then stays `aten`, on raw int8.
    """

    def _get_validated_qparams(self, node: Node, input_node: Node) -> Any:
        results, bounds = node.meta.get("output_qparams"), get_activation_bounds(node)
        if results and bounds and node.target != edge_ops.edge.aten.hardsigmoid.default:
            grid = results[0]
            low, high = (
                limit
                if bound is None
                else int(quantize_val(bound, grid.scale, grid.zp, grid.qmin, grid.qmax))
                for bound, limit in zip(bounds, (grid.qmin, grid.qmax), strict=True)
            )
            # A layer that has its own output range was not quantised as one with the activation.
            if not input_node.meta.get("output_qparams") or input_node.meta["output_qparams"][0] == grid:
                results[0] = grid._replace(qmin=low, qmax=high)
        return super()._get_validated_qparams(node, input_node)


def passes(target: CortexM) -> Any:
    manager = CortexMPassManager
    official = manager.explicit_layout_pass_list if target.explicit_layout else manager.legacy_pass_list
    return manager(
        passes=[_FuseAnyClamp if each is ActivationFusionPass else each for each in official],
        target_config=CortexMTargetConfig.from_target_string(target.name),
    )
