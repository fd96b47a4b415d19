//! Copies, fills and table look-ups.

use super::{restore_predicate, save_predicate, vector_asm};
use crate::Done;
use crate::operation::holds;
use crate::tiling::VECTOR;

#[inline(always)]
pub fn copy_pieces(from: (&[i8], usize), to: (&mut [i8], usize), count: usize, bytes: usize) -> Done {
    holds(from.0.len(), count, from.1, bytes)?;
    holds(to.0.len(), count, to.1, bytes)?;
    if bytes <= VECTOR {
        // SAFETY: `holds` checked every piece, and the predicate keeps each access within one.
        unsafe {
            vector_asm!(["q0"]
                save_predicate!(),
                "vctp.8 {bytes}",
                "dls lr, {count}",
                "2: vpstt",
                "vldrbt.u8 q0, [{from}]",
                "vstrbt.8 q0, [{to}]",
                "add {from}, {from_step}",
                "add {to}, {to_step}",
                "le lr, 2b",
                restore_predicate!(),
                from = inout(reg) from.0.as_ptr() => _, from_step = in(reg) from.1,
                to = inout(reg) to.0.as_mut_ptr() => _, to_step = in(reg) to.1,
                count = in(reg) count, bytes = in(reg) bytes,
            );
        }
    } else {
        let advance = bytes.next_multiple_of(VECTOR);
        // SAFETY: `holds` checked every piece, and tail predication keeps each access within one.
        unsafe {
            vector_asm!(["q0"]
                "2: dlstp.8 lr, {bytes}",
                "3: vldrb.u8 q0, [{from}], #16",
                "vstrb.8 q0, [{to}], #16",
                "letp lr, 3b",
                "add {from}, {from_gap}",
                "add {to}, {to_gap}",
                "subs {count}, #1",
                "bne 2b",
                from = inout(reg) from.0.as_ptr() => _, from_gap = in(reg) from.1.wrapping_sub(advance),
                to = inout(reg) to.0.as_mut_ptr() => _, to_gap = in(reg) to.1.wrapping_sub(advance),
                count = inout(reg) count => _, bytes = in(reg) bytes,
            );
        }
    }
    Some(())
}

/// Of one byte, or of four.
#[inline(always)]
pub fn copy_items<const BYTES: usize>(from: (&[i8], usize), to: (&mut [i8], usize), count: usize) -> Done {
    holds(from.0.len(), count, from.1, BYTES)?;
    holds(to.0.len(), count, to.1, BYTES)?;
    (from.0.as_ptr().addr() | from.1 | to.0.as_ptr().addr() | to.1).is_multiple_of(BYTES).then_some(())?;
    // SAFETY: `holds` checked every item, each is aligned, and tail predication keeps to them.
    unsafe {
        vector_asm!(["q0" "q1" "q2"]
            "vidup.u32 q1, r0, #1",
            "vmul.i32 q2, q1, {to_step}",
            "vmul.i32 q1, q1, {from_step}",
            "dlstp.32 lr, {count}",
            "2: .if {bytes} == 4; vldrw.u32 q0, [{from}, q1]; .else; vldrb.u32 q0, [{from}, q1]; .endif",
            "add {from}, {from}, {from_step}, lsl #2",
            ".if {bytes} == 4; vstrw.32 q0, [{to}, q2]; .else; vstrb.32 q0, [{to}, q2]; .endif",
            "add {to}, {to}, {to_step}, lsl #2",
            "letp lr, 2b",
            from = inout(reg) from.0.as_ptr() => _, from_step = in(reg) from.1, count = in(reg) count,
            to = inout(reg) to.0.as_mut_ptr() => _, to_step = in(reg) to.1, inout("r0") 0 => _, bytes = const BYTES,
        );
    }
    Some(())
}

#[inline(always)]
pub fn copy(from: &[i8], to: &mut [i8]) -> Done {
    // SAFETY: both slices have that many bytes, and tail predication keeps within them.
    unsafe {
        vector_asm!(["q0"]
            "wlstp.8 lr, {bytes}, 3f",
            "2: vldrb.u8 q0, [{from}], #16",
            "vstrb.8 q0, [{to}], #16",
            "letp lr, 2b",
            "3:",
            from = inout(reg) from.as_ptr() => _, to = inout(reg) to.get_mut(..from.len())?.as_mut_ptr() => _,
            bytes = in(reg) from.len(),
        );
    }
    Some(())
}

#[inline(always)]
pub fn fill(value: i8, to: &mut [i8]) {
    // SAFETY: tail predication keeps within the slice.
    unsafe {
        vector_asm!(["q0"]
            "vdup.8 q0, {value}",
            "wlstp.8 lr, {bytes}, 3f",
            "2: vstrb.8 q0, [{to}], #16",
            "letp lr, 2b",
            "3:",
            to = inout(reg) to.as_mut_ptr() => _, bytes = in(reg) to.len(), value = in(reg) i32::from(value),
        );
    }
}

pub fn lookup(table: &[i8; 256], input: &[i8], out: &mut [i8]) {
    // SAFETY: the count is within both slices, and a byte cannot index past the table.
    unsafe {
        vector_asm!(["q0" "q1"]
            "wlstp.8 lr, {count}, 3f",
            "2: vldrb.u8 q0, [{input}], #16",
            "vadd.i8 q0, q0, {half}",
            "vldrb.u8 q1, [{table}, q0]",
            "vstrb.8 q1, [{out}], #16",
            "letp lr, 2b",
            "3:",
            input = inout(reg) input.as_ptr() => _, out = inout(reg) out.as_mut_ptr() => _,
            table = in(reg) table.as_ptr(), half = in(reg) 128, count = in(reg) input.len().min(out.len()),
        );
    }
}
