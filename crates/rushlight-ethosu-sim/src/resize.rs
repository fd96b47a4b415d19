//! The U85's resizing.

use rushlight_ethosu::stream::operation::{Interpolation, Sampling};

use crate::Ran;
use crate::memory::{Run, Tensor};
use crate::output::Sink;

/// Results have this many bits of fraction, which the scale's shift allows for.
const FRACTION_BITS: u32 = 16;

pub fn run(input: Tensor, interpolation: Interpolation, axes: &[Sampling; 2], sink: &mut Sink) -> Ran {
    // The inputs on either side of an output, each with its weight.
    let neighbours = |axis: usize, output: u32| {
        let Sampling { step, offset, divisor } = axes[axis];
        let (at, divisor) = (i64::from(output) * i64::from(step) + i64::from(offset), i64::from(divisor));
        let (before, past) = (at.div_euclid(divisor), at.rem_euclid(divisor));
        let weights = match interpolation {
            Interpolation::Bilinear => [divisor - past, past],
            Interpolation::Nearest => [2 * past < divisor, 2 * past >= divisor].map(i64::from),
        };
        let last = i64::from(input.map.shape[axis]) - 1;
        [0, 1].map(|side| ((before + side as i64).clamp(0, last) as u32, weights[side]))
    };
    sink.fill(0, |[y, x, first], sums| {
        let mut values: Run = [0; _];
        for (y, row_weight) in neighbours(0, y) {
            for (x, column_weight) in neighbours(1, x) {
                input.load([y, x, first], &mut values[..sums.len()])?;
                let weight = (row_weight * column_weight) << FRACTION_BITS;
                sums.iter_mut()
                    .zip(values)
                    .for_each(|(sum, value)| *sum = sum.wrapping_add(value.wrapping_mul(weight)));
            }
        }
        Ok(())
    })
}
