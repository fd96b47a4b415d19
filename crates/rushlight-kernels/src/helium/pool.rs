//! Pooling, with channels across the lanes.

use super::{restore_predicate, save_predicate, vector_asm};
use crate::int8::{AveragePool, Patch};
use crate::tiling::VECTOR;

/// Runs `pixel` on each pixel of the patch, for the channels of `out`, which start at `first`.
macro_rules! reduce {
    ($patch:ident, $first:expr, $out:ident, start [$($start:literal),*] pixel [$($pixel:literal),*]
     row [$($row:literal),*] end [$($end:literal),*] $($operands:tt)*) => {
        vector_asm!(["q0" "q1" "q2" "q3"]
            save_predicate!(),
            $($start,)*
            "2: dls lr, {columns}",
            "3: vpst",
            $($pixel,)*
            "add r0, {step}",
            "le lr, 3b",
            $($row,)*
            "add r0, {gap}",
            "subs {rows}, #1",
            "bne 2b",
            $($end,)*
            restore_predicate!(),
            lanes = in(reg) $out.len(), rows = inout(reg) $patch.rows => _, columns = in(reg) $patch.columns,
            step = in(reg) $patch.channels, gap = in(reg) $patch.row_step - $patch.columns * $patch.channels,
            $($operands)*
            inout("r0") $patch.values.as_ptr().add($first) => _, in("r1") $out.as_mut_ptr(),
        )
    };
}

pub fn average(patch: &Patch, out: &mut [i8]) {
    // A row sums in 16 bits. Dividing by a reciprocal that is a little too large rounds halves away
    // from zero, and is exact up to this many pixels.
    let count = patch.rows * patch.columns;
    if patch.columns > 256 || count > 2800 || out.len() > patch.channels {
        return AveragePool::reference(patch, out);
    }
    let reciprocal = ((1 << 31) / count.max(1) + 1).min(i32::MAX as usize);
    for (index, out) in out.chunks_mut(8).enumerate() {
        // SAFETY: a `Patch` has all channels of its pixels, and the predicate keeps within `out`'s.
        unsafe {
            reduce!(patch, index * 8, out,
                start ["vctp.16 {lanes}", "vmov.i32 q1, #0", "vmov.i32 q2, #0", "vmov.i32 q3, #0"]
                pixel ["vldrbt.s16 q0, [r0]", "vadd.i16 q1, q1, q0"]
                row ["vmovlb.s16 q0, q1", "vadd.i32 q2, q2, q0", "vmovlt.s16 q0, q1", "vadd.i32 q3, q3, q0", "vmov.i32 q1, #0"]
                end [
                    "vqrdmulh.s32 q2, q2, {reciprocal}",
                    "vqrdmulh.s32 q3, q3, {reciprocal}",
                    "vmovnt.i32 q2, q3",
                    "vpst",
                    "vstrbt.16 q2, [r1]"
                ]
                reciprocal = in(reg) reciprocal,
            );
        }
    }
}

pub fn maximum(patch: &Patch, out: &mut [i8]) {
    let channels = out.len().min(patch.channels);
    for (index, out) in out[..channels].chunks_mut(VECTOR).enumerate() {
        // SAFETY: a `Patch` has all channels of its pixels, and the predicate keeps within `out`'s.
        unsafe {
            reduce!(patch, index * VECTOR, out,
                start ["vctp.8 {lanes}", "vmov.i8 q1, #128"]
                pixel ["vldrbt.u8 q0, [r0]", "vmax.s8 q1, q1, q0"]
                row []
                end ["vpst", "vstrbt.8 q1, [r1]"]
            );
        }
    }
}
