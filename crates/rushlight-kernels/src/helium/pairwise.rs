//! Sums, differences and products that round once, four at a time.

use super::vector_asm;
use crate::Done;
use crate::int8::{Combine, Pairwise};
use crate::operation::holds;

/// With `STEADY`, the second operand has one value for a row, which is widened ahead of it.
///
/// # Safety
/// There is at least one row and one column, and the pointers are valid for them all. `b` moves by `b_step` a row.
#[inline(never)]
unsafe fn each_row<const COMBINE: u8, const STEADY: bool>(
    pairwise: &Pairwise,
    [rows, width, b_step]: [usize; 3],
    (a, b, out): (*const i8, *const i8, *mut i8),
) {
    let [first, second] = pairwise.widenings;
    let [a_factor, b_factor] = [first, second].map(|each| {
        if COMBINE == Combine::Product as u8 { 1 } else { 1i32.wrapping_shl(each.scale.shift as u32) }
    });
    let numbers = [
        a_factor,
        b_factor,
        first.scale.multiplier,
        second.scale.multiplier,
        pairwise.scale.multiplier,
        pairwise.scale.shift.into(),
    ];
    // The pointers pass the end of a row whose width is no multiple of four.
    let advance = width.next_multiple_of(4);
    // SAFETY: the caller's contract; tail predication keeps within each row.
    unsafe {
        vector_asm!(["q0" "q1" "q2" "q3" "q4" "q5" "q6" "q7"]
            expands_by!(96),
            ".irp index, 2, 3, 4, 5, 6, 7", "ldr lr, [{word}], #4", "vdup.32 q\\index, lr", ".endr",
            ".macro widen values, factor, offset, multiplier",
            "vmlas.i32 \\values, \\factor, \\offset",
            ".if {combine} != {product}", "vqrdmulh.s32 \\values, \\values, \\multiplier", ".endif",
            ".endm",
            "2:",
            ".if {steady}", "ldrsb {word}, [r1]", "vdup.32 q1, {word}", "widen q1, q3, {b_offset}, q5", ".endif",
            "dlstp.32 lr, {width}",
            "3: vldrb.s32 q0, [r0], #4",
            "widen q0, q2, {a_offset}, q4",
            ".if !{steady}", "vldrb.s32 q1, [r1], #4", "widen q1, q3, {b_offset}, q5", ".endif",
            ".if {combine} == {product}", "vmul.i32 q0, q0, q1",
            ".elseif {combine} == {sum}", "vadd.i32 q0, q0, q1",
            ".else", "vsub.i32 q0, q0, q1",
            ".endif",
            "vqdmulh.s32 q0, q0, q6",
            "vrshl.s32 q0, q0, q7",
            "vadd.i32 q0, q0, {zero_point}",
            "vqmovnb.s32 q0, q0",
            "vqmovnb.s16 q0, q0",
            "vstrb.32 q0, [r2], #4",
            "letp lr, 3b",
            "add r0, {gap}",
            "add r2, {gap}",
            "add r1, {b_gap}",
            "subs {rows}, #1",
            "bne 2b",
            ".purgem widen",
            combine = const COMBINE, steady = const STEADY as u8,
            product = const Combine::Product as u8, sum = const Combine::Sum as u8,
            word = inout(reg) numbers.as_ptr() => _, rows = inout(reg) rows => _, width = in(reg) width,
            gap = in(reg) width.wrapping_sub(advance), b_gap = in(reg) if STEADY { b_step } else { b_step.wrapping_sub(advance) },
            a_offset = in(reg) a_factor.wrapping_mul(-i32::from(first.zero_point)),
            b_offset = in(reg) b_factor.wrapping_mul(-i32::from(second.zero_point)),
            zero_point = in(reg) i32::from(pairwise.zero_point),
            inout("r0") a => _, inout("r1") b => _, inout("r2") out => _,
        );
    }
}

pub fn run(pairwise: &Pairwise, width: usize, a: &[i8], b: &[i8], out: &mut [i8]) -> Done {
    if pairwise.scale.shift >= 0 {
        return pairwise.reference(width, a, b, out);
    }
    let (rows, [step, b_step]) = (a.len().min(out.len()).checked_div(width)?, pairwise.steps(width));
    holds(b.len(), rows, b_step, if step == 0 { 1 } else { width })?;
    let each_row = match (pairwise.combine, step == 0) {
        (Combine::Sum, false) => each_row::<{ Combine::Sum as u8 }, false>,
        (Combine::Sum, true) => each_row::<{ Combine::Sum as u8 }, true>,
        (Combine::Difference, false) => each_row::<{ Combine::Difference as u8 }, false>,
        (Combine::Difference, true) => each_row::<{ Combine::Difference as u8 }, true>,
        (Combine::Product, false) => each_row::<{ Combine::Product as u8 }, false>,
        (Combine::Product, true) => each_row::<{ Combine::Product as u8 }, true>,
    };
    // SAFETY: `holds` checked the second operand and that there is a row, and the others have that many.
    unsafe { each_row(pairwise, [rows, width, b_step], (a.as_ptr(), b.as_ptr(), out.as_mut_ptr())) };
    pairwise.clamp.narrow(out);
    Some(())
}
