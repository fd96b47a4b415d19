//! Single instructions that the compiler does not find by itself.

use core::arch::asm;

use bytemuck::{Pod, Zeroable};

use crate::Scale;

/// Bytes 0 and 2, then bytes 1 and 3, each as two 16-bit values.
#[inline(always)]
fn widen(bytes: &[i8; 4]) -> [u32; 2] {
    let (word, even, odd): (u32, u32, u32);
    word = bytemuck::cast(*bytes);
    // SAFETY: registers only.
    unsafe {
        asm!("sxtb16 {}, {}", lateout(reg) even, in(reg) word, options(pure, nomem, nostack, preserves_flags));
        asm!("sxtb16 {}, {}, ror #8", lateout(reg) odd, in(reg) word, options(pure, nomem, nostack, preserves_flags));
    }
    [even, odd]
}

#[inline(always)]
pub fn widen_eight(bytes: &[i8; 8]) -> [[u32; 2]; 2] {
    let [low, high] = bytemuck::cast_ref::<_, [[i8; 4]; 2]>(bytes);
    [widen(low), widen(high)]
}

#[inline(always)]
pub fn saturate(value: i32) -> i8 {
    let result: i32;
    // SAFETY: registers only.
    unsafe { asm!("ssat {}, #8, {}", lateout(reg) result, in(reg) value, options(pure, nomem, nostack)) };
    result as i8
}

/// A [`Scale`] that does not shift left, for values under 2^30.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Shrink {
    pub multiplier: i32,
    pub shift: i32,
    pub half: i32,
}

impl Shrink {
    #[inline(always)]
    pub fn new(scale: Scale) -> Self {
        let shift = -i32::from(scale.shift);
        Self { multiplier: scale.multiplier, shift, half: (1u32.wrapping_shl(shift as u32) >> 1) as i32 }
    }

    /// The scale must shift right. Taking one off a negative value rounds its halves away from zero.
    #[inline(always)]
    pub fn apply(self, value: i32) -> i32 {
        let result;
        // SAFETY: registers only.
        unsafe {
            asm!(
                "smmlar {result}, {doubled}, {multiplier}, {result}",
                "asr {result}, {result}, {shift}",
                result = inout(reg) self.half + (value >> 31) => result, doubled = in(reg) value << 1,
                multiplier = in(reg) self.multiplier, shift = in(reg) self.shift,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        result
    }

    /// The same, for [`Scale::apply_once`].
    #[inline(always)]
    pub fn apply_once(self, value: i32) -> i32 {
        let high = ((i64::from(value << 1) * i64::from(self.multiplier)) >> 32) as i32;
        high.wrapping_add(self.half).wrapping_shr(self.shift as u32)
    }
}
