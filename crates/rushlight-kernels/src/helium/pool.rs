//! Pooling, with channels across the lanes.

use super::{restore_predicate, save_predicate, vector_asm};
use crate::int8::{AveragePool, Patches};
use crate::tiling::VECTOR;

/// For up to `$lanes` channels from `$first`: runs `pixel` on each pixel of each window, at r0, with
/// `start` before each window, `row` after each of its rows, and `end` after it to store to r1.
macro_rules! reduce {
    ($patches:ident, $first:expr, $lanes:expr, [$($once:literal),*] start [$($start:literal),*]
     pixel [$($pixel:literal),*] row [$($row:literal),*] end [$($end:literal),*] $($operands:tt)*) => {
        vector_asm!(["q0" "q1" "q2" "q3"]
            save_predicate!(),
            $($once,)*
            "2: mov {rows_left}, {rows}",
            $($start,)*
            "3: dls lr, {columns}",
            "4: vpst",
            $($pixel,)*
            "add r0, {channels}",
            "le lr, 4b",
            $($row,)*
            "add r0, {row_gap}",
            "subs {rows_left}, #1",
            "bne 3b",
            $($end,)*
            "add r0, {window_gap}",
            "add r1, {channels}",
            "subs {count}, #1",
            "bne 2b",
            restore_predicate!(),
            rows_left = inout(reg) $lanes.min($patches.channels - $first) => _, rows = in(reg) $patches.rows,
            columns = in(reg) $patches.columns, channels = in(reg) $patches.channels, count = inout(reg) $patches.out.len() / $patches.channels => _,
            row_gap = in(reg) $patches.row_step - $patches.columns * $patches.channels,
            window_gap = in(reg) $patches.step.wrapping_sub($patches.rows * $patches.row_step),
            $($operands)*
            inout("r0") $patches.values.as_ptr().add($first) => _, inout("r1") $patches.out.as_mut_ptr().add($first) => _,
        )
    };
}

pub fn average(patches: Patches, zero_point: i8) {
    // A row sums in 16 bits. Dividing by a reciprocal that is a little too large rounds halves away
    // from zero, and is exact up to this many pixels.
    let pixels = patches.rows * patches.columns;
    if patches.columns > 256 || pixels > if zero_point == 0 { 2800 } else { 2000 } {
        return AveragePool::reference(patches, zero_point);
    }
    let reciprocal = ((1 << 31) / pixels.max(1) + 1).min(i32::MAX as usize);
    let numbers = [pixels as i32 * -i32::from(zero_point), zero_point.into(), reciprocal as i32];
    for first in (0..patches.channels).step_by(8) {
        // SAFETY: see `Patches`; the predicate keeps within the channels.
        unsafe {
            reduce!(patches, first, 8,
                [
                    "vctp.16 {rows_left}",
                    "vmov.i32 q1, #0",
                    "ldrd {rows_left}, lr, [{reciprocal}]",
                    "vdup.32 q4, {rows_left}",
                    "vdup.16 q5, lr",
                    "ldr {reciprocal}, [{reciprocal}, #8]"
                ]
                start ["vmov q2, q4", "vmov q3, q4"]
                pixel ["vldrbt.s16 q0, [r0]", "vadd.i16 q1, q1, q0"]
                row ["vmovlb.s16 q0, q1", "vadd.i32 q2, q2, q0", "vmovlt.s16 q0, q1", "vadd.i32 q3, q3, q0", "vmov.i32 q1, #0"]
                end [
                    "vqrdmulh.s32 q2, q2, {reciprocal}",
                    "vqrdmulh.s32 q3, q3, {reciprocal}",
                    "vmovnt.i32 q2, q3",
                    "vadd.i16 q2, q2, q5",
                    "vpst",
                    "vstrbt.16 q2, [r1]"
                ]
                reciprocal = inout(reg) numbers.as_ptr() => _, out("q4") _, out("q5") _,
            );
        }
    }
}

pub fn maximum(patches: Patches) {
    for first in (0..patches.channels).step_by(VECTOR) {
        // SAFETY: see `Patches`; the predicate keeps within the channels.
        unsafe {
            reduce!(patches, first, VECTOR,
                ["vctp.8 {rows_left}"]
                start ["vmov.i8 q1, #128"]
                pixel ["vldrbt.u8 q0, [r0]", "vmax.s8 q1, q1, q0"]
                row []
                end ["vpst", "vstrbt.8 q1, [r1]"]
            );
        }
    }
}
