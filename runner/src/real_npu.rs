//! The bare-metal Ethos-U driver, over the NPU of one of Arm's Corstone simulators.

use core::ops::Range;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;
use rushlight::ethosu;
use rushlight::ethosu::buffers::MemoryMode;
use rushlight::ethosu::driver::{Driver, Platform};
use rushlight::ethosu::pmu::Counters;
use rushlight::ethosu::registers::Registers;
use rushlight::ethosu::registers::access::PRIVILEGED;

use crate::{Bulk, fail, in_bulk_memory, number};

const FAST_SCRATCH_BYTES: usize = 384 << 10;
/// A U55 can write only here.
const SRAM: Range<usize> = number(env!("RUSHLIGHT_NPU_SRAM"))..number(env!("RUSHLIGHT_NPU_SRAM_END"));

pub fn sram(len: usize) -> &'static mut [u8] {
    static NEXT: AtomicUsize = AtomicUsize::new(SRAM.start);
    let start = NEXT.fetch_add(len.min(SRAM.len()).next_multiple_of(32), Ordering::Relaxed);
    if len > SRAM.end.saturating_sub(start) {
        fail("the model's arena does not fit in the board's SRAM");
    }
    // SAFETY: the linker has none of this memory, and each part is handed out once.
    unsafe { core::slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(start), len) }
}

static HAS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

fn registers() -> Registers {
    let base = ptr::with_exposed_provenance_mut(const { number(env!("RUSHLIGHT_NPU_ADDRESS")) });
    // SAFETY: the board has its NPU there, and only this file drives it.
    unsafe { Registers::at(NonNull::new(base).unwrap_or_else(|| fail("the board has no NPU"))) }
}

#[derive(Clone, Copy)]
struct Interrupt;

// SAFETY: it is always the same number.
unsafe impl InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        const { number(env!("RUSHLIGHT_NPU_INTERRUPT")) as u16 }
    }
}

#[cortex_m_rt::exception]
unsafe fn DefaultHandler(number: i16) {
    if number != Interrupt.number() as i16 {
        fail("the core took an unexpected exception");
    }
    registers().clear_interrupt();
    HAS_INTERRUPTED.store(true, Ordering::Release);
    cortex_m::asm::sev();
}

/// It has one thread, and leaves the cache off.
struct Board;

impl Platform for Board {
    fn exclusively<T>(&self, work: impl FnOnce(&mut Counters) -> T) -> T {
        work(&mut { Counters::ZERO })
    }

    fn sleep(&self) -> bool {
        while !HAS_INTERRUPTED.swap(false, Ordering::Acquire) {
            cortex_m::asm::wfe();
        }
        true
    }

    fn bus_address(&self, memory: Range<usize>) -> Option<u64> {
        let is_sram = SRAM.start <= memory.start && memory.end <= SRAM.end;
        (is_sram || in_bulk_memory(memory.clone())).then_some(memory.start as u64)
    }

    fn clean(&self, _: Range<usize>) {}

    fn invalidate(&self, _: Range<usize>) {}
}

pub fn install(bulk: &Bulk) {
    // The weights are in external memory and the arena in SRAM, whatever the model was compiled for.
    let driver =
        Driver::new(registers(), Board, PRIVILEGED, MemoryMode::SharedSram, sram(FAST_SCRATCH_BYTES));
    if !ethosu::install(bulk.keep(driver)) {
        fail("the NPU cannot be installed");
    }
    // SAFETY: no critical section relies on its being masked.
    unsafe { NVIC::unmask(Interrupt) };
}
