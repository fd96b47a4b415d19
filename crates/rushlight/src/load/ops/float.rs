//! Float operators without windows or matrix products.

use rushlight_kernels::float::{Arithmetic, BatchNorm, Binary, FloatSoftmax, Function, Mean, Unary};

use crate::Buffer;
use crate::DType::F32;
use crate::load::call::{Call, Lowered, same_shape};
use crate::load::error::require;
use crate::load::view::{View, dimension, walk};

fn unary(call: &mut Call, function: Function) -> Lowered {
    let (input, out) = (call.input(0, F32)?, call.output(F32)?);
    call.emit_map(Unary { elements: out.elements(), function }.into(), &input, Buffer::NONE, &out)
}

pub fn relu(call: &mut Call) -> Lowered {
    unary(call, Function::Limit { min: 0.0, max: f32::INFINITY })
}

pub fn clamp(call: &mut Call) -> Lowered {
    let limit = |index, absent| if call.is_none(index)? { Ok(absent) } else { call.number(index) };
    let (min, max) = (limit(1, f32::NEG_INFINITY)?, limit(2, f32::INFINITY)?);
    unary(call, Function::Limit { min, max })
}

pub fn sigmoid(call: &mut Call) -> Lowered {
    unary(call, Function::Sigmoid)
}

pub fn tanh(call: &mut Call) -> Lowered {
    unary(call, Function::Tanh)
}

fn binary(call: &mut Call, arithmetic: Arithmetic) -> Lowered {
    let out = call.output(F32)?;
    let (a, b) = (call.input(0, F32)?.broadcast_to(&out)?, call.input(1, F32)?.broadcast_to(&out)?);
    call.builder.emit(
        Binary { walk: walk([&out, &a, &b]), arithmetic }.into(),
        &[a.buffer, b.buffer],
        out.buffer,
    )
}

pub fn add(call: &mut Call) -> Lowered {
    binary(call, Arithmetic::Sum { alpha: call.number(2)? })
}

pub fn sub(call: &mut Call) -> Lowered {
    binary(call, Arithmetic::Sum { alpha: -call.number(2)? })
}

pub fn mul(call: &mut Call) -> Lowered {
    binary(call, Arithmetic::Product)
}

pub fn div(call: &mut Call) -> Lowered {
    binary(call, Arithmetic::Quotient)
}

pub fn batch_norm(call: &mut Call) -> Lowered {
    let (input, out) = (call.input(0, F32)?, call.output_at(7, F32)?);
    require(input.rank >= 2, "its input has no channel dimension")?;
    same_shape(&input, &out)?;
    let (channels, epsilon) = (out.sizes[1], call.number(6)?);
    let (weights, biases) =
        (call.optional_constant::<f32>(1, channels)?, call.optional_constant::<f32>(2, channels)?);
    let (means, variances) = (call.constant::<f32>(3, channels)?, call.constant::<f32>(4, channels)?);
    let scale = |channel: usize| {
        weights.map_or(1.0, |weights| weights[channel]) / libm::sqrtf(variances[channel] + epsilon)
    };
    let biases = (0..channels).map(|channel| biases.map_or(0.0, |biases| biases[channel]));
    let (table, bytes) = call.builder.derive(channels.saturating_mul(12))?;
    let slots: &mut [f32] = bytes.map(bytemuck::cast_slice_mut).unwrap_or_default();
    for (slot, value) in
        slots.iter_mut().zip(means.iter().copied().chain((0..channels).map(scale)).chain(biases))
    {
        *slot = value;
    }
    let inner = if channels == 1 { out.elements() } else { out.strides[1] };
    call.emit_map(
        BatchNorm { outer: out.elements() / channels / inner, channels, inner }.into(),
        &input,
        table,
        &out,
    )
}

pub fn softmax(call: &mut Call) -> Lowered {
    let (input, out) = (call.input(0, F32)?, call.output(F32)?);
    same_shape(&input, &out)?;
    let dim = dimension(input.rank, call.int(1)?)?;
    let softmax = FloatSoftmax { rows: out.elements() / out.sizes[dim], width: out.sizes[dim] };
    call.emit_in(&out.order_ending_in(dim), softmax.into(), &input, [Buffer::NONE; 2], &out)
}

pub fn mean(call: &mut Call) -> Lowered {
    let (input, mut out) = (call.input(0, F32)?, call.output(F32)?);
    let mut reduced = 0u32;
    if !call.is_none(1)? {
        for &dim in &*call.ints(1)? {
            reduced |= 1 << dimension(input.rank, dim)?;
        }
    }
    let mut kept = input.sizes;
    for dim in (0..input.rank).filter(|dim| reduced == 0 || reduced & 1 << dim != 0) {
        kept[dim] = 1;
        if !call.flag(2)? && out.rank < input.rank {
            out = out.unsqueezed(dim);
        }
    }
    same_shape(&View { sizes: kept, ..input }, &out)?;
    let mean = Mean { walk: walk([&input, &out.broadcast_to(&input)?]) };
    call.builder.emit(mean.into(), &[input.buffer], out.buffer)
}
