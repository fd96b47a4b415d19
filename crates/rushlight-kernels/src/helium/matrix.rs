//! Float matrix products, a tile of sums at a time. Last tiles overlap those before, so none is partial.

use super::vector_asm;
use crate::Done;
use crate::matrix::{MatMul, Product};
use crate::operation::holds;

/// The tile's first element in the left matrix, the right one, the bias, or null, and the output.
type Tile = unsafe fn(&MatMul, *const f32, *const f32, *const f32, *mut f32);

/// `ROWS` rows of `VECTORS` vectors, two steps of depth at a time.
///
/// # Safety
/// The tile lies within each matrix.
unsafe fn tile<const ROWS: usize, const VECTORS: usize>(
    matrix: &MatMul,
    left: *const f32,
    right: *const f32,
    bias: *const f32,
    out: *mut f32,
) {
    // SAFETY: the caller's contract.
    unsafe {
        vector_asm!(["q0" "q1" "q2" "q3" "q4" "q5" "q6" "q7"]
            expands_by!(128),
            // Three rows have two vectors each; one row has up to six.
            ".macro each_sum action",
            ".irp sum, 0, 1, 2, 3, 4, 5",
            ".if \\sum < {rows} * {vectors}", "\\action \\sum, (\\sum/{vectors}), (\\sum%{vectors})", ".endif",
            ".endr",
            ".endm",
            ".macro clear sum, row, vector", "vmov.i32 q\\sum, #0", ".endm",
            ".macro along_row sum, row, vector",
            "vldrw.u32 q6, [r3, #16*\\vector]", "vfma.f32 q\\sum, q6, r4",
            ".endm",
            ".macro one_step",
            ".if {rows} == 1",
            "ldr r4, [r0], #4", "each_sum along_row",
            ".else",
            "vldrw.u32 q6, [r3]", "ldr r4, [r0], #4", "vfma.f32 q0, q6, r4",
            "vldrw.u32 q7, [r3, #16]", "vfma.f32 q1, q7, r4",
            "ldr r4, [r1], #4", "vfma.f32 q2, q6, r4", "vfma.f32 q3, q7, r4",
            "ldr r4, [r2], #4", "vfma.f32 q4, q6, r4", "vfma.f32 q5, q7, r4",
            ".endif",
            "add r3, {width}",
            ".endm",
            ".macro add_bias sum, row, vector",
            ".if \\row && !\\vector", "add {bias}, {bias_step}", ".endif",
            "vldrw.u32 q6, [{bias}, #16*\\vector]", "vadd.f32 q\\sum, q\\sum, q6",
            ".endm",
            ".macro store sum, row, vector",
            ".if \\row && !\\vector", "add {out}, {width}", ".endif",
            "vstrw.32 q\\sum, [{out}, #16*\\vector]",
            ".endm",
            "each_sum clear",
            "add r1, r0, r4, lsl #2",
            "add r2, r1, r4, lsl #2",
            "lsrs lr, r4, #1",
            "bcc 2f",
            "one_step",
            "2: wls lr, lr, 4f",
            "3: one_step",
            "one_step",
            "le lr, 3b",
            "4: cmp {bias}, #0",
            "beq 5f",
            "each_sum add_bias",
            "5: each_sum store",
            ".irp name, each_sum, clear, along_row, one_step, add_bias, store", ".purgem \\name", ".endr",
            rows = const ROWS, vectors = const VECTORS, width = in(reg) 4 * matrix.width,
            bias = inout(reg) bias => _, bias_step = in(reg) 4 * matrix.bias_step.unwrap_or(0),
            out = inout(reg) out => _,
            inout("r0") left => _, out("r1") _, out("r2") _,
            inout("r3") right => _, inout("r4") matrix.depth => _,
        );
    }
}

pub fn multiply(matrix: &MatMul, rows: usize, Product { left, right, bias, out }: Product) -> Done {
    let &MatMul { depth, width, bias_step, .. } = matrix;
    holds(left.len(), rows, depth, depth)?;
    holds(right.len(), depth, width, width)?;
    holds(out.len(), rows, width, width)?;
    bias_step.map_or(Some(()), |step| holds(bias.len(), rows, step, width))?;
    let (tile, height, columns): (Tile, _, _) = match (rows, width) {
        (3.., 8..) => (tile::<3, 2>, 3, 8),
        (_, 16..) => (tile::<1, 4>, 1, 16),
        (_, 4..) => (tile::<1, 1>, 1, 4),
        _ => return None,
    };
    let mut row_end = 0;
    while row_end < rows {
        let (row, mut column_end) = (row_end.min(rows - height), 0);
        row_end = row + height;
        while column_end < width {
            let column = column_end.min(width - columns);
            column_end = column + columns;
            // SAFETY: `holds` checked every operand, and the tile ends within the rows and the width.
            unsafe {
                let bias = bias_step.map_or(core::ptr::null(), |step| bias.as_ptr().add(row * step + column));
                tile(
                    matrix,
                    left.as_ptr().add(row * depth),
                    right.as_ptr().add(column),
                    bias,
                    out.as_mut_ptr().add(row * width + column),
                );
            }
        }
    }
    Some(())
}
