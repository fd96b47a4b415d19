//! Quantised operators without weights or windows.

use rushlight_kernels::int8::{
    Add, Addend, Dequantize, Div, Extremum, Lookup, Mul, Pairing, Quantize, Softmax,
};

use crate::DType::{self, F32, I8, I16, I32};
use crate::load::call::{Call, Lowered, same_shape};
use crate::load::error::{Problem, require};
use crate::load::view::{View, dimension};
use crate::{Buffer, Op};

/// Whether `dtype` is `wide` rather than int8.
fn is_wide(dtype: DType, wide: DType) -> Result<bool, Problem> {
    require(dtype == I8 || dtype == wide, "its dtype is not supported")?;
    Ok(dtype == wide)
}

pub fn quantize(call: &mut Call) -> Lowered {
    let dtype = DType::from_code(call.int(5)?).ok_or("its dtype is not supported")?;
    let (input, out, wide) = (call.input(0, F32)?, call.output(dtype)?, is_wide(dtype, I16)?);
    let (min, max) = match wide {
        true => (call.int(3)?, call.int(4)?),
        false => call.clamp(3, 4).map(|clamp| (clamp.min.into(), clamp.max.into()))?,
    };
    let zero_point = if wide { call.int(2)? } else { call.int::<i8>(2)?.into() };
    let quantize = Quantize { elements: out.elements(), scale: call.number(1)?, zero_point, min, max, wide };
    same_shape(&input, &out)?;
    // Any change of order is cheaper on the integers.
    call.emit_in(&input.order(), quantize.into(), &input, [Buffer::NONE; 2], &out)
}

pub fn dequantize(call: &mut Call) -> Lowered {
    let (input, out) = (call.any_input(0)?, call.output(F32)?);
    let (elements, wide) = (out.elements(), is_wide(input.dtype, I16)?);
    let dequantize = Dequantize { elements, scale: call.number(1)?, zero_point: call.int(2)?, wide };
    call.emit_map(dequantize.into(), &input, Buffer::NONE, &out)
}

/// The elements after which `view`, broadcast to `out`, repeats in `out`'s order, if it is that simple.
fn period(view: &View, out: &View) -> Option<usize> {
    let (mut period, mut repeating) = (1, false);
    for dim in out.order().into_iter().rev().map(usize::from).filter(|&dim| out.sizes[dim] > 1) {
        if view.strides[dim] == 0 {
            repeating = true;
        } else if !repeating && view.strides[dim] == period {
            period *= out.sizes[dim];
        } else {
            return None;
        }
    }
    Some(period)
}

/// Lowers an operator of two tensors. `kernel` is told if they were exchanged, to put a repeating one second.
fn binary(call: &mut Call, second: usize, dtype: DType, kernel: impl Fn(Pairing, bool) -> Op) -> Lowered {
    let (a, b, out) = (call.input(0, dtype)?, call.input(second, dtype)?, call.output(dtype)?);
    let exchanged = a.elements() < b.elements();
    let (a, b) = if exchanged { (b, a) } else { (a, b) };
    let (a, b, elements) = (a.broadcast_to(&out)?, b.broadcast_to(&out)?, out.elements());
    let (b, period) = match period(&b, &out) {
        Some(period) => (b, period),
        None => (call.arranged(&b, &out.order())?, elements),
    };
    call.emit_map(kernel(Pairing { elements, period }, exchanged), &a, b.buffer, &out)
}

fn ordered<T>([a, b]: [T; 2], exchanged: bool) -> [T; 2] {
    if exchanged { [b, a] } else { [a, b] }
}

pub fn add(call: &mut Call) -> Lowered {
    let addend =
        |index| Ok::<_, Problem>(Addend { zero_point: call.int(index)?, scale: call.scale(index + 1)? });
    let (addends, Addend { zero_point, scale }, clamp) =
        ([addend(1)?, addend(5)?], addend(8)?, call.clamp(11, 12)?);
    binary(call, 4, I8, |pairing, exchanged| {
        Add { pairing, addends: ordered(addends, exchanged), scale, zero_point, clamp }.into()
    })
}

pub fn mul(call: &mut Call) -> Lowered {
    let (zero_points, zero_point, scale) = ([call.int(1)?, call.int(3)?], call.int(4)?, call.scale(5)?);
    require(
        zero_points.iter().all(|zero: &i16| zero.unsigned_abs() <= 32_000),
        "a zero point is out of range",
    )?;
    binary(call, 2, I8, |pairing, exchanged| {
        Mul { pairing, input_zero_points: ordered(zero_points, exchanged), scale, zero_point }.into()
    })
}

pub fn div(call: &mut Call) -> Lowered {
    let dividend = call.any_input(0)?;
    same_shape(&dividend, &call.any_input(2)?)?;
    let (input_zero_points, zero_point, scale) =
        ([call.int(1)?, call.int(3)?], call.int(4)?, call.number(5)?);
    let wide = is_wide(dividend.dtype, I16)?;
    binary(call, 2, dividend.dtype, |pairing, _| {
        Div { pairing, input_zero_points, scale, zero_point, wide }.into()
    })
}

fn extremum(call: &mut Call, maximum: bool) -> Lowered {
    let dtype = call.any_input(0)?.dtype;
    let wide = is_wide(dtype, I32)?;
    binary(call, 1, dtype, |pairing, _| Extremum { pairing, maximum, wide }.into())
}

pub fn minimum(call: &mut Call) -> Lowered {
    extremum(call, false)
}

pub fn maximum(call: &mut Call) -> Lowered {
    extremum(call, true)
}

pub fn activation(call: &mut Call) -> Lowered {
    let (input, table, out) = (call.input(0, I8)?, call.input(1, I8)?, call.output(I8)?);
    call.emit_map(Lookup { elements: out.elements() }.into(), &input, table.buffer, &out)
}

pub fn softmax(call: &mut Call) -> Lowered {
    let (input, out) = (call.input(0, I8)?, call.output(I8)?);
    same_shape(&input, &out)?;
    require(call.int::<i64>(3)? == -128, "its output's zero point is not -128")?;
    let (dim, scale, least_difference) =
        (dimension(input.rank, call.int(1)?)?, call.scale(4)?, call.int::<i32>(6)?);
    require(scale.multiplier > 0 && scale.shift >= 0, "its input's scale is out of range")?;
    let widest = i64::from(least_difference.max(-255)) << scale.shift;
    require((i32::MIN.into()..=0).contains(&widest), "its least difference is out of range")?;
    let softmax =
        Softmax { rows: out.elements() / out.sizes[dim], width: out.sizes[dim], scale, least_difference };
    call.emit_in(&out.order_ending_in(dim), softmax.into(), &input, [Buffer::NONE; 2], &out)
}
