//! The NPU that models give their jobs to.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{Acquire, Release, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use crate::Npu;

struct Slot {
    last_caller: AtomicUsize,
    is_claimed: AtomicBool,
    is_ready: AtomicBool,
    npu: UnsafeCell<Option<&'static (dyn Npu + Sync)>>,
}

// SAFETY: `npu` is written at most once, by the caller that claims it, and read only after that.
unsafe impl Sync for Slot {}

static SLOT: Slot = Slot {
    last_caller: AtomicUsize::new(0),
    is_claimed: AtomicBool::new(false),
    is_ready: AtomicBool::new(false),
    npu: UnsafeCell::new(None),
};

/// Names the NPU for every model. Call it once, before inference: a later call changes nothing and
/// gives `false`, and of calls that race, all may.
pub fn install(npu: &'static (dyn Npu + Sync)) -> bool {
    // Armv6-M has no compare-and-swap. This is Lamport's splitter, which lets at most one caller
    // through, and tells them apart by their stacks.
    let caller = (&raw const npu).addr();
    SLOT.last_caller.store(caller, SeqCst);
    if SLOT.is_claimed.load(SeqCst) {
        return false;
    }
    SLOT.is_claimed.store(true, SeqCst);
    if SLOT.last_caller.load(SeqCst) != caller {
        return false;
    }
    // SAFETY: no other call gets here, and nothing reads it until `is_ready` is set.
    unsafe { *SLOT.npu.get() = Some(npu) };
    SLOT.is_ready.store(true, Release);
    true
}

pub fn installed() -> Option<&'static (dyn Npu + Sync)> {
    // SAFETY: once `is_ready` is set, it is never written again.
    if SLOT.is_ready.load(Acquire) { unsafe { *SLOT.npu.get() } } else { None }
}
