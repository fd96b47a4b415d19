//! From tiles of 32-bit sums to int8 pixels.

use super::{restore_predicate, save_predicate, vector_asm};
use crate::tiling::Sums;
use crate::{BLOCK, Block, Rescale, Rounding};

/// Writes `channels` results for each of `pixels` sums, `step` apart, saturated to int8. The caller
/// narrows them further if the layer's clamp asks for it.
///
/// # Safety
/// `pixels` is not zero, `channels` is 1 to 8, and `sums` and `out` are valid for that many.
#[inline(always)]
pub unsafe fn requantize(
    (sums, pixels): (*const Sums, usize),
    (block, channels): (&Block, usize),
    rescale: &Rescale,
    (out, step): (*mut i8, usize),
) {
    // SAFETY: the caller's contract.
    unsafe {
        match rescale.rounding {
            Rounding::Rectified if channels == BLOCK => {
                narrow::<false, false>(sums, pixels, block, rescale, out, step, channels)
            }
            Rounding::Rectified | Rounding::Signed => {
                narrow::<true, false>(sums, pixels, block, rescale, out, step, channels)
            }
            _ => otherwise(sums, pixels, block, rescale, out, step, channels),
        }
    }
}

/// The odd channels' work hides the latency of storing the pixel before. `ANY` stores fewer than eight,
/// and takes one off negative results before the shift, unless that is to round them just `ONCE`.
#[inline(always)]
unsafe fn narrow<const ANY: bool, const ONCE: bool>(
    sums: *const Sums,
    pixels: usize,
    block: &Block,
    rescale: &Rescale,
    out: *mut i8,
    step: usize,
    channels: usize,
) {
    // SAFETY: `requantize`'s contract. `Block` is `repr(C)` and word-aligned.
    unsafe {
        vector_asm!(["q0" "q1" "q2" "q3" "q4" "q5" "q6" "q7"]
            expands_by!(192),
            ".macro store_pixel",
            ".if {any}", "vpst", "vstrbt.16 q0, [r3]", ".else", "vstrb.16 q0, [r3]", ".endif",
            ".endm",
            ".macro scale sums, multipliers",
            ".if {once}", "vqdmulh.s32 \\sums, \\sums, \\multipliers", ".else", "vqrdmulh.s32 \\sums, \\sums, \\multipliers", ".endif",
            ".endm",
            ".if {any}", save_predicate!(), "vctp.16 {channels}", ".endif",
            "vldrw.u32 q1, [{sums}], #32",
            "dls lr, {pixels}",
            "vldrw.u32 q2, [r1]",
            "vadd.i32 q1, q1, q2",
            "vldrw.u32 q4, [r1, #32]",
            "scale q1, q4",
            "vldrw.u32 q3, [r1, #16]",
            "vldrw.u32 q5, [r1, #48]",
            "vldrb.s32 q6, [r1, #64]",
            "vldrb.s32 q7, [r1, #68]",
            "b 3f",
            "2: vldrw.u32 q1, [{sums}], #32",
            "vqadd.s16 q0, q0, {zero_point}",
            "vmla.i32 q1, q2, {one}",
            "vqmovnb.s16 q0, q0",
            "scale q1, q4",
            "store_pixel",
            "add r3, {step}",
            "3: vldrw.u32 q0, [{sums}, #-16]",
            ".if {any} && !{once}", "vqdmlah.s32 q1, q1, {one}", ".endif",
            "vadd.i32 q0, q0, q3",
            "scale q0, q5",
            "vrshl.s32 q1, q1, q6",
            ".if {any} && !{once}", "vqdmlah.s32 q0, q0, {one}", ".endif",
            "vrshl.s32 q0, q0, q7",
            "vqmovnt.s32 q0, q0",
            "vqmovnb.s32 q0, q1",
            "le lr, 2b",
            "vqadd.s16 q0, q0, {zero_point}",
            "vqmovnb.s16 q0, q0",
            "store_pixel",
            ".if {any}", restore_predicate!(), ".endif",
            ".purgem store_pixel",
            ".purgem scale",
            any = const ANY as u8, once = const ONCE as u8, sums = inout(reg) sums => _, pixels = in(reg) pixels, step = in(reg) step, channels = in(reg) channels,
            zero_point = in(reg) i32::from(rescale.zero_point), one = in(reg) 1,
            // Widening loads and narrowing stores take only low registers.
            in("r1") block, inout("r3") out => _,
        );
    }
}

/// The roundings that no `cortex_m` layer of the usual kind has.
#[cold]
#[inline(never)]
unsafe fn otherwise(
    sums: *const Sums,
    pixels: usize,
    block: &Block,
    rescale: &Rescale,
    out: *mut i8,
    step: usize,
    channels: usize,
) {
    if rescale.rounding == Rounding::Once {
        // SAFETY: `requantize`'s contract.
        return unsafe { narrow::<true, true>(sums, pixels, block, rescale, out, step, channels) };
    }
    // Any scale: the even channels of every pixel, then the odd ones.
    for parity in 0..2 {
        let lane = Block::lane(parity);
        // SAFETY: `requantize`'s contract. `Block` is `repr(C)` and word-aligned.
        unsafe {
            vector_asm!(["q0" "q1" "q2" "q3" "q4" "q5" "q6"]
                save_predicate!(),
                "vidup.u32 q6, r0, #2",
                "vcmp.s32 lt, q6, {channels}",
                "vldrw.u32 q2, [{words}]",
                "vldrw.u32 q3, [{words}, #32]",
                "vldrb.s32 q4, [r1, #64]",
                // To round once, a bit more is shifted in and then out.
                "vdup.32 q0, {once}",
                "vneg.s32 q0, q0",
                "vmax.s32 q5, q4, q0",
                "vadd.i32 q5, q5, {once}",
                "vmin.s32 q4, q4, q0",
                "cmp {once}, #0",
                "dls lr, {pixels}",
                "2: vldrw.u32 q0, [{sums}], #32",
                "vadd.i32 q0, q0, q2",
                "vshl.s32 q0, q0, q5",
                "beq 3f",
                "vqdmulh.s32 q0, q0, q3",
                "b 4f",
                "3: vqrdmulh.s32 q0, q0, q3",
                // One comes off negative values that will shift right.
                "vand q1, q0, q4",
                "vshr.s32 q1, q1, #31",
                "vadd.i32 q0, q0, q1",
                "4: vrshl.s32 q0, q0, q4",
                "vqadd.s32 q0, q0, {zero_point}",
                "vqmovnb.s32 q0, q0",
                "vqmovnb.s16 q0, q0",
                "vpst",
                "vstrbt.32 q0, [{out}, q6]",
                "add {out}, {step}",
                "le lr, 2b",
                restore_predicate!(),
                sums = inout(reg) sums.cast::<i32>().add(lane) => _, pixels = in(reg) pixels, channels = in(reg) channels,
                words = in(reg) core::ptr::from_ref(block).cast::<i32>().add(lane),
                out = inout(reg) out => _, step = in(reg) step, zero_point = in(reg) i32::from(rescale.zero_point),
                once = in(reg) u32::from(rescale.rounding.is_once()), inout("r0") parity => _, in("r1") core::ptr::from_ref(block).cast::<i8>().add(lane),
            );
        }
    }
}
