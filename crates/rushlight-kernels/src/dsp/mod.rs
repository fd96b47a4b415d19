//! Inner loops for the DSP extension, on Cortex-M4, M7 and M33. Its multiplies take pairs of 16-bit
//! values, so a word of four bytes is widened into its even pair and its odd pair.
#![allow(unsafe_code)]

mod arithmetic;
mod conv;
mod depthwise;

use self::arithmetic::{Shrink, dual_multiply, saturate, widen};
use crate::int8::{Add, Conv, Depthwise, Layer, Linear, WeightLayout, dot};
use crate::operation::carve;
use crate::{Done, Isa, Loops, Span};

pub struct Dsp;

impl Loops for Dsp {
    const ISA: Isa = Isa::Dsp;

    fn conv(conv: &Conv, rows: Span, layer: Layer) -> Done {
        conv::run(conv, rows, layer)
    }

    fn depthwise(depthwise: &Depthwise, rows: Span, layer: Layer) -> Done {
        depthwise::run(depthwise, rows, layer)
    }

    /// Two outputs at a time, against a copy of the input that is widened once.
    fn linear(linear: &Linear, input: &[i8], weights: &[i8], bias: &[i32], out: &mut [i8], mut scratch: &mut [u8]) -> Done {
        let tuned = if linear.layout == WeightLayout::Exported { linear.outputs & !1 } else { 0 };
        let (eights, rest) = input.as_chunks::<8>();
        let widened = carve::<[[u32; 2]; 2]>(&mut scratch, eights.len())?;
        widened.iter_mut().zip(eights).for_each(|(to, from)| *to = arithmetic::widen_eight(from));
        for first in (0..tuned).step_by(2) {
            let (a, b) = weights.get(first * input.len()..)?.get(..2 * input.len())?.split_at(input.len());
            let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
            let mut sums = [dot(rest, a_rest), dot(rest, b_rest)];
            for ((values, a), b) in widened.iter().zip(a).zip(b) {
                for (index, values) in values.iter().enumerate() {
                    for (sum, filter) in sums.iter_mut().zip([a, b]) {
                        let weights = widen(&filter.as_chunks().0[index]);
                        *sum = dual_multiply(values[1], weights[1], dual_multiply(values[0], weights[0], *sum));
                    }
                }
            }
            for (output, sum) in (first..).zip(sums) {
                *out.get_mut(output)? = linear.rescale.apply(linear.scale, sum.wrapping_add(*bias.get(output)?));
            }
        }
        linear.reference(tuned..linear.outputs, input, weights, bias, out)
    }

    fn add(add: &Add, a: &[i8], b: &[i8], out: &mut [i8]) {
        let Some(index) = add.halved() else { return add.reference(a, b, out) };
        let ((halved, scaled), [first, second]) = (if index == 0 { (a, b) } else { (b, a) }, add.addends);
        let (first, second) = if index == 0 { (first, second) } else { (second, first) };
        let (to_common, to_output) = (Shrink::new(second.scale), Shrink::new(add.scale));
        let (offset, rounds) = (-i32::from(first.zero_point) << (Add::HEADROOM - 1), -i32::from(second.scale.shift < 0));
        for ((out, &halved), &scaled) in out.iter_mut().zip(halved).zip(scaled) {
            let scaled = (i32::from(scaled) - i32::from(second.zero_point)) << Add::HEADROOM;
            let sum = to_common.rounded(scaled, rounds & scaled >> 31) + (i32::from(halved) << (Add::HEADROOM - 1)) + offset;
            *out = saturate(to_output.apply(sum) + i32::from(add.zero_point));
        }
        add.clamp.narrow(out);
    }
}
