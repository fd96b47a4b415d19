//! The Ethos-U that Kconfig chose, through Zephyr's driver and `src/npu.c`.

#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr::NonNull;

use rushlight::ethosu::buffers::{Buffers, MemoryMode};
use rushlight::ethosu::pmu::{Counters, Event};
use rushlight::ethosu::registers::Registers;
use rushlight::ethosu::{self, Fault, Job, Npu, Product, REGIONS};

/// Such as `ethos-u55-128`.
pub const NAME: &str = env!("RUSHLIGHT_NPU");
/// Vela's name for it.
pub const MEMORY_MODE_NAME: &str = env!("RUSHLIGHT_MEMORY_MODE");
pub const MEMORY_MODE: MemoryMode = match MEMORY_MODE_NAME.as_bytes() {
    b"Sram_Only" => MemoryMode::SramOnly,
    b"Shared_Sram" => MemoryMode::SharedSram,
    _ => MemoryMode::DedicatedSram,
};

#[repr(C)]
struct Reserved {
    registers: NonNull<u32>,
    fast_scratch: usize,
    fast_scratch_bytes: usize,
}

unsafe extern "C" {
    fn rushlight_glue_reserve_npu(npu: &mut MaybeUninit<Reserved>) -> *const c_char;
    fn rushlight_glue_release_npu();
    safe fn rushlight_glue_npu_reaches(start: usize, end: usize) -> bool;
    fn rushlight_glue_run_npu(
        actions: *const u8,
        bytes: usize,
        bases: &mut [u64; REGIONS],
        written: &[usize; REGIONS],
        context: *mut c_void,
    );
}

struct ZephyrNpu(UnsafeCell<Counters>);

// SAFETY: the counters are touched only while the NPU is reserved.
unsafe impl Sync for ZephyrNpu {}

static NPU: ZephyrNpu = ZephyrNpu(UnsafeCell::new(Counters::ZERO));

impl ZephyrNpu {
    /// Gives `work` the registers, the fast scratch and the counters, once no other thread has them.
    fn reserved<T>(
        &self,
        work: impl FnOnce(Registers, Range<usize>, &mut Counters) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut npu = MaybeUninit::uninit();
        // SAFETY: the call gives a string literal, or else fills `npu` and holds it until it is released.
        // No `work` in this file comes back here.
        unsafe {
            let refusal = rushlight_glue_reserve_npu(&mut npu);
            if !refusal.is_null() {
                return Err(Fault::Refused(CStr::from_ptr(refusal).to_str().unwrap_or_default()));
            }
            let Reserved { registers, fast_scratch, fast_scratch_bytes } = npu.assume_init();
            let fast_scratch = fast_scratch..fast_scratch + fast_scratch_bytes;
            let result = work(Registers::at(registers), fast_scratch, &mut *self.0.get());
            rushlight_glue_release_npu();
            result
        }
    }
}

/// What the driver's callbacks share.
struct Running<'a> {
    registers: Registers,
    product: Product,
    counters: &'a mut Counters,
    outcome: Result<(), Fault>,
}

impl Npu for ZephyrNpu {
    fn run(&self, job: &Job) -> Result<(), Fault> {
        self.reserved(|registers, fast_scratch, counters| {
            let variant = registers.variant()?;
            let reaches = |memory: Range<usize>| rushlight_glue_npu_reaches(memory.start, memory.end);
            let regions = Buffers::check(job, variant, fast_scratch, reaches)?.regions;
            let mut bases = regions.each_ref().map(|buffer| buffer.addresses.start as u64);
            let written = regions.map(|buffer| if buffer.is_writable { buffer.addresses.len() } else { 0 });
            let outcome =
                Err(Fault::Refused("Arm's driver did not start the job; with CONFIG_LOG it says why"));
            let mut running = Running { registers, product: variant.product(), counters, outcome };
            let (actions, context) = (job.actions, (&raw mut running).cast());
            // SAFETY: the stream stays within the job's regions, and the NPU is done with them on return.
            unsafe { rushlight_glue_run_npu(actions.as_ptr(), actions.len(), &mut bases, &written, context) };
            running.outcome
        })
    }
}

/// Sets the totals to zero, and counts these events in each later job.
pub fn count(events: &[Event]) -> Result<(), Fault> {
    NPU.reserved(|registers, _, counters| {
        *counters = Counters::new(registers.variant()?.product(), events)?;
        Ok(())
    })
}

/// The totals over every thread's jobs since [`count`], or since boot. It waits for a running job.
pub fn counters() -> Result<Counters, Fault> {
    NPU.reserved(|_, _, counters| Ok(*counters))
}

/// Counts these events while `work` runs, and then goes back to the application's totals.
#[cfg(feature = "server")]
pub(crate) fn count_apart(events: &[Event], work: impl FnOnce()) -> Result<Counters, Fault> {
    let swap = |other: Counters| NPU.reserved(|_, _, counters| Ok(core::mem::replace(counters, other)));
    // Every product counts as many as a U55.
    let before = Counters::new(Product::U55, events).and_then(swap);
    work();
    swap(before?)
}

#[unsafe(no_mangle)]
extern "C" fn rushlight_npu_install() -> bool {
    ethosu::install(&NPU)
}

/// A negative region is the command stream.
#[unsafe(no_mangle)]
extern "C" fn rushlight_npu_bus_setting(region: c_int) -> u32 {
    MEMORY_MODE.bus_setting(region.try_into().ok())
}

#[unsafe(no_mangle)]
extern "C" fn rushlight_npu_began(running: &mut Running) {
    running.counters.arm(running.registers, running.product);
}

#[unsafe(no_mangle)]
extern "C" fn rushlight_npu_ended(running: &mut Running, has_timed_out: bool) {
    running.outcome = running.registers.outcome(has_timed_out);
    running.counters.collect(running.registers, running.product);
}
