//! Inner loops for the DSP extension, on Cortex-M4, M7 and M33. Its multiplies take pairs of 16-bit
//! values, so a word of four bytes is widened into its even pair and its odd pair.
#![allow(unsafe_code)]

mod add;
mod arithmetic;
mod bytes;
mod conv;
mod depthwise;
mod linear;

use crate::int8::{Add, ChannelLinear, Channels, Conv, Depthwise, Layer, Linear};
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

    fn linear(
        linear: &Linear,
        input: &[i8],
        weights: &[i8],
        bias: &[i32],
        out: &mut [i8],
        scratch: &mut [u8],
    ) -> Done {
        linear::run(linear, input, weights, bias, out, scratch)
    }

    fn channel_linear(
        linear: &ChannelLinear,
        input: &[i8],
        weights: &[i8],
        channels: Channels,
        out: &mut [i8],
        scratch: &mut [u8],
    ) -> Done {
        linear::run_channels(linear, input, weights, channels, out, scratch)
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
