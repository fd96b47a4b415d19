//! Operators that make tensors from numbers.

use rushlight_kernels::number::Real;
use rushlight_kernels::random::Random;
use rushlight_kernels::rows::statistics::sequence;
use rushlight_kernels::{functions as f, routine};

use crate::DType::{BF16, Bool, F16, F32, F64, I32, I64};
use crate::lower::Scalar::{self, Double, Int};
use crate::lower::compose::{RowWork, choose, parameters};
use crate::lower::dtype::typed;
use crate::lower::{Call, DTypes, Lowered, View, require};

/// Of the shape in argument 0.
pub fn full(call: &mut Call, value: Scalar) -> Lowered {
    let shape = call.sizes(0)?;
    let out = call.output(&shape)?;
    call.fill(value, &out)
}

/// Of the shape of argument 0.
pub fn like(call: &mut Call, value: Scalar) -> Lowered {
    let input = call.tensor(0)?;
    let out = call.output(input.shape())?;
    call.fill(value, &out)
}

pub fn scalar(call: &mut Call) -> Lowered {
    let out = call.output(&[])?;
    call.fill(call.scalar(0)?, &out)
}

pub fn arange<const D: DTypes>(call: &mut Call, numbers @ [start, end, step]: [Scalar; 3]) -> Lowered {
    let len = match numbers {
        [Int(start), Int(end), Int(step)] if step != 0 && (end == start || (end > start) == (step > 0)) => {
            end.abs_diff(start).div_ceil(step.unsigned_abs()) as f64
        }
        _ => Real::ceil((end.get::<f64>() - start.get::<f64>()) / step.get::<f64>()),
    };
    require(len >= 0.0 && len.is_finite(), "its step does not lead from its start to its end")?;
    let out = call.output(&[len as usize])?;
    let (function, counted_in) = match out.dtype.wide() {
        I32 => (routine!(sequence::<i32, i32>), I32),
        I64 => (routine!(sequence::<i64, i64>), I64),
        F32 => (routine!(sequence::<f64, f32>), F64),
        _ => (routine!(sequence::<f64, f64>), F64),
    };
    let work = RowWork { parameters: parameters(&[start, step], counted_in), ..RowWork::new(function) };
    call.whole::<D>(work, &[], out.dtype.wide(), &out)
}

fn draw(call: &mut Call, normal: bool, like: &View) -> Result<View, crate::Problem> {
    // Finer steps would round up to 1.
    let bits = match like.dtype {
        F16 if !normal => 11,
        BF16 if !normal => 8,
        _ => 24,
    };
    let values = call.temporary(F32, like.shape(), &like.order())?;
    call.emit(&Random { elements: like.elements(), normal, bits }, &[], values.buffer)?;
    Ok(values)
}

pub fn random<const D: DTypes>(call: &mut Call, normal: bool) -> Lowered {
    let shape = call.sizes(0)?;
    let out = call.output(&shape)?;
    let values = draw(call, normal, &out)?;
    call.convert::<D>(&values, &out)
}

pub fn dropout<const D: DTypes>(call: &mut Call) -> Lowered {
    let (input, kept) = (call.tensor(0)?, 1.0 - call.number(1)?);
    let (out, mask) = (call.output_at(3, input.shape())?, call.output_at(4, input.shape())?);
    if call.optional(2, |call, index| call.flag(index))? == Some(false) {
        call.fill(Int(1), &mask)?;
        return call.convert::<D>(&input, &out);
    }
    let (values, limit) = (draw(call, false, &mask)?, call.literal(Double(kept), F32)?);
    call.map_as::<D>(routine!(f::less::<f32>), [0; 3], &[&values, &limit], Bool, &mask)?;
    let compute = out.dtype.wide();
    let (input, flags) = (call.cast::<D>(&input, compute)?, call.cast::<D>(&mask, compute)?);
    let (gain, masked) = (
        call.literal(Double(if kept > 0.0 { 1.0 / kept } else { 0.0 }), compute)?,
        call.temporary(compute, out.shape(), &out.order())?,
    );
    let multiply = choose(typed!(real f::mul), compute)?;
    call.map(multiply, [0; 3], &[&input, &flags], &masked)?;
    call.map_as::<D>(multiply, [0; 3], &[&masked, &gain], compute, &out)
}
