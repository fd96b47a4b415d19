//! The NPU's registers: their offsets, their bits, and access to them.
#![allow(unsafe_code)]

use core::ptr::NonNull;

use crate::{Fault, Variant, stream};

/// The largest product's registers span this much.
pub const BLOCK_BYTES: usize = 0x2000;

pub const ID: usize = 0x00;
pub const STATUS: usize = 0x04;
pub const CMD: usize = 0x08;
pub const RESET: usize = 0x0c;
/// The command stream's address, in two words.
pub const QBASE: usize = 0x10;
/// How many of its bytes the NPU has read.
pub const QREAD: usize = 0x18;
pub const QCONFIG: usize = 0x1c;
pub const QSIZE: usize = 0x20;
/// The privilege and security that the last [`RESET`] asked for.
pub const PROT: usize = 0x24;
pub const CONFIG: usize = 0x28;
/// Two bits for each region choose one of the [`BUS_SETTINGS`], as [`QCONFIG`] does for the stream.
pub const REGIONCFG: usize = 0x3c;
/// Four words: `AXI_LIMIT` on a U55 or U65, and `MEM_ATTR` on a U85.
pub const BUS_SETTINGS: usize = 0x40;
/// Each region's address, in two words.
pub const BASEP: usize = 0x80;

/// Only a U85 has these.
pub mod u85 {
    pub const POWER_CTRL: usize = 0x38;
    pub const AXI_SRAM: usize = 0x50;
    pub const AXI_EXT: usize = 0x54;
}

pub mod status {
    pub const RUNNING: u32 = 1 << 0;
    pub const IRQ_RAISED: u32 = 1 << 1;
    pub const BUS_FAULT: u32 = 1 << 2;
    pub const RESETTING: u32 = 1 << 3;
    pub const PARSE_FAULT: u32 = 1 << 4;
    pub const END_REACHED: u32 = 1 << 5;
    /// With the weight decoder's fault (not on a U85), an ECC fault and a branch's (only on a U85).
    pub const FAULTS: u32 = BUS_FAULT | PARSE_FAULT | 0b111 << 7;
}

pub mod cmd {
    pub const START: u32 = 1 << 0;
    pub const CLEAR_IRQ: u32 = 1 << 1;
    /// Lets the system stop the clock and the power of an idle NPU.
    pub const MAY_POWER_DOWN: u32 = 0b11 << 2;
}

/// The bits of [`RESET`] and [`PROT`].
pub mod access {
    pub const PRIVILEGED: u32 = 1 << 0;
    pub const NON_SECURE: u32 = 1 << 1;
}

/// Holding one proves that there is an NPU, or a block of memory that stands for one, at its address.
#[derive(Clone, Copy)]
pub struct Registers(NonNull<u32>);

// SAFETY: every access is one volatile word.
unsafe impl Send for Registers {}
// SAFETY: likewise.
unsafe impl Sync for Registers {}

impl Registers {
    /// # Safety
    ///
    /// `base` is where an Ethos-U's registers are, or [`BLOCK_BYTES`] of memory, for as long as any copy
    /// is used. The NPU writes wherever it is told to, so only one driver at a time may start it.
    pub const unsafe fn at(base: NonNull<u32>) -> Self {
        Self(base)
    }

    fn word(self, offset: usize) -> *mut u32 {
        self.0.as_ptr().wrapping_add(offset % BLOCK_BYTES / 4)
    }

    pub fn read(self, offset: usize) -> u32 {
        // SAFETY: the word is aligned, and within what `at` was promised.
        unsafe { self.word(offset).read_volatile() }
    }

    pub fn write(self, offset: usize, value: u32) {
        // SAFETY: likewise.
        unsafe { self.word(offset).write_volatile(value) }
    }

    pub fn read_pair(self, offset: usize) -> u64 {
        u64::from(self.read(offset)) | u64::from(self.read(offset + 4)) << 32
    }

    pub fn variant(self) -> Result<Variant, Fault> {
        stream::variant_of(self.read(CONFIG))
            .ok_or(Fault::Refused("the NPU is of an unknown product or size"))
    }

    /// Lowers the interrupt. Its handler calls this.
    pub fn clear_interrupt(self) {
        self.write(CMD, self.read(CMD) & cmd::MAY_POWER_DOWN | cmd::CLEAR_IRQ);
    }

    /// How a job ended. A reset loses this.
    pub fn outcome(self, has_timed_out: bool) -> Result<(), Fault> {
        let (status, position) = (self.read(STATUS), self.read(QREAD));
        if has_timed_out {
            Err(Fault::TimedOut { status, position })
        } else if status & (status::FAULTS | status::END_REACHED) == status::END_REACHED {
            Ok(())
        } else {
            Err(Fault::Stopped { status, position })
        }
    }
}
