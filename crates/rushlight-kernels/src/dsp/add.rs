//! Addition, in two passes that each keep all their parameters in registers.

use core::arch::asm;

use super::arithmetic::Shrink;
use crate::Scale;
use crate::int8::{Add, Addend};

const CHUNK: usize = 32;

/// Takes `values` to the common scale.
#[inline(always)]
fn widen(addend: Addend, values: &[i8; CHUNK], sums: &mut [i32; CHUNK]) {
    // Negating both sides of a product changes nothing, and leaves the sign with the value.
    let whole: i32 = (if addend.scale.multiplier < 0 { -2 } else { 2 }) << Add::HEADROOM;
    let shrink = Shrink::new(Scale { multiplier: addend.scale.multiplier.wrapping_abs(), ..addend.scale });
    // SAFETY: both arrays have `CHUNK` items.
    unsafe {
        asm!(
            "2:",
            expands_by!(256),
            ".rept 4",
            "ldrsb {value}, [{values}], #1",
            "mla {value}, {value}, {whole}, {zero}",
            // Without a shift there is no half, and the sign must not count.
            "and {sum}, {rounds}, {value}, asr #31",
            "add {sum}, {half}",
            "smmlar {sum}, {value}, {multiplier}, {sum}",
            "asr {sum}, {shift}",
            "str {sum}, [{sums}], #4",
            ".endr",
            "cmp {sums}, {end}",
            "bne 2b",
            values = inout(reg) values.as_ptr() => _, sums = inout(reg) sums.as_mut_ptr() => _, end = in(reg) sums.as_ptr_range().end,
            whole = in(reg) whole, zero = in(reg) -i32::from(addend.zero_point) * whole, rounds = in(reg) -i32::from(shrink.shift > 0),
            half = in(reg) shrink.half, multiplier = in(reg) shrink.multiplier, shift = in(reg) shrink.shift,
            value = out(reg) _, sum = out(reg) _, options(nostack),
        );
    }
}

/// Adds the addend that is only halved, and takes the sums to the output's scale.
#[inline(always)]
fn finish(add: &Add, addend: Addend, values: &[i8; CHUNK], sums: &[i32; CHUNK], out: &mut [i8; CHUNK]) {
    let (shrink, half) = (Shrink::new(add.scale), addend.scale.multiplier >> (30 - Add::HEADROOM));
    // SAFETY: all three arrays have `CHUNK` items.
    unsafe {
        asm!(
            "2:",
            expands_by!(256),
            ".rept 4",
            "ldrsb {value}, [{values}], #1",
            "ldr {sum}, [{sums}], #4",
            "mla {value}, {value}, {factor}, {zero}",
            "add {value}, {value}, {sum}, lsl #1",
            "add {sum}, {half}, {value}, asr #31",
            "smmlar {sum}, {value}, {multiplier}, {sum}",
            "asr {sum}, {shift}",
            // The shift takes only the low byte of its register, and the zero point rides above it.
            "add {sum}, {sum}, {shift}, asr #8",
            "ssat {sum}, #8, {sum}",
            "strb {sum}, [{out}], #1",
            ".endr",
            "cmp {sums}, {end}",
            "bne 2b",
            values = inout(reg) values.as_ptr() => _, sums = inout(reg) sums.as_ptr() => _, end = in(reg) sums.as_ptr_range().end,
            out = inout(reg) out.as_mut_ptr() => _, factor = in(reg) half, zero = in(reg) -i32::from(addend.zero_point) * half,
            half = in(reg) shrink.half, multiplier = in(reg) shrink.multiplier,
            shift = in(reg) shrink.shift | i32::from(add.zero_point) << 8,
            value = out(reg) _, sum = out(reg) _, options(nostack),
        );
    }
}

pub fn run(add: &Add, a: &[i8], b: &[i8], out: &mut [i8]) {
    let mut done = 0;
    if let Some([(halved, first), (scaled, second)]) = add.halved_first([a, b]) {
        let mut sums = [0; CHUNK];
        for ((out, halved), scaled) in
            out.as_chunks_mut().0.iter_mut().zip(halved.as_chunks().0).zip(scaled.as_chunks().0)
        {
            widen(second, scaled, &mut sums);
            finish(add, first, halved, &sums, out);
            done += CHUNK;
        }
        add.clamp.narrow(out.get_mut(..done).unwrap_or_default());
    }
    if let (Some(a), Some(b), Some(out)) = (a.get(done..), b.get(done..), out.get_mut(done..)) {
        add.reference(a, b, out);
    }
}
