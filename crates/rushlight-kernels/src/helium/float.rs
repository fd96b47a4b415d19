//! The inner loops of float convolution and matrix products.

use super::{restore_predicate, save_predicate, vector_asm};
use crate::Done;
use crate::float::{Lanes, Quad};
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

/// Two steps of depth at a time, so that one instruction loads two weights.
#[inline(always)]
pub fn multiply_quads<const ROWS: usize>(weights: &[f32], quads: (&[f32], usize), depth: usize) -> Option<[Quad; ROWS]> {
    const { assert!(ROWS == 1 || ROWS == 4) };
    holds(weights.len(), ROWS, depth, depth)?;
    holds(quads.0.len(), depth, quads.1, 4)?;
    let mut sums = core::mem::MaybeUninit::<[Quad; ROWS]>::uninit();
    // SAFETY: `holds` checked both operands, and the block stores all `ROWS` sums.
    unsafe {
        vector_asm!(["q0" "q1" "q2" "q3" "q4" "q5"]
            ".macro each_row action",
            "\\action 0, r0",
            ".if {rows} == 4", "\\action 1, r1", "\\action 2, r2", "\\action 3, r3", ".endif",
            ".endm",
            ".macro start row, filter",
            "vmov.i32 q\\row, #0",
            ".if \\row", "movs r4, #(4 * \\row)", "mla \\filter, r4, {depth}, r0", ".endif",
            ".endm",
            ".macro two_steps row, filter",
            "ldrd r4, r5, [\\filter], #8", "vfma.f32 q\\row, q4, r4", "vfma.f32 q\\row, q5, r5",
            ".endm",
            ".macro one_step row, filter", "ldr r4, [\\filter]", "vfma.f32 q\\row, q4, r4", ".endm",
            ".macro store row, filter", "vstrw.32 q\\row, [{sums}, #(16 * \\row)]", ".endm",
            "each_row start",
            "lsr r4, {depth}, #1",
            "wls lr, r4, 3f",
            "2: vldrw.u32 q4, [{quads}]",
            "add {quads}, {step}",
            "vldrw.u32 q5, [{quads}]",
            "add {quads}, {step}",
            "each_row two_steps",
            "le lr, 2b",
            "3: tst {depth}, #1",
            "beq 4f",
            "vldrw.u32 q4, [{quads}]",
            "each_row one_step",
            "4: each_row store",
            ".irp name, each_row, start, two_steps, one_step, store", ".purgem \\name", ".endr",
            rows = const ROWS, quads = inout(reg) quads.0.as_ptr() => _, step = in(reg) quads.1.wrapping_mul(4),
            depth = in(reg) depth, sums = in(reg) sums.as_mut_ptr(),
            inout("r0") weights.as_ptr() => _, out("r1") _, out("r2") _, out("r3") _, out("r4") _, out("r5") _,
        );
        Some(sums.assume_init())
    }
}
