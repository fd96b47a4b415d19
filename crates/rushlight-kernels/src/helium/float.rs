//! The inner loops of float convolution and matrix products.

use super::{restore_predicate, save_predicate, vector_asm};
use crate::float::{FloatConv, Pixels, Quad, QuadProduct};
use crate::operation::holds;
use crate::{Done, Window};

/// Each lane is a pixel, and is predicated off where its tap falls in the padding.
#[inline(never)]
pub fn gather_quads(conv: &FloatConv, tile: &Pixels, input: &[f32], quads: &mut [Quad]) -> Done {
    let (Window { batches, y, x }, planes, (runs, count, step)) =
        (&conv.window, &conv.input, conv.channel_runs());
    let whole_input = planes.span([*batches, conv.groups * conv.inputs, y.input, x.input], 1);
    (tile.batch < *batches && whole_input.end <= input.len()).then_some(())?;
    let last_tap = (y.kernel - 1) * conv.filter.y + (x.kernel - 1) * conv.filter.x;
    holds(quads.len().checked_sub((runs - 1) * conv.depth() + last_tap)?, count, step, 1)?;

    // The first tap's row and column, which wrap below zero, and its offset.
    let mut corners = [[0usize; 4]; 3];
    for (lane, pixel) in tile.pixels.iter().enumerate() {
        let (row, column) =
            ((pixel.0 * y.stride).wrapping_sub(y.padding), (pixel.1 * x.stride).wrapping_sub(x.padding));
        let offset = row.wrapping_mul(planes.y).wrapping_add(column.wrapping_mul(planes.x));
        (corners[0][lane], corners[1][lane], corners[2][lane]) = (row, column, offset);
    }
    for run in 0..runs {
        let image =
            input.as_ptr().wrapping_add(tile.batch * planes.batch + run * conv.inputs * planes.channel);
        for tap_y in 0..y.kernel {
            for tap_x in 0..x.kernel {
                let (down, right) = (tap_y * y.dilation, tap_x * x.dilation);
                let to = quads
                    .as_mut_ptr()
                    .wrapping_add(run * conv.depth() + tap_y * conv.filter.y + tap_x * conv.filter.x);
                // SAFETY: only lanes inside the image load, and the whole image and the last quad were checked.
                unsafe {
                    vector_asm!(["q0" "q1"]
                        save_predicate!(),
                        "vldrw.u32 q0, [{corners}]",
                        "vadd.i32 q0, q0, {down}",
                        "vldrw.u32 q1, [{corners}, #16]",
                        "vadd.i32 q1, q1, {right}",
                        "vpt.u32 cs, q0, {height}",
                        "vdupt.32 q1, {width}",
                        "vcmp.u32 cs, q1, {width}",
                        "vpnot",
                        "vldrw.u32 q1, [{corners}, #32]",
                        "dls lr, {count}",
                        "2: vpst",
                        "vldrwt.u32 q0, [{from}, q1, uxtw #2]",
                        "add {from}, {from}, {from_step}, lsl #2",
                        "vstrw.32 q0, [{to}]",
                        "add {to}, {to}, {to_step}, lsl #4",
                        "le lr, 2b",
                        restore_predicate!(),
                        corners = in(reg) corners.as_ptr(), down = in(reg) down, right = in(reg) right,
                        height = in(reg) y.input, width = in(reg) x.input, count = in(reg) count,
                        from = inout(reg) image.wrapping_add(down * planes.y + right * planes.x) => _,
                        from_step = in(reg) planes.channel, to = inout(reg) to => _, to_step = in(reg) step,
                    );
                }
            }
        }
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
            expands_by!(128),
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
