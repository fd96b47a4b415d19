//! The bare-metal Ethos-U driver, over the registers of a simulated NPU that reaches only bulk memory.

use core::cell::RefCell;
use core::ops::Range;

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;
use rushlight::ethosu::buffers::MemoryMode;
use rushlight::ethosu::driver::{Driver, Platform};
use rushlight::ethosu::pmu::Counters;
use rushlight::ethosu::registers::access::PRIVILEGED;
use rushlight::ethosu::stream::Stream;
use rushlight::ethosu::{self, Fault, Job, Npu};
use rushlight_ethosu_sim::device::{Device, SharedMemory};

use crate::{Bulk, bulk_memory, fail, in_bulk_memory};

static DEVICE: Device = Device::off();

/// No board here has an NPU, or uses its first interrupt.
#[derive(Clone, Copy)]
struct Interrupt;

// SAFETY: it is always the same number.
unsafe impl InterruptNumber for Interrupt {
    fn number(self) -> u16 {
        0
    }
}

#[cortex_m_rt::exception]
unsafe fn DefaultHandler(number: i16) {
    if number != Interrupt.number() as i16 {
        fail("the core took an unexpected exception");
    }
    DEVICE.registers().clear_interrupt();
}

/// It has one thread, and QEMU has no cache.
struct Board {
    workspace: RefCell<&'static mut [u32]>,
}

impl Platform for Board {
    fn exclusively<T>(&self, work: impl FnOnce(&mut Counters) -> T) -> T {
        work(&mut { Counters::ZERO })
    }

    /// The NPU works in the time that the core would sleep, so a job that is still running has hung.
    #[unsafe(export_name = "rushlight_simulate_npu")]
    #[inline(never)]
    fn sleep(&self) -> bool {
        // SAFETY: bulk memory is RAM, and the driver lends the NPU only a job's buffers.
        let bus = unsafe { SharedMemory::new(in_bulk_memory) };
        let interrupts = DEVICE.notice() && DEVICE.work(&bus, &mut self.workspace.borrow_mut());
        if interrupts {
            NVIC::pend(Interrupt);
            cortex_m::asm::dsb();
            cortex_m::asm::isb();
            DEVICE.notice();
        }
        interrupts
    }

    fn bus_address(&self, memory: Range<usize>) -> Option<u64> {
        in_bulk_memory(memory.clone()).then_some(memory.start as u64)
    }

    fn clean(&self, _: Range<usize>) {}

    fn invalidate(&self, _: Range<usize>) {}
}

/// Becomes whichever NPU a job was compiled for.
struct AnyNpu(Driver<Board>);

// SAFETY: there is one thread, and the interrupt handler does not touch this.
unsafe impl Sync for AnyNpu {}

impl Npu for AnyNpu {
    #[unsafe(export_name = "rushlight_drive_npu")]
    fn run(&self, job: &Job) -> Result<(), Fault> {
        let variant = Stream::from_actions(job.actions).map_err(Fault::Refused)?.variant;
        if DEVICE.registers().variant() != Ok(variant) {
            DEVICE.power_on(variant, PRIVILEGED);
        }
        self.0.run(job)
    }
}

pub fn install(bulk: &Bulk) {
    let share = (bulk_memory().len() / 8).min(16 << 20);
    let board = Board { workspace: RefCell::new(bulk.filled(share / 4, 0)) };
    // Both ports lead to the same memory here, so this mode serves a model compiled for any.
    let mode = MemoryMode::SharedSram;
    let driver = Driver::new(DEVICE.registers(), board, PRIVILEGED, mode, bulk.aligned_bytes(share / 2));
    if !ethosu::install(bulk.keep(AnyNpu(driver))) {
        fail("the NPU cannot be installed");
    }
    // SAFETY: no critical section relies on its being masked.
    unsafe { NVIC::unmask(Interrupt) };
}
