use core::ffi::c_int;
use core::mem::MaybeUninit;

use heapless::Vec;
use rushlight::Error;
use rushlight::ethosu::Fault;
use rushlight::ethosu::pmu::{Counters, Event, MAX_EVENTS};

use super::array;
use super::error::{Failure, rushlight_error, status};
use crate::npu;
#[cfg(feature = "simulated-npu")]
use crate::simulator::{DEVICE, Mishap};

/// The NPU's PMU, totalled over every thread's jobs. The simulated NPU counts only jobs.
#[repr(C)]
pub struct rushlight_npu_counters {
    pub jobs: u32,
    /// Of the NPU's clock, from the start of each job until it is idle.
    pub cycles: u64,
    /// For each event given to `rushlight_npu_count`, in that order.
    pub counts: [u64; 8],
}

fn failure(fault: Fault) -> Failure {
    Failure::Model(Error::Npu(fault))
}

/// Sets the totals to zero, and counts these events in each later job: up to four on a U55 or U65, and
/// eight on a U85. Each is the number that Arm's manual gives it; <rushlight/npu.h> names some.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_npu_count(
    events: *const u16,
    event_count: usize,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let count = || {
        // SAFETY: the header's rule for pointers.
        let numbers = unsafe { array(events, event_count, "events")?.as_ref() };
        // One too many is enough to be refused.
        let events: Vec<_, { MAX_EVENTS + 1 }> =
            numbers.iter().copied().map(Event).take(MAX_EVENTS + 1).collect();
        npu::count(&events).map_err(failure)
    };
    status(count(), error)
}

/// Reads the totals since `rushlight_npu_count`, or since boot. It waits for a running job.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_npu_read_counters(
    counters: Option<&mut MaybeUninit<rushlight_npu_counters>>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let read = || {
        let Counters { jobs, cycles, counts, .. } = npu::counters().map_err(failure)?;
        counters.ok_or(Failure::Null("counters"))?.write(rushlight_npu_counters { jobs, cycles, counts });
        Ok(())
    };
    status(read(), error)
}

/// Has the simulated NPU stop its next job with these bits in STATUS, at this position in the stream.
#[cfg(feature = "simulated-npu")]
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_npu_inject_fault(status: u32, position: u32) {
    DEVICE.inject(Mishap::Fault { status, position });
}

/// Has the simulated NPU hang at this position in its next job's stream, until it is reset.
#[cfg(feature = "simulated-npu")]
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_npu_inject_hang(position: u32) {
    DEVICE.inject(Mishap::Hang { position });
}
