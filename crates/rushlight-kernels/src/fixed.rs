//! What else a [`Map`](crate::Map) can compute: TOSA's fixed-point functions.

use crate::Done;
use crate::map::{BROADCAST, DENSE, NEVER, Run};
use crate::number::{Number, Real};

/// Flags of [`rescale`].
pub const UNSIGNED_OUTPUT: i64 = 1;
pub const ROUNDS_TWICE: i64 = 2;

/// `value * multiplier / 2^shift`, with halves rounded up. Rounding `twice` first moves it a little from zero.
#[inline(always)]
pub fn scaled(value: i64, multiplier: i32, shift: i8, twice: bool) -> i64 {
    let nudge = if twice && shift > 31 { (value >> 63 | 1) << 30 } else { 0 };
    let product = value.wrapping_mul(multiplier.into()).wrapping_add(nudge);
    product.wrapping_shr((shift as u32).wrapping_sub(1)).wrapping_add(1) >> 1
}

fn saturated<O: Number>(value: i64, is_unsigned: bool) -> O {
    let half = 1 << (8 * size_of::<O>().min(4) - 1);
    let least = if is_unsigned { 0 } else { -half };
    value.max(least).min(least + 2 * half - 1).cast()
}

/// From a value, an int32 multiplier and an int8 shift. The parameters are the two zero points, and the flags.
pub fn rescale<A: Number, O: Number>(run: &mut Run) -> Done {
    let [before, after, flags] = run.parameters::<i64>();
    run.each::<3, A, i32, i8, O>(NEVER, |value, multiplier, shift| {
        let value =
            scaled(value.cast::<i64>().wrapping_sub(before), multiplier, shift, flags & ROUNDS_TWICE != 0);
        Some(saturated(value.wrapping_add(after), flags & UNSIGNED_OUTPUT != 0))
    })
}

/// A quantised graph does all its arithmetic in int32, so these three get the loops that floats have.
pub fn add(run: &mut Run) -> Done {
    run.binary(BROADCAST, i32::wrapping_add)
}

pub fn subtract(run: &mut Run) -> Done {
    run.binary(BROADCAST, i32::wrapping_sub)
}

pub fn multiply(run: &mut Run) -> Done {
    run.binary(BROADCAST, i32::wrapping_mul)
}

pub fn clamp_int16(run: &mut Run) -> Done {
    let [min, max, _] = run.parameters::<i16>();
    run.unary(DENSE, |value: i16| value.max(min).min(max))
}

/// Takes off the parameter, which is a zero point.
pub fn centre<A: Number, O: Number>(run: &mut Run) -> Done {
    let [zero_point, ..] = run.parameters::<i32>();
    run.unary(DENSE, |value: A| value.cast::<i32>().wrapping_sub(zero_point).cast::<O>())
}

/// To the nearest integer that `O` has, with ties to even.
pub fn nearest<O: Number>(run: &mut Run) -> Done {
    run.unary(NEVER, |value: f32| saturated::<O>((Real::round(value) as i32).into(), false))
}

/// The parameter is the shift, which rounds.
pub fn shifted_product(run: &mut Run) -> Done {
    let [shift, ..] = run.parameters::<i32>();
    run.binary(NEVER, |a: i32, b| scaled(a.into(), b, shift as i8, false) as i32)
}

pub fn rounding_shift(run: &mut Run) -> Done {
    run.binary(NEVER, |value: i32, by| {
        let last_out = if by > 0 { value.wrapping_shr(by as u32 - 1) & 1 } else { 0 };
        value.wrapping_shr(by as u32) + last_out
    })
}

/// Shifts zeros in. The parameter masks the bits of the value's own dtype.
pub fn logical_shift(run: &mut Run) -> Done {
    let [mask, ..] = run.parameters::<i32>();
    run.binary(NEVER, |value: i32, by| ((value & mask) as u32).wrapping_shr(by as u32) as i32)
}

pub fn leading_zeros(run: &mut Run) -> Done {
    run.unary(NEVER, |value: i32| value.leading_zeros() as i32)
}
