//! Inner loops for the DSP extension, on Cortex-M4, M7 and M33. Its multiplies take pairs of 16-bit
//! values, so a word of four bytes is widened into its even pair and its odd pair.
#![allow(unsafe_code)]

mod add;
mod arithmetic;
mod bytes;
mod conv;
mod depthwise;

use self::arithmetic::{dual_multiply, widen_eight};
use crate::int8::{Add, Conv, Depthwise, Layer, Linear, WeightLayout, dot};
use crate::operation::carve;
use crate::{Done, Isa, Loops, Rescale, Span};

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

    #[inline(always)]
    fn copy(from: &[i8], to: &mut [i8]) -> Done {
        if from.is_empty() { Some(()) } else { bytes::copy_pieces((from, 0), (to, 0), 1, from.len()) }
    }

    #[inline(always)]
    fn copy_pieces(from: (&[i8], usize), to: (&mut [i8], usize), count: usize, bytes: usize) -> Done {
        bytes::copy_pieces(from, to, count, bytes)
    }

    #[inline(always)]
    fn fill(value: i8, to: &mut [i8]) {
        bytes::fill(value, to);
    }

    /// The FPU rounds and saturates in one instruction, and takes NaN to zero.
    #[cfg(target_abi = "eabihf")]
    fn quantize(quantize: &crate::int8::Quantize, input: &[f32], out: &mut [i8]) {
        let Some(out) = out.get_mut(..input.len()).filter(|out| !out.is_empty()) else { return };
        // SAFETY: the slices have the same length, which is not zero.
        unsafe {
            core::arch::asm!(
                "vmov s1, {value}",
                "2: vldmia {input}!, {{s0}}",
                "vmul.f32 s0, s0, s1",
                "vcvtr.s32.f32 s0, s0",
                "vmov {value}, s0",
                "qadd {value}, {value}, {zero_point}",
                "ssat {value}, #8, {value}",
                "strb {value}, [{out}], #1",
                "cmp {input}, {end}",
                "bne 2b",
                input = inout(reg) input.as_ptr() => _, end = in(reg) input.as_ptr_range().end, out = inout(reg) out.as_mut_ptr() => _,
                value = inout(reg) (1.0 / quantize.scale).to_bits() => _, zero_point = in(reg) i32::from(quantize.zero_point),
                out("s0") _, out("s1") _, options(nostack),
            );
        }
        crate::Clamp { min: quantize.min as i8, max: quantize.max as i8 }.narrow(out);
    }

    fn add(add: &Add, a: &[i8], b: &[i8], out: &mut [i8]) {
        add::run(add, a, b, out);
    }
}
