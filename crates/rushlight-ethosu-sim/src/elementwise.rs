//! Functions of one or two broadcast operands.

use rushlight_ethosu::stream::operation::{Function, Operand, Scale, Shape};

use crate::Ran;
use crate::memory::{Memories, Run};
use crate::output::Sink;
use crate::rounding::scaled;

pub fn run(
    memories: &Memories,
    function: Function,
    operands: &[Operand; 2],
    scales: &[Scale; 2],
    sink: &mut Sink,
) -> Ran {
    sink.fill(0, |position, results| {
        let mut second: Run = [0; _];
        let second = &mut second[..results.len()];
        load(memories, &operands[0], position, results)?;
        if function == Function::LeakyRelu {
            results.iter_mut().for_each(|value| *value = scaled(*value, scales[usize::from(*value < 0)]));
            return Ok(());
        }
        load(memories, &operands[1], position, second)?;
        for (values, scale) in [&mut *results, second].into_iter().zip(scales) {
            if (scale.multiplier, scale.shift) != (1, 0) {
                values.iter_mut().for_each(|value| *value = scaled(*value, *scale));
            }
        }
        results.iter_mut().zip(second).for_each(|(a, b)| *a = apply(function, *a, *b));
        Ok(())
    })
}

fn load(memories: &Memories, operand: &Operand, position: Shape, values: &mut [i64]) -> Ran {
    match operand {
        Operand::Scalar(value) => values.fill(*value),
        Operand::Map(map) => {
            let position = [0, 1, 2].map(|axis| position[axis].min(map.shape[axis] - 1));
            let distinct = if map.shape[2] == 1 { 1 } else { values.len() };
            memories.tensor(map).load(position, &mut values[..distinct])?;
            let first = values[0];
            values[distinct..].fill(first);
        }
    }
    Ok(())
}

#[inline]
fn apply(function: Function, a: i64, b: i64) -> i64 {
    // The NPU's true has every bit set.
    let truth = |holds: bool| -i64::from(holds);
    let shift = b as u8 & 63;
    match function {
        Function::Multiply => a.wrapping_mul(b),
        Function::Add => a.wrapping_add(b),
        Function::Subtract => a.wrapping_sub(b),
        Function::Min => a.min(b),
        Function::Max => a.max(b),
        Function::LeakyRelu => a,
        Function::Abs => a.wrapping_abs(),
        Function::LeadingZeros => (a as u32).leading_zeros().into(),
        Function::ShiftRight(rounding) => scaled(a, Scale { multiplier: 1, shift, rounding }),
        Function::ShiftLeft => ((a << shift) as i32).into(),
        Function::ShiftRightLogical(bits) => (bits.wrap(a) as u64 >> shift) as i64,
        // TOSA leaves division by zero undefined.
        Function::Divide => a.checked_div(b).unwrap_or(0),
        Function::Equal => truth(a == b),
        Function::NotEqual => truth(a != b),
        Function::AtLeast => truth(a >= b),
        Function::Greater => truth(a > b),
        Function::And => a & b,
        Function::Or => a | b,
        Function::Xor => a ^ b,
        Function::Not => !a,
        Function::AndNot => a & !b,
    }
}
