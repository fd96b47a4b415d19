//! Copies and fills. These cores load and store words at any alignment, which the library's do not know.

use core::arch::asm;

use crate::Done;
use crate::operation::holds;

/// Moves `{len}` bytes with the assembler macro `move`: sixteen at a time, then each bit of the rest.
macro_rules! by_words {
    () => {
        "subs {len}, #16
         blo 4f
         3: .rept 4; move ldr, str, 4; .endr
         subs {len}, #16
         bhs 3b
         4: lsls {len}, #28
         beq 9f
         bpl 5f
         .rept 2; move ldr, str, 4; .endr
         5: lsls {len}, #2
         bcc 6f
         move ldr, str, 4
         6: bpl 7f
         move ldrh, strh, 2
         7: lsls {len}, #1
         bpl 9f
         move ldrb, strb, 1
         9: .purgem move"
    };
}

#[inline(always)]
pub fn copy_pieces(from: (&[i8], usize), to: (&mut [i8], usize), count: usize, bytes: usize) -> Done {
    holds(from.0.len(), count, from.1, bytes)?;
    holds(to.0.len(), count, to.1, bytes)?;
    // SAFETY: `holds` checked every piece.
    unsafe {
        asm!(
            expands_by!(128),
            ".macro move load, store, size",
            "\\load {word}, [{from}], #\\size",
            "\\store {word}, [{to}], #\\size",
            ".endm",
            "2: mov {len}, {bytes}",
            by_words!(),
            "add {from}, {from_gap}",
            "add {to}, {to_gap}",
            "subs {count}, #1",
            "bne 2b",
            from = inout(reg) from.0.as_ptr() => _, from_gap = in(reg) from.1.wrapping_sub(bytes),
            to = inout(reg) to.0.as_mut_ptr() => _, to_gap = in(reg) to.1.wrapping_sub(bytes),
            count = inout(reg) count => _, bytes = in(reg) bytes, len = out(reg) _, word = out(reg) _,
            options(nostack),
        );
    }
    Some(())
}

#[inline(always)]
pub fn fill(value: i8, to: &mut [i8]) {
    // SAFETY: it writes just the slice.
    unsafe {
        asm!(
            expands_by!(64),
            ".macro move load, store, size", "\\store {word}, [{to}], #\\size", ".endm",
            by_words!(),
            to = inout(reg) to.as_mut_ptr() => _, len = inout(reg) to.len() => _,
            word = in(reg) u32::from_ne_bytes([value as u8; 4]),
            options(nostack),
        );
    }
}
