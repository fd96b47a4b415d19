//! Python's arithmetic on sizes and other numbers that are not tensors. The result is the last argument.

use core::cmp::Ordering;

use rushlight_kernels::functions::floor_quotient;

use crate::lower::Scalar::{self, Bool, Double, Int};
use crate::lower::{Call, Lowered, Problem, require};

pub fn give(call: &mut Call, value: Scalar) -> Lowered {
    let result = call.id(call.count().wrapping_sub(1))?;
    call.values.assign(result, value)
}

pub fn size(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    give(call, Int(input.size(call.dim(1, &input)?) as i64))
}

pub fn stride(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    give(call, Int(input.strides[call.dim(1, &input)?] as i64))
}

pub fn item(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    require(input.elements() == 1 && !input.dtype.is_complex(), "its input is not one real number")?;
    let value = call.peek(&input)?.unwrap_or(Scalar::from_bits(Int(1).bits(input.dtype), input.dtype));
    give(call, value)
}

/// `None` from either function is a division by zero.
pub fn arithmetic(
    call: &mut Call,
    whole: fn(i64, i64) -> Option<i64>,
    real: fn(f64, f64) -> Option<f64>,
) -> Lowered {
    let result = match [call.scalar(0)?, call.scalar(1)?] {
        [a @ Double(_), b] | [a, b @ Double(_)] => real(a.get(), b.get()).map(Double).ok_or(Double(1.0)),
        [a, b] => whole(a.get(), b.get()).map(Int).ok_or(Int(1)),
    };
    // A rehearsal goes on after a failure, and needs the result's type.
    give(call, result.unwrap_or_else(|stand_in| stand_in))?;
    require(result.is_ok(), "it divides by zero")
}

pub fn floor_divide(call: &mut Call) -> Lowered {
    let whole = |a: i64, b: i64| Some(a.checked_div(b)? - i64::from(a % b != 0 && (a < 0) != (b < 0)));
    arithmetic(call, whole, |a, b| floor_quotient(a, b, |step| step).filter(|_| b != 0.0))
}

pub fn modulo(call: &mut Call) -> Lowered {
    let whole = |a: i64, b: i64| {
        a.checked_rem(b).map(|rest| if rest != 0 && (rest < 0) != (b < 0) { rest + b } else { rest })
    };
    arithmetic(call, whole, |a, b| Some(a - b * floor_quotient(a, b, |step| step).filter(|_| b != 0.0)?))
}

pub fn divide(call: &mut Call) -> Lowered {
    give(call, Double(call.number(0)? / call.number(1)?))?;
    require(call.number(1)? != 0.0, "it divides by zero")
}

fn ordering(call: &Call) -> Result<Option<Ordering>, Problem> {
    Ok(match [call.scalar(0)?, call.scalar(1)?] {
        [Int(a), Int(b)] => Some(a.cmp(&b)),
        [a, b] => a.get::<f64>().partial_cmp(&b.get()),
    })
}

pub fn compare(call: &mut Call, holds: fn(Ordering) -> bool) -> Lowered {
    give(call, Bool(ordering(call)?.is_some_and(holds)))
}

pub fn negate(call: &mut Call) -> Lowered {
    let value = call.scalar(0)?;
    give(
        call,
        if let Double(value) = value { Double(-value) } else { Int(value.get::<i64>().wrapping_neg()) },
    )
}

pub fn to_integer(call: &mut Call, rounding: fn(f64) -> f64) -> Lowered {
    let value = call.scalar(0)?;
    give(call, Int(if let Double(value) = value { rounding(value) as i64 } else { value.get() }))
}
