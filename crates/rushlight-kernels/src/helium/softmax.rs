//! The reference's fixed-point exponential, four values at a time.

use super::{restore_predicate, save_predicate, vector_asm};
use crate::int8::Softmax;
use crate::int8::softmax::{EXP_MINUS_EIGHTH, FACTORS, THIRD};

#[inline(never)]
pub fn exponentials(softmax: &Softmax, row: &[i8], max: i8, out: &mut [i32]) {
    // SAFETY: the count is within both slices, and there are seven factors.
    unsafe {
        vector_asm!(["q0" "q1" "q2" "q3" "q4" "q5"]
            save_predicate!(),
            "wlstp.32 lr, {count}, 3f",
            // q5 is the difference, q4 is x, q3 its whole quarters, and q0 the rest, moved to centre on zero.
            "2: vldrb.s32 q5, [r0], #4",
            "vsub.i32 q5, q5, {max}",
            "vmov q4, q5",
            "vshl.s32 q4, {shift}",
            "vqrdmulh.s32 q4, q4, {multiplier}",
            "vmov q0, q4",
            "vorr.i32 q0, #0xff000000",
            "vsub.i32 q3, q0, q4",
            "vshl.i32 q0, q0, #5",
            "mov {word}, #0x10000000",
            "vadd.i32 q0, q0, {word}",
            "vqrdmulh.s32 q1, q0, q0",
            "vqrdmulh.s32 q2, q1, q1",
            "vrshr.s32 q2, q2, #2",
            "vqrdmulh.s32 q1, q1, q0",
            "vadd.i32 q2, q2, q1",
            "vqrdmulh.s32 q2, q2, {third}",
            "vqrdmulh.s32 q1, q0, q0",
            "vadd.i32 q2, q2, q1",
            "vrshr.s32 q2, q2, #1",
            "vadd.i32 q0, q0, q2",
            "vqrdmulh.s32 q0, q0, {eighth}",
            "vadd.i32 q0, q0, {eighth}",
            expands_by!(256),
            ".irp bit, 0, 1, 2, 3, 4, 5, 6",
            "ldr {word}, [{factors}, #(4 * \\bit)]",
            "vshl.i32 q1, q3, #(7 - \\bit)",
            "vpt.s32 lt, q1, zr",
            "vqrdmulht.s32 q0, q0, {word}",
            ".endr",
            "mvn {word}, #0x80000000",
            "vpt.i32 eq, q4, zr",
            "vdupt.32 q0, {word}",
            "vpt.s32 lt, q5, {least}",
            "vsubt.i32 q0, q0, q0",
            "vstrw.32 q0, [{out}], #16",
            "letp lr, 2b",
            "3:",
            restore_predicate!(),
            out = inout(reg) out.as_mut_ptr() => _, word = out(reg) _, count = in(reg) row.len().min(out.len()),
            max = in(reg) i32::from(max), least = in(reg) softmax.least_difference,
            shift = in(reg) i32::from(softmax.scale.shift), multiplier = in(reg) softmax.scale.multiplier,
            third = in(reg) THIRD, eighth = in(reg) EXP_MINUS_EIGHTH, factors = in(reg) FACTORS.as_ptr(),
            inout("r0") row.as_ptr() => _,
        );
    }
}
