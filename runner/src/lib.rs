//! The bare machine: memory, the stack, and a way to stop.
#![no_std]

#[cfg(feature = "ethos-u")]
#[cfg_attr(feature = "real-npu", path = "real_npu.rs")]
pub mod npu;

use core::mem::MaybeUninit;
use core::ops::Range;
use core::sync::atomic::{AtomicBool, Ordering};

use bump_into::BumpInto;
use semihosting::io::Write;

const FULL: &str = "the model does not fit in the emulated board's memory";
const PAINT: u32 = 0xa55a_c33c;
const WATCHED_STACK_WORDS: usize = 8192;

unsafe extern "C" {
    static mut __bulk_start: MaybeUninit<u8>;
    static mut __bulk_end: MaybeUninit<u8>;
    static __bulk_origin: u8;
}

/// With any baked weights.
pub fn bulk_memory() -> Range<usize> {
    (&raw const __bulk_origin).addr()..(&raw const __bulk_end).addr()
}

pub fn in_bulk_memory(memory: Range<usize>) -> bool {
    bulk_memory().start <= memory.start && memory.end <= bulk_memory().end
}

/// For a setting that the command passes to the build.
pub const fn number(decimal: &str) -> usize {
    match usize::from_str_radix(decimal, 10) {
        Ok(number) => number,
        Err(_) => panic!("`rushlight runner` builds this firmware"),
    }
}

/// Says why without `core::fmt`, which would then count towards the model's code.
#[inline(never)]
pub fn fail(reason: &str) -> ! {
    if let Ok(mut stderr) = semihosting::io::stderr() {
        let _ = stderr.write_all(reason.as_bytes());
    }
    semihosting::process::exit(1)
}

#[cortex_m_rt::exception]
unsafe fn HardFault(_: &cortex_m_rt::ExceptionFrame) -> ! {
    fail("the core faulted")
}

/// The large memory that the weights leave free.
pub struct Bulk(BumpInto<'static>);

impl Bulk {
    /// Sets the core up. Only the first call succeeds.
    pub fn start() -> Self {
        Self::start_beside(0..0)
    }

    /// The same, with the larger side of what is `reserved`.
    pub fn start_beside(reserved: Range<usize>) -> Self {
        static STARTED: AtomicBool = AtomicBool::new(false);
        if STARTED.load(Ordering::Relaxed) {
            fail("the machine was started twice");
        }
        STARTED.store(true, Ordering::Relaxed);
        if cfg!(feature = "helium") {
            const LOOP_CACHE: u32 = 1 << 19;
            // SAFETY: this bit of CCR only makes low-overhead loops faster.
            unsafe { (*cortex_m::peripheral::SCB::PTR).ccr.modify(|ccr| ccr | LOOP_CACHE) };
        }
        let (start, end) = (&raw mut __bulk_start, &raw mut __bulk_end);
        // SAFETY: the linker script gives this range to nothing else, and `STARTED` hands it out once.
        let all = unsafe { core::slice::from_raw_parts_mut(start, end.addr() - start.addr()) };
        let (below, rest) =
            all.split_at_mut_checked(reserved.start.saturating_sub(start.addr())).unwrap_or_default();
        let above = rest.get_mut(reserved.len()..).unwrap_or_default();
        Self(BumpInto::from_slice(if below.len() > above.len() { below } else { above }))
    }

    pub fn keep<T>(&self, value: T) -> &'static mut T {
        self.0.alloc(value).unwrap_or_else(|_| fail(FULL))
    }

    /// Where any NPU can write.
    pub fn arena(&self, len: usize) -> &'static mut [u8] {
        #[cfg(all(feature = "ethos-u", feature = "real-npu"))]
        return npu::sram(len);
        #[cfg(not(all(feature = "ethos-u", feature = "real-npu")))]
        self.aligned_bytes(len)
    }

    #[inline(never)]
    pub fn filled<T: Clone>(&self, count: usize, value: T) -> &'static mut [T] {
        let items = self.0.alloc_n_with(count, core::iter::repeat(value));
        items.unwrap_or_else(|_| fail(FULL))
    }

    /// Word-aligned, and not zero, so that nothing comes to rely on that.
    pub fn bytes(&self, len: usize) -> &'static mut [u8] {
        &mut bytemuck::cast_slice_mut(self.filled(len.div_ceil(4), PAINT))[..len]
    }

    /// The same, at the start of a cache line, which also suits an NPU.
    pub fn aligned_bytes(&self, len: usize) -> &'static mut [u8] {
        const LINE: usize = 32;
        let room = self.bytes(len.saturating_add(LINE));
        let padding = room.as_ptr().addr().wrapping_neg() % LINE;
        &mut room[padding..][..len]
    }
}

/// The instruction counter starts a new phase each time this runs.
#[unsafe(naked)]
#[unsafe(no_mangle)]
extern "C" fn rushlight_runner_mark() {
    core::arch::naked_asm!("bx lr")
}

/// Runs `work` as a phase of its own, and raises `stack_bytes` to the stack that it used.
#[inline(always)]
pub fn measure<T>(stack_bytes: &mut usize, work: impl FnOnce() -> T) -> T {
    let top = cortex_m::register::msp::read() as *mut u32;
    let bottom = top.wrapping_sub(WATCHED_STACK_WORDS);
    // SAFETY: nothing lives below the stack pointer, only `work` raises interrupts, and the RAM is far larger.
    // The loops are plain ones, because a call would put its frame in the paint.
    unsafe {
        let mut word = top;
        while word != bottom {
            word = word.sub(1);
            word.write_volatile(PAINT);
        }
        rushlight_runner_mark();
        let result = work();
        rushlight_runner_mark();
        while word != top && word.read_volatile() == PAINT {
            word = word.add(1);
        }
        *stack_bytes = (*stack_bytes).max(top.addr() - word.addr());
        result
    }
}

/// Only loading allocates: for a corrupt file's error, and to index a TOSA graph. This has room for the largest.
#[cfg(feature = "load")]
pub fn start_heap(bulk: &Bulk) {
    #[global_allocator]
    static HEAP: embedded_alloc::LlffHeap = embedded_alloc::LlffHeap::empty();
    let memory = bulk.filled(1536 << 10, core::mem::MaybeUninit::<u8>::uninit());
    // SAFETY: `Bulk::start` runs once, and these bytes are the heap's from here on.
    unsafe { HEAP.init(memory.as_mut_ptr().expose_provenance(), memory.len()) };
}
