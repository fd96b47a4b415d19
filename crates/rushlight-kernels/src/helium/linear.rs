//! A vector times a matrix. A slab of the vector stays in registers while the weights stream past.

use core::arch::naked_asm;

use super::vector_asm;
use crate::int8::{ChannelLinear, Channels, Linear, Matrix};
use crate::operation::{carve, holds};
use crate::tiling::{LINEAR_OUTPUTS, VECTOR};
use crate::{Done, Span};

/// Passes over some outputs' weights, one for each slab of the input.
#[repr(C)]
struct Passes {
    weights: *const i8,
    /// The sums to start from.
    from: *const i32,
    sums_end: *mut i32,
    /// From the end of one output's slab to the next output's.
    row_gap: usize,
    values: *const i8,
    values_end: *const i8,
    /// From the end of a pass to the start of the next.
    pass_gap: usize,
    sums: *mut i32,
}

/// Eight outputs at a time. A slab is `VECTORS` vectors; slabs of one may end in a short one.
#[unsafe(naked)]
unsafe extern "C" fn accumulate<const VECTORS: usize, const SKIPS: bool>(passes: &Passes) {
    naked_asm!(
        ".cpu cortex-m55",
        "push {{r0, r4-r11, lr}}",
        "vpush {{d8-d9}}",
        "ldm r0, {{r1, r3, r7, r9, r11}}",
        "ldrd r2, r4, [r0, #20]",
        "ldr r5, [r0, #28]",
        "2:",
        ".if {vectors} == 1",
        "sub r2, r11", "vctp.8 r2", "vpst", "vldrbt.u8 q0, [r11], #16",
        ".else",
        ".irp index, 0, 1, 2, 3", "vldrb.u8 q\\index, [r11], #16", ".endr",
        ".endif",
        // The common case is unrolled twice, and an odd count starts in the middle.
        ".if !{skips}", "sub r0, r7, r5", "lsls r0, #26", "bmi 4f", ".endif",
        ".macro eight_outputs",
        "ldm r3!, {{r0, r2, r4, r6, r8, r10, r12, lr}}",
        ".irp sum, r0, r2, r4, r6, r8, r10, r12, lr",
        ".if {vectors} == 1",
        "vpst", "vldrbt.u8 q4, [r1], #16", "vmladava.s8 \\sum, q4, q0",
        ".else",
        ".irp index, 0, 1, 2, 3", "vldrb.u8 q4, [r1], #16", "vmladava.s8 \\sum, q4, q\\index", ".endr",
        ".endif",
        ".if {skips}", "add r1, r9", ".endif",
        ".endr",
        "stm r5!, {{r0, r2, r4, r6, r8, r10, r12, lr}}",
        ".endm",
        "3: .if !{skips}; eight_outputs; .endif",
        "4: eight_outputs",
        ".purgem eight_outputs",
        "cmp r5, r7",
        "bne 3b",
        "ldr r0, [sp, #16]",
        "ldrd r2, r4, [r0, #20]",
        "ldr r5, [r0, #28]",
        "add r1, r4",
        "mov r3, r5",
        "cmp r11, r2",
        "blo 2b",
        "vpop {{d8-d9}}",
        "pop {{r0, r4-r11, pc}}",
        vectors = const VECTORS,
        skips = const SKIPS as u8,
    )
}

/// Scales eight sums at a time, and saturates them to int8. Unless `SIGNED`, negative results may round wrongly.
#[inline(always)]
fn finish<const SIGNED: bool>(linear: &Linear, sums: &[i32], out: &mut [i8]) {
    // The multiply can then add the zero point, ahead of the shift.
    let early = if SIGNED { 0 } else { -linear.scale.shift };
    // SAFETY: the count is within both slices.
    unsafe {
        vector_asm!(["q0" "q1" "q2"]
            ".if !{signed}", "vdup.32 q2, {multiplier}", ".endif",
            "wls lr, {eights}, 3f",
            "2: vld20.32 {{q0, q1}}, [{sums}]",
            "vld21.32 {{q0, q1}}, [{sums}]!",
            ".if {signed}",
            "vqrdmulh.s32 q0, q0, {multiplier}",
            "vqrdmulh.s32 q1, q1, {multiplier}",
            "vqdmlah.s32 q0, q0, {one}",
            ".else",
            "vqrdmlash.s32 q0, q2, {zero_point}",
            "vqrdmlash.s32 q1, q2, {zero_point}",
            ".endif",
            "vrshl.s32 q0, {shift}",
            ".if {signed}", "vqdmlah.s32 q1, q1, {one}", ".endif",
            "vqmovnb.s32 q0, q0",
            "vrshl.s32 q1, {shift}",
            "vqmovnt.s32 q0, q1",
            ".if {signed}", "vqadd.s16 q0, q0, {zero_point}", ".endif",
            "vqmovnb.s16 q0, q0",
            "vstrb.16 q0, [r0], #8",
            "le lr, 2b",
            "3:",
            sums = inout(reg) sums.as_ptr() => _, eights = in(reg) sums.len().min(out.len()) / 8, one = in(reg) 1,
            signed = const SIGNED as u8,
            multiplier = in(reg) linear.scale.multiplier, shift = in(reg) i32::from(linear.scale.shift),
            zero_point = in(reg) i32::from(linear.zero_point).wrapping_shl(early as u32), inout("r0") out.as_mut_ptr() => _,
        );
    }
}

/// Hands `finish` each range of outputs, with its sums. The range is a multiple of eight long.
#[inline(always)]
fn each_range(
    matrix: &Matrix,
    (input, weights, bias): (&[i8], &[i8], &[i32]),
    mut scratch: &mut [u8],
    mut finish: impl FnMut(Span, &[i32]) -> Done,
) -> Done {
    let (&Matrix { inputs, outputs, .. }, whole) = (matrix, matrix.inputs & !(Matrix::SLAB - 1));
    holds(weights.len(), outputs, inputs, inputs)?;
    let (input, sums) = (input.get(..inputs)?, carve::<i32>(&mut scratch, LINEAR_OUTPUTS.min(outputs))?);
    let mut end = 0;
    while end < outputs {
        // The last eight may overlap those before.
        let first = end.min(outputs.checked_sub(8)?);
        end = first + LINEAR_OUTPUTS.min((outputs - first) & !7);
        let (bias, sums) = (bias.get(first..end)?, sums.get_mut(..end - first)?);
        let range = sums.as_mut_ptr_range();
        let passes = |values: Span, slab: usize, next: usize| {
            let (start, step) = matrix.slab(values.start);
            Passes {
                weights: weights.as_ptr().wrapping_add(start + first * step),
                from: if values.start == 0 { bias.as_ptr() } else { range.start },
                sums_end: range.end,
                row_gap: step.wrapping_sub(slab),
                values: input.as_ptr().wrapping_add(values.start),
                values_end: input.as_ptr().wrapping_add(values.end),
                pass_gap: next.wrapping_sub(bias.len() * step),
                sums: range.start,
            }
        };
        // SAFETY: `holds` checked the whole matrix, which either layout fills exactly. The sums and
        // the biases were cut to the same multiple of eight, and no range of values is empty.
        unsafe {
            if whole > 0 {
                let passes = passes(0..whole, Matrix::SLAB, matrix.slab(Matrix::SLAB.min(inputs)).0);
                if passes.row_gap == 0 {
                    accumulate::<4, false>(&passes)
                } else {
                    accumulate::<4, true>(&passes)
                }
            }
            if whole < inputs {
                accumulate::<1, true>(&passes(whole..inputs, VECTOR, VECTOR));
            }
        }
        finish(first..end, sums)?;
    }
    Some(())
}

pub fn run(
    linear: &Linear,
    input: &[i8],
    weights: &[i8],
    bias: &[i32],
    out: &mut [i8],
    scratch: &mut [u8],
) -> Done {
    each_range(
        &linear.matrix,
        (input, weights, bias),
        scratch,
        #[inline(always)]
        |outputs, sums| {
            let out = out.get_mut(outputs)?;
            if linear.clamp.min < linear.zero_point {
                finish::<true>(linear, sums, out);
            } else {
                finish::<false>(linear, sums, out);
            }
            Some(())
        },
    )?;
    linear.clamp.narrow(out);
    Some(())
}

pub fn run_channels(
    linear: &ChannelLinear,
    input: &[i8],
    weights: &[i8],
    channels: Channels,
    out: &mut [i8],
    scratch: &mut [u8],
) -> Done {
    each_range(
        &linear.matrix,
        (input, weights, channels.biases),
        scratch,
        #[inline(always)]
        |outputs, sums| {
            let (multipliers, shifts) =
                (channels.multipliers.get(outputs.clone())?, channels.shifts.get(outputs.clone())?);
            let out = out.get_mut(outputs)?;
            // SAFETY: the count is within all four slices.
            unsafe {
                vector_asm!(["q0" "q1" "q2" "q3"]
                    "vdup.32 q2, {min}",
                    "vdup.32 q3, {max}",
                    "wls lr, {fours}, 3f",
                    "2: vldrw.u32 q0, [{sums}], #16",
                    "vldrw.u32 q1, [{multipliers}], #16",
                    "vqdmulh.s32 q0, q0, q1",
                    "vldrb.s32 q1, [r1], #4",
                    "vrshl.s32 q0, q0, q1",
                    "vqadd.s32 q0, q0, {zero_point}",
                    "vmax.s32 q0, q0, q2",
                    "vmin.s32 q0, q0, q3",
                    "vstrb.32 q0, [r0], #4",
                    "le lr, 2b",
                    "3:",
                    sums = inout(reg) sums.as_ptr() => _, multipliers = inout(reg) multipliers.as_ptr() => _,
                    fours = in(reg) sums.len().min(out.len()) / 4, zero_point = in(reg) i32::from(linear.zero_point),
                    min = in(reg) i32::from(linear.clamp.min), max = in(reg) i32::from(linear.clamp.max),
                    inout("r0") out.as_mut_ptr() => _, inout("r1") shifts.as_ptr() => _,
                );
            }
            Some(())
        },
    )
}
