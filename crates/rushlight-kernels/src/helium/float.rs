//! The inner loops of float convolution and matrix products.

use super::{restore_predicate, save_predicate, vector_asm};
use crate::Done;
use crate::float::{Lanes, Quad, QuadProduct};
use crate::operation::holds;

#[inline(always)]
pub fn gather_quads(from: (&[f32], usize), lanes: &Lanes, to: (&mut [Quad], usize), count: usize) -> Done {
    let (mut offsets, mut predicate, mut furthest) = ([0; 4], 0, 0);
    for (lane, (offset, at)) in offsets.iter_mut().zip(lanes).enumerate() {
        if let Some(at) = *at {
            (*offset, predicate, furthest) = (at, predicate | 0xf << (4 * lane), furthest.max(at));
        }
    }
    holds(from.0.len(), count, from.1, furthest + 1)?;
    holds(to.0.len(), count, to.1, 1)?;
    // SAFETY: `holds` checked the furthest lane of the last channel, and the last quad.
    unsafe {
        vector_asm!(["q0" "q1"]
            save_predicate!(),
            "vmsr p0, {predicate}",
            "vldrw.u32 q1, [{offsets}]",
            "dls lr, {count}",
            "2: vpst",
            "vldrwt.u32 q0, [{from}, q1, uxtw #2]",
            "add {from}, {from}, {from_step}, lsl #2",
            "vstrw.32 q0, [{to}]",
            "add {to}, {to}, {to_step}, lsl #4",
            "le lr, 2b",
            restore_predicate!(),
            from = inout(reg) from.0.as_ptr() => _, from_step = in(reg) from.1,
            to = inout(reg) to.0.as_mut_ptr() => _, to_step = in(reg) to.1,
            offsets = in(reg) offsets.as_ptr(), predicate = in(reg) predicate, count = in(reg) count,
        );
    }
    Some(())
}

/// Fills `sums`, `ROWS` filters at a time and two steps of depth at a time, so that one instruction
/// loads two weights. After each group, the quads go back by `rewind` bytes.
///
/// # Safety
/// `sums` is a nonzero multiple of `ROWS`, and there are filters and quads for all of them.
#[inline(always)]
unsafe fn multiply_rows<const ROWS: usize>(
    product: &QuadProduct,
    filters: *const f32,
    rewind: usize,
    sums: &mut [Quad],
) {
    // SAFETY: the caller's contract.
    unsafe {
        vector_asm!(["q0" "q1" "q2" "q3" "q4" "q5"]
            ".macro each_row action",
            "\\action 0, r0, r0",
            ".if {rows} == 4", "\\action 1, r1, r0", "\\action 2, r2, r1", "\\action 3, r3, r2", ".endif",
            ".endm",
            ".macro start row, filter, before",
            "vmov.i32 q\\row, #0",
            ".if \\row", "add \\filter, \\before, {depth}, lsl #2", ".endif",
            ".endm",
            ".macro two_steps row, filter, before",
            "ldrd r4, r5, [\\filter], #8", "vfma.f32 q\\row, q4, r4", "vfma.f32 q\\row, q5, r5",
            ".endm",
            ".macro one_step row, filter, before", "ldr r4, [\\filter], #4", "vfma.f32 q\\row, q4, r4", ".endm",
            ".macro store row, filter, before", "vstrw.32 q\\row, [{sums}], #16", ".endm",
            // No register is left for these two.
            "push {{r4, r5}}",
            "2: each_row start",
            "lsr r4, {depth}, #1",
            "wls lr, r4, 4f",
            "3: vldrw.u32 q4, [{quads}]",
            "add {quads}, {step}",
            "vldrw.u32 q5, [{quads}]",
            "add {quads}, {step}",
            "each_row two_steps",
            "le lr, 3b",
            "4: tst {depth}, #1",
            "beq 5f",
            "vldrw.u32 q4, [{quads}]",
            "add {quads}, {step}",
            "each_row one_step",
            "5: each_row store",
            ".if {rows} == 4", "mov r0, r3", ".endif",
            "ldrd r4, r5, [sp]",
            "sub {quads}, r4",
            "cmp {sums}, r5",
            "bne 2b",
            "add sp, #8",
            ".irp name, each_row, start, two_steps, one_step, store", ".purgem \\name", ".endr",
            rows = const ROWS, quads = inout(reg) product.quads.as_ptr() => _, step = in(reg) product.step.wrapping_mul(4),
            depth = in(reg) product.depth, sums = inout(reg) sums.as_mut_ptr() => _,
            inout("r0") filters => _, out("r1") _, out("r2") _, out("r3") _,
            inout("r4") rewind => _, inout("r5") sums.as_mut_ptr_range().end => _,
        );
    }
}

#[inline(never)]
pub fn multiply_quads(product: &QuadProduct, sums: &mut [Quad]) -> Done {
    let &QuadProduct { filters, depth, quads, step, depthwise } = product;
    holds(filters.len(), sums.len(), depth, depth)?;
    holds(quads.len(), if depthwise { sums.len() * depth } else { depth }, step, 4)?;
    let rewind = if depthwise { 0 } else { depth.wrapping_mul(step).wrapping_mul(4) };
    let (fours, ones) = sums.split_at_mut(if depthwise { 0 } else { sums.len() & !3 });
    // SAFETY: `holds` checked both operands.
    unsafe {
        if !fours.is_empty() {
            multiply_rows::<4>(product, filters.as_ptr(), rewind, fours);
        }
        if !ones.is_empty() {
            multiply_rows::<1>(product, filters.as_ptr().add(fours.len() * depth), rewind, ones);
        }
    }
    Some(())
}
