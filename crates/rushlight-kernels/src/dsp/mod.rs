//! Inner loops for the DSP extension, on Cortex-M4, M7 and M33. Its multiplies take pairs of 16-bit
//! values, so a word of four bytes is widened into its even pair and its odd pair.
#![allow(unsafe_code)]

mod arithmetic;
mod conv;
mod depthwise;

use core::arch::asm;

use self::arithmetic::{Shrink, dual_multiply, saturate, widen_eight};
use crate::int8::{Add, Conv, Depthwise, Layer, Linear, WeightLayout, dot};
use crate::operation::carve;
use crate::{Done, Isa, Loops, Rescale, Scale, Span};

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
    fn linear(
        linear: &Linear,
        input: &[i8],
        weights: &[i8],
        bias: &[i32],
        out: &mut [i8],
        mut scratch: &mut [u8],
    ) -> Done {
        (linear.layout == WeightLayout::Exported).then_some(())?;
        let ((eights, rest), rescale) =
            (input.as_chunks::<8>(), Rescale::new(linear.zero_point, linear.clamp));
        let widened = carve::<[[u32; 2]; 2]>(&mut scratch, eights.len())?;
        widened.iter_mut().zip(eights).for_each(|(to, from)| *to = widen_eight(from));
        for pair in 0..linear.outputs.div_ceil(2) {
            // The last two may overlap those before.
            let first = (2 * pair).min(linear.outputs.checked_sub(2)?);
            let (a, b) =
                weights.get(first * input.len()..)?.get(..2 * input.len())?.split_at_checked(input.len())?;
            let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
            let mut sums: [i32; 2] = *bias.get(first..)?.first_chunk()?;
            for ((values, a), b) in widened.iter().zip(a).zip(b) {
                let multiply = |sum, filter| {
                    let ([[w0, w1], [w2, w3]], [[v0, v1], [v2, v3]]) = (widen_eight(filter), *values);
                    dual_multiply(
                        v3,
                        w3,
                        dual_multiply(v2, w2, dual_multiply(v1, w1, dual_multiply(v0, w0, sum))),
                    )
                };
                sums = [multiply(sums[0], a), multiply(sums[1], b)];
            }
            for ((out, sum), filter) in out.get_mut(first..)?.iter_mut().zip(sums).zip([a_rest, b_rest]) {
                *out = rescale.apply(linear.scale, sum.wrapping_add(dot(rest, filter)));
            }
        }
        Some(())
    }

    /// These cores load and store words at any alignment, which the library's copy does not know.
    #[inline(always)]
    fn copy(from: &[i8], to: &mut [i8]) -> Done {
        let to = to.get_mut(..from.len())?;
        // SAFETY: both slices have that many bytes: sixteen at a time, then each bit of the rest.
        unsafe {
            asm!(
                ".macro words count",
                ".rept \\count", "ldr {word}, [{from}], #4", "str {word}, [{to}], #4", ".endr",
                ".endm",
                "b 3f",
                "2: words 4",
                "3: subs {len}, #16",
                "bhs 2b",
                "lsls {len}, #29",
                "bcc 4f",
                "words 2",
                "4: itt mi", "ldrmi {word}, [{from}], #4", "strmi {word}, [{to}], #4",
                "lsls {len}, #2",
                "itt cs", "ldrhcs {word}, [{from}], #2", "strhcs {word}, [{to}], #2",
                "itt mi", "ldrbmi {word}, [{from}]", "strbmi {word}, [{to}]",
                ".purgem words",
                from = inout(reg) from.as_ptr() => _, to = inout(reg) to.as_mut_ptr() => _,
                len = inout(reg) from.len() => _, word = out(reg) _, options(nostack),
            );
        }
        Some(())
    }

    fn add(add: &Add, a: &[i8], b: &[i8], out: &mut [i8]) {
        let Some([(halved, first), (scaled, second)]) = add.halved_first([a, b]) else {
            return add.reference(a, b, out);
        };
        // Negating both sides of a product changes nothing, and leaves the sign with the value.
        let (sign, multiplier) =
            (if second.scale.multiplier < 0 { -1 } else { 1 }, second.scale.multiplier.wrapping_abs());
        let (to_common, to_output) =
            (Shrink::new(Scale { multiplier, ..second.scale }), Shrink::new(add.scale));
        let (half, whole) = (first.scale.multiplier >> (31 - Add::HEADROOM), sign << Add::HEADROOM);
        let offsets = (-i32::from(first.zero_point) * half, -i32::from(second.zero_point) * whole);
        let rounds = -i32::from(second.scale.shift < 0);
        for ((out, &halved), &scaled) in out.iter_mut().zip(halved).zip(scaled) {
            let scaled = i32::from(scaled) * whole + offsets.1;
            let sum = to_common.rounded(scaled, rounds & scaled >> 31) + i32::from(halved) * half + offsets.0;
            *out = saturate(to_output.apply(sum) + i32::from(add.zero_point));
        }
        add.clamp.narrow(out);
    }
}
