//! The operators, each with the function that lowers it.

mod float;
mod float_layers;
mod movement;
mod quantized;
mod quantized_layers;
mod window;

use rushlight_pte::OperatorName;

use super::call::{Call, Lowered};

type Lowering = fn(&mut Call) -> Lowered;

/// Sorted by name. Each has the overload `out`.
static OPERATORS: &[(&str, Lowering)] = &[
    ("aten::_native_batch_norm_legit_no_training", float::batch_norm),
    ("aten::_softmax", float::softmax),
    ("aten::add", float::add),
    ("aten::addmm", float_layers::addmm),
    ("aten::avg_pool2d", float_layers::average_pool),
    ("aten::bmm", float_layers::matrix_product),
    ("aten::cat", movement::cat),
    ("aten::clamp", float::clamp),
    ("aten::clone", movement::clone),
    ("aten::convolution", float_layers::convolution),
    ("aten::div", float::div),
    ("aten::hardtanh", float::clamp),
    ("aten::linear", float_layers::linear),
    ("aten::max_pool2d_with_indices", float_layers::max_pool),
    ("aten::mean", float::mean),
    ("aten::mm", float_layers::matrix_product),
    ("aten::mul", float::mul),
    ("aten::permute_copy", movement::permute),
    ("aten::relu", float::relu),
    ("aten::sigmoid", float::sigmoid),
    ("aten::sub", float::sub),
    ("aten::tanh", float::tanh),
    ("aten::view_copy", movement::reshape),
    ("cortex_m::dequantize_per_tensor", quantized::dequantize),
    ("cortex_m::maximum", quantized::maximum),
    ("cortex_m::minimum", quantized::minimum),
    ("cortex_m::pad", movement::pad),
    ("cortex_m::quantize_per_tensor", quantized::quantize),
    ("cortex_m::quantized_activation", quantized::activation),
    ("cortex_m::quantized_add", quantized::add),
    ("cortex_m::quantized_avg_pool2d", quantized_layers::average_pool),
    ("cortex_m::quantized_avg_pool2d_nhwc", quantized_layers::average_pool),
    ("cortex_m::quantized_batch_matmul", quantized_layers::batch_matmul),
    ("cortex_m::quantized_conv2d", quantized_layers::conv),
    ("cortex_m::quantized_conv2d_nhwc", quantized_layers::conv),
    ("cortex_m::quantized_depthwise_conv2d", quantized_layers::depthwise),
    ("cortex_m::quantized_depthwise_conv2d_nhwc", quantized_layers::depthwise),
    ("cortex_m::quantized_div", quantized::div),
    ("cortex_m::quantized_linear", quantized_layers::linear),
    ("cortex_m::quantized_max_pool2d", quantized_layers::max_pool),
    ("cortex_m::quantized_max_pool2d_nhwc", quantized_layers::max_pool),
    ("cortex_m::quantized_mul", quantized::mul),
    ("cortex_m::quantized_transpose_conv2d", quantized_layers::transposed_conv),
    ("cortex_m::quantized_transpose_conv2d_nhwc", quantized_layers::transposed_conv),
    ("cortex_m::softmax", quantized::softmax),
    ("cortex_m::transpose", movement::permute),
    ("dim_order_ops::_clone_dim_order", movement::clone),
    ("dim_order_ops::_to_dim_order_copy", movement::convert),
    ("quantized_decomposed::dequantize_per_tensor", quantized::dequantize),
    ("quantized_decomposed::quantize_per_tensor", quantized::quantize),
];

pub(super) fn find(operator: OperatorName) -> Option<Lowering> {
    let index = OPERATORS.binary_search_by_key(&operator.name, |(name, _)| name).ok()?;
    (operator.overload == "out").then_some(OPERATORS[index].1)
}

/// Every operator that we can run.
pub fn operators() -> impl Iterator<Item = OperatorName<'static>> {
    OPERATORS.iter().map(|&(name, _)| OperatorName { name, overload: "out" })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_operator_can_be_found() {
        assert!(super::operators().all(|operator| super::find(operator).is_some()));
    }
}
