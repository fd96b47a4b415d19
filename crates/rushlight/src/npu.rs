//! Gives a step to the installed NPU.

use core::cell::Cell;

use rushlight_ethosu::payload::{SCRATCH, STATE, WEIGHTS};
use rushlight_ethosu::{Fault, Job, REGIONS, Region, installed};
use rushlight_kernels::{Kernel, NpuJob};

use crate::{Plan, Step};

/// `None` unless the step is a job whose buffers exist.
#[inline(never)]
pub fn offload(
    arena: &mut [u8],
    constants: &[&[u8]],
    step: &Step,
    kernel: &dyn Kernel,
) -> Option<Result<(), Fault>> {
    let fast_scratch_bytes = kernel.npu_job()?.fast_scratch_bytes;
    if !arena.as_ptr().addr().is_multiple_of(NpuJob::ALIGNMENT) {
        return Some(Err(Fault::Refused("the arena is not aligned to 32 bytes, as the NPU needs")));
    }
    // Opaque, so that the driver stays a function of its own, which benchmarks leave out.
    let Some(npu) = core::hint::black_box(installed()) else {
        return Some(Err(Fault::Refused("the model needs an Ethos-U NPU, and none has been installed")));
    };
    let (arena, mut regions) = (Cell::from_mut(arena).as_slice_of_cells(), [Region::NONE; REGIONS]);
    regions[WEIGHTS] = Region::ReadOnly(step.reads[1].within(constants)?);
    regions[SCRATCH] = Region::Writable(arena.get(step.write.span())?);
    if step.scratch.len > 0 {
        regions[STATE] = Region::Writable(arena.get(step.scratch.span())?);
    }
    Some(npu.run(&Job { actions: step.reads[0].within(constants)?, regions, fast_scratch_bytes }))
}

impl Plan<'_> {
    /// The SRAM that the NPU's driver must have for its jobs, beside the arena.
    pub fn fast_scratch_bytes(&self) -> usize {
        let jobs = self.kernels.iter().filter_map(|kernel| kernel.npu_job());
        jobs.map(|job| job.fast_scratch_bytes).max().unwrap_or(0)
    }
}
