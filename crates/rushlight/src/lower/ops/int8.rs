//! The `cortex_m` operators without weights or windows.

use rushlight_kernels::int8::{
    Add, Addend, Dequantize, Div, Extremum, Lookup, Mul, Pairing, Quantize, Softmax,
};
use rushlight_kernels::{Clamp, Scale};

use crate::Buffer;
use crate::DType::{self, F32, I8, I16, I32};
use crate::lower::compose::same_shape;
use crate::lower::view::{View, broadcast};
use crate::lower::{Arguments, Call, Emitted, Lowered, Problem, require};

pub const BAD_SCALE: &str = "a multiplier or shift is out of range";

#[inline(never)]
pub fn scale(multiplier: i64, shift: i64) -> Result<Scale, Problem> {
    Ok(Scale::new(multiplier, shift).ok_or(BAD_SCALE)?)
}

impl Arguments<'_> {
    /// From a multiplier, and the shift that follows it.
    pub(super) fn scale(&self, index: usize) -> Result<Scale, Problem> {
        scale(self.int(index)?, self.int(index + 1)?)
    }

    /// The zero point that an offset argument negates.
    pub(super) fn offset(&self, index: usize) -> Result<i8, Problem> {
        let zero_point = -i32::from(self.int::<i16>(index)?);
        zero_point
            .try_into()
            .map_err(|_| Problem::Argument { index: index as u8, expected: "the offset of an int8 tensor" })
    }

    #[inline(never)]
    pub(super) fn clamp(&self, min: usize, max: usize) -> Result<Clamp, Problem> {
        let clamp = Clamp { min: self.int(min)?, max: self.int(max)? };
        require(clamp.min <= clamp.max, "its activation's minimum is above its maximum")?;
        Ok(clamp)
    }
}

/// Adds a step that maps each element of `input` to the same element of `out`.
fn emit_map(call: &mut Call, kernel: &dyn Emitted, input: &View, table: Buffer, out: &View) -> Lowered {
    call.emit_in(&out.order(), kernel, input, [table, Buffer::NONE], out)
}

/// Whether `dtype` is `wide` rather than int8.
fn is_wide(dtype: DType, wide: DType) -> Result<bool, Problem> {
    if dtype == I8 || dtype == wide { Ok(dtype == wide) } else { Err(Problem::DType(dtype)) }
}

/// Whether one scale and zero point lie between float32 and integers that the tuned kernels take.
fn suits(call: &Call, floats: usize, integers: usize) -> Result<bool, Problem> {
    let (floats, integers) = (call.tensor(floats)?, call.tensor(integers)?);
    let fits = match integers.dtype {
        I8 => call.int::<i8>(2).is_ok(),
        I16 => call.int::<i16>(2).is_ok(),
        _ => false,
    };
    Ok(fits && floats.dtype == F32)
}

pub fn suits_quantize(call: &Call) -> Result<bool, Problem> {
    suits(call, 0, call.count().wrapping_sub(2))
}

pub fn suits_dequantize(call: &Call) -> Result<bool, Problem> {
    suits(call, call.count().wrapping_sub(2), 0)
}

pub fn quantize(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    let out = call.output(input.shape())?;
    let wide = is_wide(out.dtype, I16)?;
    require(suits_quantize(call)?, "its input is not float32, or its zero point is out of range")?;
    let (min, max) = match wide {
        true => (call.int(3)?, call.int(4)?),
        false => call.clamp(3, 4).map(|clamp| (clamp.min.into(), clamp.max.into()))?,
    };
    let quantize = Quantize {
        elements: out.elements(),
        scale: call.number(1)? as f32,
        zero_point: call.int(2)?,
        min,
        max,
        wide,
    };
    // Any change of order is cheaper on the integers.
    call.emit_in(&input.order(), &quantize, &input, [Buffer::NONE; 2], &out)
}

pub fn dequantize(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    let out = call.typed_output(F32, input.shape())?;
    let (elements, wide) = (out.elements(), is_wide(input.dtype, I16)?);
    let dequantize = Dequantize { elements, scale: call.number(1)? as f32, zero_point: call.int(2)?, wide };
    emit_map(call, &dequantize, &input, Buffer::NONE, &out)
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
fn binary<K: Emitted>(
    call: &mut Call,
    second: usize,
    dtype: DType,
    kernel: impl Fn(Pairing, bool) -> K,
) -> Lowered {
    let (pairing, exchanged, [a, b, out]) = pair(call, second, dtype)?;
    emit_map(call, &kernel(pairing, exchanged), &a, b.buffer, &out)
}

#[inline(never)]
fn pair(call: &mut Call, second: usize, dtype: DType) -> Result<(Pairing, bool, [View; 3]), Problem> {
    let (a, b) = (call.input(0, dtype)?, call.input(second, dtype)?);
    let mut shape = a.shape_with(8, 0);
    broadcast(&mut shape, b.shape())?;
    let out = call.typed_output(dtype, &shape)?;
    let exchanged = a.elements() < b.elements();
    let (a, b) = if exchanged { (b, a) } else { (a, b) };
    let (a, b, elements) = (a.broadcast_to(&out)?, b.broadcast_to(&out)?, out.elements());
    let (b, period) = match period(&b, &out) {
        Some(period) => (b, period),
        None => (call.arranged(&b, &out.order())?, elements),
    };
    Ok((Pairing { elements, period }, exchanged, [a, b, out]))
}

fn ordered<T>([a, b]: [T; 2], exchanged: bool) -> [T; 2] {
    if exchanged { [b, a] } else { [a, b] }
}

pub fn add(call: &mut Call) -> Lowered {
    let addend =
        |index| Ok::<_, Problem>(Addend { zero_point: call.int(index)?, scale: call.scale(index + 1)? });
    let (addends, Addend { zero_point, scale }, clamp) =
        ([addend(1)?, addend(5)?], addend(8)?, call.clamp(11, 12)?);
    binary(call, 4, I8, |pairing, exchanged| Add {
        pairing,
        addends: ordered(addends, exchanged),
        scale,
        zero_point,
        clamp,
    })
}

pub fn mul(call: &mut Call) -> Lowered {
    let (zero_points, zero_point, scale) = ([call.int(1)?, call.int(3)?], call.int(4)?, call.scale(5)?);
    require(
        zero_points.iter().all(|zero: &i16| zero.unsigned_abs() <= 32_000),
        "a zero point is out of range",
    )?;
    binary(call, 2, I8, |pairing, exchanged| Mul {
        pairing,
        input_zero_points: ordered(zero_points, exchanged),
        scale,
        zero_point,
    })
}

pub fn div(call: &mut Call) -> Lowered {
    let dividend = call.tensor(0)?;
    same_shape(&dividend, &call.tensor(2)?)?;
    let (input_zero_points, zero_point, scale) =
        ([call.int(1)?, call.int(3)?], call.int(4)?, call.number(5)? as f32);
    let wide = is_wide(dividend.dtype, I16)?;
    binary(call, 2, dividend.dtype, |pairing, _| Div { pairing, input_zero_points, scale, zero_point, wide })
}

pub fn extremum(call: &mut Call, maximum: bool) -> Lowered {
    let dtype = call.tensor(0)?.dtype;
    let wide = is_wide(dtype, I32)?;
    binary(call, 1, dtype, |pairing, _| Extremum { pairing, maximum, wide })
}

pub fn activation(call: &mut Call) -> Lowered {
    let (input, table) = (call.input(0, I8)?, call.input(1, I8)?);
    let out = call.typed_output(I8, input.shape())?;
    emit_map(call, &Lookup { elements: out.elements() }, &input, table.buffer, &out)
}

pub fn softmax(call: &mut Call) -> Lowered {
    let input = call.input(0, I8)?;
    let out = call.typed_output(I8, input.shape())?;
    require(call.int::<i64>(3)? == -128, "its output's zero point is not -128")?;
    let (dim, scale, least_difference) = (call.dim(1, &input)?, call.scale(4)?, call.int::<i32>(6)?);
    require(scale.multiplier > 0 && scale.shift >= 0, "its input's scale is out of range")?;
    let widest = i64::from(least_difference.max(-255)) << scale.shift;
    require((i32::MIN.into()..=0).contains(&widest), "its least difference is out of range")?;
    let softmax =
        Softmax { rows: out.elements() / out.sizes[dim], width: out.sizes[dim], scale, least_difference };
    call.emit_in(&out.order_ending_in(1 << dim), &softmax, &input, [Buffer::NONE; 2], &out)
}
