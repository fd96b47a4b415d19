//! A vector times a matrix. A slab of the vector stays in registers while the weights stream past.

use super::elementwise::finish;
use super::{restore_predicate, save_predicate, vector_asm};
use crate::int8::Linear;
use crate::operation::{carve, holds};
use crate::tiling::{LINEAR_OUTPUTS, VECTOR};
use crate::{Done, Rounding};

/// Adds each output's product with `values` to `from`, giving `to`, four outputs at a time.
/// `values` is a whole slab if `VECTORS` is 4, and otherwise at most one vector.
///
/// # Safety
/// `from` and `to` have `count` sums, a nonzero multiple of four, and `weights` as many rows,
/// `step` apart. Unless `SKIPS`, the rows follow each other.
#[inline(always)]
unsafe fn accumulate<const VECTORS: usize, const SKIPS: bool>(
    values: &[i8],
    (weights, step): (*const i8, usize),
    (from, to, count): (*const i32, *mut i32, usize),
) {
    // SAFETY: the caller's contract; the predicate keeps a short vector's loads within `values.len()`.
    unsafe {
        vector_asm!(["q0" "q1" "q2" "q3" "q4"]
            ".if {vectors} == 1",
            save_predicate!(), "vctp.8 {len}", "vpst", "vldrbt.u8 q0, [{values}]",
            ".else",
            ".irp index, 0, 1, 2, 3", "vldrb.u8 q\\index, [{values}, #(16 * \\index)]", ".endr",
            ".endif",
            "dls lr, {quads}",
            "2: ldm {from}!, {{r0, r2, r4, r8}}",
            ".irp sum, r0, r2, r4, r8",
            ".if {vectors} == 1",
            "vpst", "vldrbt.u8 q4, [{weights}], #16", "vmladava.s8 \\sum, q4, q0",
            ".else",
            ".irp index, 0, 1, 2, 3", "vldrb.u8 q4, [{weights}], #16", "vmladava.s8 \\sum, q4, q\\index", ".endr",
            ".endif",
            ".if {skips}", "add {weights}, {gap}", ".endif",
            ".endr",
            "stm {to}!, {{r0, r2, r4, r8}}",
            "le lr, 2b",
            ".if {vectors} == 1", restore_predicate!(), ".endif",
            vectors = const VECTORS, skips = const SKIPS as u8,
            values = in(reg) values.as_ptr(), len = in(reg) values.len(), quads = in(reg) count / 4,
            weights = inout(reg) weights => _, gap = in(reg) step.wrapping_sub(VECTORS * VECTOR),
            from = inout(reg) from => _, to = inout(reg) to => _,
            out("r0") _, out("r2") _, out("r4") _, out("r8") _,
        );
    }
}

pub fn run(linear: &Linear, input: &[i8], weights: &[i8], bias: &[i32], out: &mut [i8], mut scratch: &mut [u8]) -> Done {
    let tuned = if linear.rescale.rounding == Rounding::General { 0 } else { linear.outputs & !3 };
    let sums = carve::<i32>(&mut scratch, LINEAR_OUTPUTS.min(tuned))?;
    let mut first = 0;
    while first < tuned {
        let count = LINEAR_OUTPUTS.min(tuned - first);
        let (mut from, to) = (bias.get(first..first + count)?.as_ptr(), sums.get_mut(..count)?.as_mut_ptr());
        let mut at = 0;
        while at < input.len() {
            let (start, step) = linear.slab(at & !(Linear::SLAB - 1));
            let rest = input.get(at..)?;
            let values = rest.get(..if rest.len() < Linear::SLAB { rest.len().min(VECTOR) } else { Linear::SLAB })?;
            let weights = weights.get(start + at % Linear::SLAB + first * step..)?;
            holds(weights.len(), count, step, values.len())?;
            let (weights, sums) = ((weights.as_ptr(), step), (from, to, count));
            // SAFETY: `holds` checked the rows, and both lists of sums were cut to `count`.
            unsafe {
                match values.len() {
                    Linear::SLAB if step == Linear::SLAB => accumulate::<4, false>(values, weights, sums),
                    Linear::SLAB => accumulate::<4, true>(values, weights, sums),
                    _ => accumulate::<1, true>(values, weights, sums),
                }
            }
            (from, at) = (to, at + values.len());
        }
        // SAFETY: `from` has `count` sums, and so has the slice of `out`.
        unsafe {
            finish!(
                (linear.scale, linear.rescale, out.get_mut(first..first + count)?),
                ["vldrw.u32 q0, [{sums}], #16"] sums = inout(reg) from => _,
            );
        }
        first += count;
    }
    linear.reference(tuned..linear.outputs, input, weights, bias, out)
}
