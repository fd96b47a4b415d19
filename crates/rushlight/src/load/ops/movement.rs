//! Operators that only move data.

use rushlight_kernels::Fill;
use rushlight_kernels::float::{Number, ToFloat};
use rushlight_pte::Value;

use crate::Buffer;
use crate::DType::{self, I8};
use crate::load::call::{Call, Lowered, same_shape};
use crate::load::error::{Problem, require};
use crate::load::view::{CHANNELS_LAST, CONTIGUOUS, View, dimension, permutation};

fn copy(call: &mut Call, from: &View) -> Lowered {
    let out = call.output(from.dtype)?;
    same_shape(from, &out)?;
    call.builder.copy(from, &out)
}

pub fn clone(call: &mut Call) -> Lowered {
    copy(call, &call.any_input(0)?)
}

/// This is also how the exporter turns a Python number into an operand.
pub fn convert(call: &mut Call) -> Lowered {
    let input = call.any_input(0)?;
    let from = match input.dtype {
        DType::U8 | DType::Bool => Number::Byte,
        DType::I8 => Number::SignedByte,
        DType::I16 => Number::Short,
        DType::I32 => Number::Int,
        DType::I64 => Number::Long,
        DType::F64 => Number::Double,
        DType::F16 | DType::BF16 | DType::F32 => return copy(call, &input),
    };
    if call.output(input.dtype).is_ok() {
        return copy(call, &input);
    }
    let out = call.output(DType::F32)?;
    call.emit_map(ToFloat { elements: out.elements(), from }.into(), &input, Buffer::NONE, &out)
}

pub fn permute(call: &mut Call) -> Lowered {
    let input = call.any_input(0)?;
    copy(call, &input.permuted(&permutation(input.rank, call.ints(1)?.iter().copied())?))
}

pub fn reshape(call: &mut Call) -> Lowered {
    let input = call.any_input(0)?;
    let out = call.output(input.dtype)?;
    require(input.elements() == out.elements(), "its input and output differ in size")?;
    let buffer = call.arranged(&input, &CONTIGUOUS)?.buffer;
    copy(call, &View { buffer, ..out.laid_out(&CONTIGUOUS) })
}

pub fn cat(call: &mut Call) -> Lowered {
    const MISMATCH: &str = "its inputs do not add up to its output";
    let Value::TensorList(parts) = call.value(0)? else {
        return Err(Problem::Argument { index: 0, expected: "a list of tensors" });
    };
    let first = parts.iter().next().ok_or(MISMATCH)?;
    let out = call.output(call.builder.view(first, false)?.dtype)?;
    let (dim, mut filled) = (dimension(out.rank, call.int(1)?)?, 0);
    for value in parts {
        let part = call.builder.view(value, false)?;
        if part.elements() > 0 {
            let fits = part.rank == out.rank
                && (0..out.rank).all(|other| other == dim || part.sizes[other] == out.sizes[other]);
            require(fits && part.sizes[dim] <= out.sizes[dim] - filled, MISMATCH)?;
            call.builder.copy_into(&part, &out, filled * out.strides[dim], filled > 0)?;
            filled += part.sizes[dim];
        }
    }
    require(filled == out.sizes[dim], MISMATCH)
}

/// The amounts are for four dimensions, in memory order when the exporter takes the input as channels-last.
pub fn pad(call: &mut Call) -> Lowered {
    const MISMATCH: &str = "its padding does not lead to its output's shape";
    let (input, out, before, after) = (call.input(0, I8)?, call.output(I8)?, call.ints(1)?, call.ints(2)?);
    require(input.rank <= 4 && out.rank == input.rank && before.len() == 4 && after.len() == 4, MISMATCH)?;
    let channels_last = input.rank == 4 && input.is_dense_in(&CHANNELS_LAST);
    let (order, mut offset) = (if channels_last { CHANNELS_LAST } else { CONTIGUOUS }, 0);
    for (dim, amounts) in
        order.into_iter().map(usize::from).zip(before.iter().zip(&*after).skip(4 - input.rank))
    {
        let growth = out.sizes[dim] as i64 - input.sizes[dim] as i64;
        require((0..=growth).contains(amounts.0) && growth - amounts.0 == *amounts.1, MISMATCH)?;
        offset += *amounts.0 as usize * out.strides[dim];
    }
    let grows = out.elements() > input.elements();
    if grows {
        let fill = Fill { bytes: out.elements(), value: call.int::<i8>(3)? as u8 };
        call.builder.emit(fill.into(), &[], out.buffer)?;
    }
    call.builder.copy_into(&input, &out, offset, grows)
}
