//! Every operator, with the function that lowers it.

mod creation;
mod elementwise;
mod indexing;
mod int8;
mod int8_layers;
mod movement;
mod normalization;
mod numbers;
mod pooling;
mod products;
mod quantization;
mod reduction;
mod signal;
#[cfg(feature = "load")]
pub mod tosa;
mod window;

use core::cmp::Ordering;

use rushlight_kernels::number::Real;
use rushlight_kernels::resample::Filter;
use rushlight_kernels::rows::{order, statistics};
use rushlight_kernels::{functions as f, reduce};

use self::elementwise::{Kind, apply, binary, unary};
use self::int8_layers::Naming::{Nchw, Nhwc};
pub use self::movement::assign;
use self::movement::{Pieces, viewed};
use self::numbers::give;
use self::quantization::Granularity;
use self::reduction::{Along, Choice};
use super::Scalar::{Bool, Double, Int};
use super::dtype::typed;
use super::{DTypes, Operator};

macro_rules! operators {
    ($($group:ident { $($($name:literal)|+ => $lower:expr,)* })*) => {
        /// What a build can take or leave together.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Group { $($group,)* }

        pub(super) const fn table<const D: DTypes>() -> [Operator; [$($([$($name),+].len(),)*)*].len()] {
            [$($(Operator { names: &[$($name),+], group: Group::$group, lower: $lower },)*)*]
        }
    };
}

operators! {
    Int8 {
        "cortex_m::quantize_per_tensor.out" => int8::quantize,
        "cortex_m::dequantize_per_tensor.out" => int8::dequantize,
        "cortex_m::quantized_conv2d.out" => |call| int8_layers::conv(call, Nchw),
        "cortex_m::quantized_conv2d_nhwc.out" => |call| int8_layers::conv(call, Nhwc),
        "cortex_m::quantized_depthwise_conv2d.out" => |call| int8_layers::depthwise(call, Nchw),
        "cortex_m::quantized_depthwise_conv2d_nhwc.out" => |call| int8_layers::depthwise(call, Nhwc),
        "cortex_m::quantized_transpose_conv2d.out" => |call| int8_layers::transposed_conv(call, Nchw),
        "cortex_m::quantized_transpose_conv2d_nhwc.out" => |call| int8_layers::transposed_conv(call, Nhwc),
        "cortex_m::quantized_avg_pool2d.out" => |call| int8_layers::average_pool(call, Nchw),
        "cortex_m::quantized_avg_pool2d_nhwc.out" => |call| int8_layers::average_pool(call, Nhwc),
        "cortex_m::quantized_max_pool2d.out" => |call| int8_layers::max_pool(call, Nchw),
        "cortex_m::quantized_max_pool2d_nhwc.out" => |call| int8_layers::max_pool(call, Nhwc),
        "cortex_m::quantized_linear.out" => int8_layers::linear,
        "cortex_m::quantized_batch_matmul.out" => int8_layers::batch_matmul,
        "cortex_m::quantized_add.out" => int8::add,
        "cortex_m::quantized_mul.out" => int8::mul,
        "cortex_m::quantized_div.out" => int8::div,
        "cortex_m::quantized_activation.out" => int8::activation,
        "cortex_m::softmax.out" => int8::softmax,
        "cortex_m::minimum.out" => |call| int8::extremum(call, false),
        "cortex_m::maximum.out" => |call| int8::extremum(call, true),
        "cortex_m::pad.out" => movement::pad_int8,
        "cortex_m::transpose.out" => |call| viewed(call, movement::permute),
    }
    Movement {
        "aten::view_copy.out" | "executorch_prim::et_view.default" => movement::reshape,
        "dim_order_ops::_to_dim_order_copy.out" | "aten::_to_copy.out" => movement::convert::<D>,
        "dim_order_ops::_clone_dim_order.out" | "aten::clone.out"
            | "aten::alias_copy.out" | "aten::detach_copy.out" | "aten::lift_fresh_copy.out" =>
            |call| viewed(call, |_, input| Ok(input)),
        "et_copy::_h2d_copy.out" | "et_copy::_d2h_copy.out" => |call| viewed(call, |_, input| Ok(input)),
        "aten::copy.out" | "aten::fill.Tensor_out" => |call| movement::overwrite::<D>(call, 1),
        "aten::copy_" => movement::copy_in_place::<D>,
        "aten::permute_copy.out" => |call| viewed(call, movement::permute),
        "aten::transpose_copy.int_out" => |call| viewed(call, movement::transpose),
        "aten::t_copy.out" =>
            |call| viewed(call, |_, input| Ok(input.transposed(0, usize::from(input.rank > 1)))),
        "aten::unsqueeze_copy.out" => |call| viewed(call, movement::unsqueeze),
        "aten::squeeze_copy.dim_out" | "aten::squeeze_copy.dims_out" =>
            |call| viewed(call, movement::squeeze),
        "aten::expand_copy.out" => |call| viewed(call, movement::expand),
        "aten::narrow_copy.out" => |call| viewed(call, movement::narrow),
        "aten::select_copy.int_out" => |call| viewed(call, |call, input| movement::select(call, input, 1)),
        "aten::slice_copy.Tensor_out" => |call| viewed(call, |call, input| movement::slice(call, input, 1)),
        "aten::diagonal_copy.out" => |call| viewed(call, movement::diagonal),
        "aten::unfold_copy.out" => |call| viewed(call, movement::unfold),
        "aten::as_strided_copy.out" => |call| viewed(call, movement::as_strided),
        "aten::view_as_real_copy.out" => |call| viewed(call, |_, input| input.parts()),
        "aten::select_scatter.out" => |call| movement::replace::<D>(call, movement::select),
        "aten::slice_scatter.out" => |call| movement::replace::<D>(call, movement::slice),
        "aten::cat.out" => |call| movement::join::<D>(call, false),
        "aten::stack.out" => |call| movement::join::<D>(call, true),
        "aten::split_copy.Tensor_out" => |call| movement::split(call, Pieces::Equal),
        "aten::split_with_sizes_copy.out" => |call| movement::split(call, Pieces::Listed),
        "aten::unbind_copy.int_out" => |call| movement::split(call, Pieces::Slices),
        "aten::pixel_shuffle.out" => |call| movement::shuffle_pixels(call, true),
        "aten::pixel_unshuffle.out" => |call| movement::shuffle_pixels(call, false),
        "aten::constant_pad_nd.out" => movement::pad,
        "aten::zeros.out" | "aten::empty.out" | "dim_order_ops::_empty_dim_order.out" =>
            |call| creation::full(call, Int(0)),
        "aten::ones.out" => |call| creation::full(call, Int(1)),
        "aten::full.out" => |call| creation::full(call, call.scalar(1)?),
        "aten::full_like.out" | "aten::fill.Scalar_out" => |call| creation::like(call, call.scalar(1)?),
        "aten::scalar_tensor.out" => creation::scalar,
        "aten::arange.out" => |call| creation::arange::<D>(call, [Int(0), call.scalar(0)?, Int(1)]),
        "aten::arange.start_out" =>
            |call| creation::arange::<D>(call, [call.scalar(0)?, call.scalar(1)?, call.scalar(2)?]),
        "executorch_prim::et_copy_index.tensor" => movement::append,
    }
    Arithmetic {
        "aten::add.out" | "aten::add.Scalar_out" => |call| elementwise::sum::<D>(call, [0, 1], 1),
        "aten::sub.out" | "aten::sub.Scalar_out" => |call| elementwise::sum::<D>(call, [0, 1], -1),
        "aten::rsub.Scalar_out" => |call| elementwise::sum::<D>(call, [1, 0], -1),
        "aten::mul.out" | "aten::mul.Scalar_out" =>
            |call| binary::<D>(call, Kind::Scaling, typed!(wide f::mul)),
        "aten::div.out" | "aten::div.Scalar_out" =>
            |call| binary::<D>(call, Kind::Scaling, typed!(real f::div)),
        "aten::maximum.out" => |call| binary::<D>(call, Kind::Plain, typed!(wide f::maximum)),
        "aten::minimum.out" => |call| binary::<D>(call, Kind::Plain, typed!(wide f::minimum)),
        "aten::relu.out" => |call| elementwise::limit::<D>(call, [Some(Int(0)), None]),
        "aten::clamp.out" | "aten::hardtanh.out" => elementwise::clamp::<D>,
        "aten::clamp.Tensor_out" => elementwise::clamp_by_tensors::<D>,
        "aten::abs.out" => elementwise::abs::<D>,
        "aten::neg.out" => |call| unary::<D>(call, typed!(wide f::neg)),
        "aten::sign.out" => |call| unary::<D>(call, typed!(wide f::sign)),
        "aten::sigmoid.out" => |call| unary::<D>(call, typed!(real f::sigmoid)),
        "aten::hardsigmoid.out" => |call| unary::<D>(call, typed!(real f::hardsigmoid)),
        "aten::tanh.out" => |call| unary::<D>(call, typed!(real f::tanh)),
        "aten::gelu.out" => elementwise::gelu::<D>,
        "aten::glu.out" => elementwise::glu::<D>,
        "aten::leaky_relu.out" => elementwise::leaky_relu::<D>,
    }
    Logic {
        "aten::eq.Tensor_out" | "aten::eq.Scalar_out" =>
            |call| apply::<D>(call, Kind::Comparison, typed!(wide f::equal), &[0, 1], &[]),
        "aten::ne.Tensor_out" | "aten::ne.Scalar_out" =>
            |call| apply::<D>(call, Kind::Comparison, typed!(wide f::unequal), &[0, 1], &[]),
        "aten::lt.Tensor_out" | "aten::lt.Scalar_out" =>
            |call| apply::<D>(call, Kind::Comparison, typed!(wide f::less), &[0, 1], &[]),
        "aten::le.Tensor_out" | "aten::le.Scalar_out" =>
            |call| apply::<D>(call, Kind::Comparison, typed!(wide f::at_most), &[0, 1], &[]),
        "aten::gt.Tensor_out" | "aten::gt.Scalar_out" =>
            |call| apply::<D>(call, Kind::Comparison, typed!(wide f::less), &[1, 0], &[]),
        "aten::ge.Tensor_out" | "aten::ge.Scalar_out" =>
            |call| apply::<D>(call, Kind::Comparison, typed!(wide f::at_most), &[1, 0], &[]),
        "aten::bitwise_and.Tensor_out" | "aten::bitwise_and.Scalar_out" =>
            |call| binary::<D>(call, Kind::Bitwise, typed!(bits f::and)),
        "aten::bitwise_or.Tensor_out" | "aten::bitwise_or.Scalar_out" =>
            |call| binary::<D>(call, Kind::Bitwise, typed!(bits f::or)),
        "aten::bitwise_xor.Tensor_out" | "aten::bitwise_xor.Scalar_out" =>
            |call| binary::<D>(call, Kind::Bitwise, typed!(bits f::xor)),
        "aten::logical_and.out" => |call| binary::<D>(call, Kind::Logical, typed!(bits f::and)),
        "aten::logical_or.out" => |call| binary::<D>(call, Kind::Logical, typed!(bits f::or)),
        "aten::logical_xor.out" => |call| binary::<D>(call, Kind::Logical, typed!(bits f::xor)),
        "aten::bitwise_left_shift.Tensor_out" | "aten::bitwise_left_shift.Tensor_Scalar_out" =>
            |call| binary::<D>(call, Kind::Plain, typed!(integer f::shift_left)),
        "aten::bitwise_right_shift.Tensor_out" | "aten::bitwise_right_shift.Tensor_Scalar_out" =>
            |call| binary::<D>(call, Kind::Plain, typed!(integer f::shift_right)),
        "aten::bitwise_not.out" => |call| elementwise::not::<D>(call, false),
        "aten::logical_not.out" => |call| elementwise::not::<D>(call, true),
        "aten::isnan.out" => |call| elementwise::classify::<D>(call, typed!(real f::is_nan)),
        "aten::isinf.out" => |call| elementwise::classify::<D>(call, typed!(real f::is_inf)),
        "aten::where.self_out" => |call| elementwise::choose_between::<D>(call, [0, 1, 2]),
        "aten::masked_fill.Scalar_out" => |call| elementwise::choose_between::<D>(call, [1, 2, 0]),
        "aten::tril.out" => elementwise::lower_triangle,
    }
    Math {
        "aten::acos.out" => |call| unary::<D>(call, typed!(real f::acos)),
        "aten::acosh.out" => |call| unary::<D>(call, typed!(real f::acosh)),
        "aten::asin.out" => |call| unary::<D>(call, typed!(real f::asin)),
        "aten::asinh.out" => |call| unary::<D>(call, typed!(real f::asinh)),
        "aten::atan.out" => |call| unary::<D>(call, typed!(real f::atan)),
        "aten::atanh.out" => |call| unary::<D>(call, typed!(real f::atanh)),
        "aten::cos.out" => |call| unary::<D>(call, typed!(real f::cos)),
        "aten::cosh.out" => |call| unary::<D>(call, typed!(real f::cosh)),
        "aten::erf.out" => |call| unary::<D>(call, typed!(real f::erf)),
        "aten::exp.out" => |call| unary::<D>(call, typed!(real f::exp)),
        "aten::expm1.out" => |call| unary::<D>(call, typed!(real f::expm1)),
        "aten::log.out" => |call| unary::<D>(call, typed!(real f::log)),
        "aten::log10.out" => |call| unary::<D>(call, typed!(real f::log10)),
        "aten::log1p.out" => |call| unary::<D>(call, typed!(real f::log1p)),
        "aten::log2.out" => |call| unary::<D>(call, typed!(real f::log2)),
        "aten::reciprocal.out" => |call| unary::<D>(call, typed!(real f::reciprocal)),
        "aten::rsqrt.out" => |call| unary::<D>(call, typed!(real f::rsqrt)),
        "aten::sin.out" => |call| unary::<D>(call, typed!(real f::sin)),
        "aten::sinh.out" => |call| unary::<D>(call, typed!(real f::sinh)),
        "aten::sqrt.out" => |call| unary::<D>(call, typed!(real f::sqrt)),
        "aten::tan.out" => |call| unary::<D>(call, typed!(real f::tan)),
        "aten::ceil.out" => |call| elementwise::rounding::<D>(call, typed!(real f::ceil)),
        "aten::floor.out" => |call| elementwise::rounding::<D>(call, typed!(real f::floor)),
        "aten::round.out" => |call| elementwise::rounding::<D>(call, typed!(real f::round)),
        "aten::trunc.out" => |call| elementwise::rounding::<D>(call, typed!(real f::trunc)),
        "aten::round.decimals_out" => elementwise::round_decimals::<D>,
        "aten::atan2.out" => |call| binary::<D>(call, Kind::Plain, typed!(real f::atan2)),
        "aten::elu.out" => elementwise::elu::<D>,
        "aten::logit.out" => elementwise::logit::<D>,
        "aten::pow.Tensor_Scalar_out" | "aten::pow.Tensor_Tensor_out" | "aten::pow.Scalar_out" =>
            elementwise::pow::<D>,
        "aten::div.out_mode" | "aten::div.Scalar_mode_out" => elementwise::divide_rounding::<D>,
        "aten::floor_divide.out" => elementwise::floor_divide::<D>,
        "aten::fmod.Tensor_out" | "aten::fmod.Scalar_out" =>
            |call| binary::<D>(call, Kind::Plain, typed!(wide f::fmod)),
        "aten::remainder.Tensor_out" | "aten::remainder.Scalar_out" =>
            |call| binary::<D>(call, Kind::Plain, typed!(wide f::remainder)),
        "aten::_conj_physical.out" => elementwise::conjugate::<D>,
        "aten::rand.out" => |call| creation::random::<D>(call, false),
        "aten::randn.out" => |call| creation::random::<D>(call, true),
        "aten::native_dropout.out" => creation::dropout::<D>,
    }
    Layers {
        "aten::convolution.out" => products::convolution::<D>,
        "aten::mm.out" | "aten::bmm.out" => |call| products::matrix_product::<D>(call, 0),
        "aten::addmm.out" => |call| products::matrix_product::<D>(call, 1),
        "aten::linear.out" => |call| products::project::<D>(call, &call.tensor(1)?, Some(2)),
        "aten::_native_batch_norm_legit_no_training.out" => |call| normalization::batch_norm::<D>(call, 6),
        "aten::_native_batch_norm_legit.out" => |call| normalization::batch_norm_training::<D>(call, 5, true),
        "aten::_native_batch_norm_legit.no_stats_out" =>
            |call| normalization::batch_norm_training::<D>(call, 3, false),
        "aten::native_layer_norm.out" => normalization::layer_norm::<D>,
        "aten::native_group_norm.out" => normalization::group_norm::<D>,
        "aten::_softmax.out" => |call| reduction::line_by_line::<D>(call, typed!(real statistics::softmax)),
        "aten::_log_softmax.out" =>
            |call| reduction::line_by_line::<D>(call, typed!(real statistics::log_softmax)),
        "aten::mean.out" => |call| reduction::mean::<D>(call, Along::or_every(call)?, Some(2)),
        "aten::mean.dtype_out" => |call| reduction::mean::<D>(call, Along::every(call)?, None),
        "aten::avg_pool2d.out" => |call| pooling::average::<D>(call, 2),
        "aten::avg_pool3d.out" => |call| pooling::average::<D>(call, 3),
        "aten::_adaptive_avg_pool2d.out" => |call| pooling::adaptive_average::<D>(call, 2),
        "aten::_adaptive_avg_pool3d.out" => |call| pooling::adaptive_average::<D>(call, 3),
        "aten::max_pool2d_with_indices.out" => |call| pooling::largest::<D>(call, 2),
        "aten::max_pool3d_with_indices.out" => |call| pooling::largest::<D>(call, 3),
        "aten::adaptive_max_pool2d.out" => |call| pooling::adaptive_largest::<D>(call, 2),
        "aten::adaptive_max_pool3d.out" => |call| pooling::adaptive_largest::<D>(call, 3),
    }
    Reductions {
        "aten::sum.IntList_out" =>
            |call| reduction::fold::<D>(call, Along::or_every(call)?, Some(2), typed!(wide reduce::sum)),
        "aten::prod.int_out" =>
            |call| reduction::fold::<D>(call, Along::named(call)?, Some(2), typed!(wide reduce::product)),
        "aten::prod.out" =>
            |call| reduction::fold::<D>(call, Along::every(call)?, None, typed!(wide reduce::product)),
        "aten::amax.out" =>
            |call| reduction::fold::<D>(call, Along::or_every(call)?, Some(2), typed!(wide reduce::largest)),
        "aten::amin.out" =>
            |call| reduction::fold::<D>(call, Along::or_every(call)?, Some(2), typed!(wide reduce::smallest)),
        "aten::max.unary_out" =>
            |call| reduction::fold::<D>(call, Along::every(call)?, None, typed!(wide reduce::largest)),
        "aten::min.unary_out" =>
            |call| reduction::fold::<D>(call, Along::every(call)?, None, typed!(wide reduce::smallest)),
        "aten::any.out" | "aten::any.dims_out" => |call| reduction::any::<D>(call, Some(2)),
        "aten::any.all_out" => |call| reduction::any::<D>(call, None),
        "aten::var.out" | "aten::var.correction_out" => |call| reduction::variance::<D>(call, false),
        "aten::var_mean.correction_out" => |call| reduction::variance::<D>(call, true),
        "aten::argmax.out" => |call| reduction::arg_best::<D>(call, Choice::Largest),
        "aten::argmin.out" => |call| reduction::arg_best::<D>(call, Choice::Smallest),
        "aten::max.dim_max" =>
            |call| reduction::one_of_each::<D>(call, typed!(wide order::best), Choice::Largest),
        "aten::min.dim_min" =>
            |call| reduction::one_of_each::<D>(call, typed!(wide order::best), Choice::Smallest),
        "aten::median.dim_values" =>
            |call| reduction::one_of_each::<D>(call, typed!(wide order::median), Choice::Median),
        "aten::median.out" => reduction::median_of_all::<D>,
        "aten::cumsum.out" => |call| reduction::line_by_line::<D>(call, typed!(wide statistics::running_sum)),
        "aten::cummin.out" => reduction::running_minimum::<D>,
        "aten::topk.values" => reduction::top_k::<D>,
        "aten::bucketize.Tensor_out" | "aten::bucketize.Scalar_out" => reduction::bucketize::<D>,
    }
    Indexing {
        "aten::embedding.out" => indexing::embedding::<D>,
        "aten::index_select.out" => indexing::index_select::<D>,
        "aten::gather.out" => indexing::gather::<D>,
        "aten::nonzero.out" => indexing::nonzero::<D>,
        "aten::masked_select.out" => indexing::masked_select::<D>,
        "aten::masked_scatter.out" => indexing::masked_scatter::<D>,
        "aten::_embedding_bag.out" | "aten::_embedding_bag_forward_only.out" => indexing::embedding_bag::<D>,
        "aten::index.Tensor_out" => indexing::index::<D>,
        "aten::index_put.out" => |call| indexing::index_put::<D>(call, false),
        "aten::index_put_" => |call| indexing::index_put::<D>(call, true),
        "aten::scatter.src_out" | "aten::scatter.value_out" => |call| indexing::scatter::<D>(call, false),
        "aten::scatter_add.out" => |call| indexing::scatter::<D>(call, true),
        "aten::repeat_interleave.Tensor_out" => indexing::repeat_interleave::<D>,
        "aten::flip.out" => indexing::flip,
        "aten::roll.out" => indexing::roll,
        "aten::repeat.out" => indexing::repeat,
        "aten::reflection_pad1d.out" | "aten::reflection_pad2d.out" | "aten::reflection_pad3d.out" =>
            |call| indexing::extend(call, true),
        "aten::replication_pad1d.out" | "aten::replication_pad2d.out" | "aten::replication_pad3d.out" =>
            |call| indexing::extend(call, false),
    }
    Signal {
        "aten::upsample_nearest2d.vec_out" => signal::nearest,
        "aten::upsample_bilinear2d.vec_out" =>
            |call| signal::interpolate::<D>(call, Filter::Bilinear, signal::listed_factors(call, 3)?),
        "aten::_upsample_bilinear2d_aa.out" =>
            |call| signal::interpolate::<D>(call, Filter::SmoothBilinear, signal::separate_factors(call)?),
        "aten::_upsample_bicubic2d_aa.out" =>
            |call| signal::interpolate::<D>(call, Filter::SmoothBicubic, signal::separate_factors(call)?),
        "aten::grid_sampler_2d.out" => signal::sample_grid::<D>,
        "aten::_fft_r2c.out" => signal::fourier::<D>,
        "aten::_cdist_forward.out" => signal::distances_between::<D>,
        "aten::_pdist_forward.out" => signal::distances_within::<D>,
    }
    Gradients {
        "aten::convolution_backward.out" => products::convolution_backward::<D>,
        "aten::max_pool2d_with_indices_backward.grad_input" => pooling::largest_backward::<D>,
    }
    Quantization {
        "quantized_decomposed::quantize_per_tensor.out"
            | "quantized_decomposed::quantize_per_tensor.Tensor_out" =>
            |call| quantization::quantize::<D>(call, Granularity::Tensor),
        "quantized_decomposed::quantize_per_channel.out" =>
            |call| quantization::quantize::<D>(call, Granularity::Channel),
        "quantized_decomposed::quantize_per_token.out" =>
            |call| quantization::quantize::<D>(call, Granularity::Token),
        "quantized_decomposed::dequantize_per_tensor.out"
            | "quantized_decomposed::dequantize_per_tensor.Tensor_out" =>
            |call| quantization::dequantize::<D>(call, Granularity::Tensor),
        "quantized_decomposed::dequantize_per_channel.out" =>
            |call| quantization::dequantize::<D>(call, Granularity::Channel),
        "quantized_decomposed::dequantize_per_token.out" =>
            |call| quantization::dequantize::<D>(call, Granularity::Token),
        "quantized_decomposed::add.out" => quantization::add::<D>,
        "quantized_decomposed::choose_qparams.Tensor_out" =>
            |call| quantization::choose_parameters::<D>(call, false),
        "quantized_decomposed::choose_qparams_per_token_asymmetric.out" =>
            |call| quantization::choose_parameters::<D>(call, true),
        "quantized_decomposed::embedding_byte.out" | "quantized_decomposed::embedding_byte.dtype_out" =>
            |call| quantization::embedding::<D>(call, 8),
        "quantized_decomposed::embedding_4bit.out" | "quantized_decomposed::embedding_4bit.dtype_out" =>
            |call| quantization::embedding::<D>(call, 4),
        "quantized_decomposed::embedding_2bit.out" | "quantized_decomposed::embedding_2bit.dtype_out" =>
            |call| quantization::embedding::<D>(call, 2),
        "quantized_decomposed::mixed_mm.out" => |call| quantization::mixed_product::<D>(call, true),
        "quantized_decomposed::mixed_linear.out" => |call| quantization::mixed_product::<D>(call, false),
    }
    Numbers {
        "aten::sym_size.int" => numbers::size,
        "aten::sym_stride.int" => numbers::stride,
        "aten::sym_numel" => |call| give(call, Int(call.tensor(0)?.elements() as i64)),
        "aten::_local_scalar_dense" => numbers::item,
        "executorch_prim::add.Scalar" =>
            |call| numbers::arithmetic(call, |a, b| Some(a.wrapping_add(b)), |a, b| Some(a + b)),
        "executorch_prim::sub.Scalar" =>
            |call| numbers::arithmetic(call, |a, b| Some(a.wrapping_sub(b)), |a, b| Some(a - b)),
        "executorch_prim::mul.Scalar" =>
            |call| numbers::arithmetic(call, |a, b| Some(a.wrapping_mul(b)), |a, b| Some(a * b)),
        "executorch_prim::sym_max.Scalar" =>
            |call| numbers::arithmetic(call, |a, b| Some(a.max(b)), |a, b| Some(a.max(b))),
        "executorch_prim::sym_min.Scalar" =>
            |call| numbers::arithmetic(call, |a, b| Some(a.min(b)), |a, b| Some(a.min(b))),
        "executorch_prim::floordiv.Scalar" | "executorch_prim::floordiv.int" => numbers::floor_divide,
        "executorch_prim::mod.Scalar" | "executorch_prim::mod.int" => numbers::modulo,
        "executorch_prim::truediv.Scalar" => numbers::divide,
        "executorch_prim::neg.Scalar" => numbers::negate,
        "executorch_prim::eq.Scalar" => |call| numbers::compare(call, Ordering::is_eq),
        "executorch_prim::lt.Scalar" => |call| numbers::compare(call, Ordering::is_lt),
        "executorch_prim::le.Scalar" => |call| numbers::compare(call, Ordering::is_le),
        "executorch_prim::gt.Scalar" => |call| numbers::compare(call, Ordering::is_gt),
        "executorch_prim::ge.Scalar" => |call| numbers::compare(call, Ordering::is_ge),
        "executorch_prim::ceil.Scalar" => |call| numbers::to_integer(call, Real::ceil),
        "executorch_prim::round.Scalar" => |call| numbers::to_integer(call, Real::round),
        "executorch_prim::trunc.Scalar" | "executorch_prim::sym_int.Scalar" =>
            |call| numbers::to_integer(call, Real::trunc),
        "executorch_prim::sym_float.Scalar" => |call| give(call, Double(call.number(0)?)),
        "executorch_prim::sym_not.Scalar" => |call| give(call, Bool(!call.scalar(0)?.get::<bool>())),
        "executorch_prim::sym_ite.Scalar" =>
            |call| give(call, call.scalar(if call.scalar(0)?.get() { 1 } else { 2 })?),
    }
}
