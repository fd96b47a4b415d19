//! Where a job's memory is, and through which of its two bus ports the NPU reaches each part.

use core::ops::Range;

use crate::stream::Stream;
use crate::{Fault, Job, REGIONS, Region, Variant};

const WEIGHTS: usize = 0;
const FAST_SCRATCH: usize = 2;

/// What Vela's memory mode puts in SRAM. The rest is behind the second port.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryMode {
    /// Everything.
    SramOnly,
    /// All but the weights and the command stream.
    SharedSram,
    /// Only the fast scratch. A U55 cannot do this: its second port only reads.
    DedicatedSram,
}

impl MemoryMode {
    /// Which of the NPU's four bus settings a region takes, or the command stream for `None`. The first
    /// two use the SRAM port. Constants and tensors get one each, so that the PMU can tell them apart.
    pub fn bus_setting(self, region: Option<usize>) -> u32 {
        match (self, region) {
            (_, Some(FAST_SCRATCH)) | (Self::SramOnly, None | Some(WEIGHTS)) => 1,
            (_, Some(WEIGHTS)) => 3,
            (_, None) | (Self::DedicatedSram, _) => 2,
            _ => 0,
        }
    }
}

/// Addresses as the CPU sees them. One that a job does not use is `0..0`.
#[derive(Clone, Default)]
pub struct Buffer {
    pub addresses: Range<usize>,
    pub is_writable: bool,
}

impl Buffer {
    fn of(region: Region) -> Self {
        let (start, is_writable) = match region {
            _ if region.size() == 0 => return Self::default(),
            Region::ReadOnly(bytes) => (bytes.as_ptr().expose_provenance(), false),
            Region::Writable(bytes) => (bytes.as_ptr().expose_provenance(), true),
        };
        Self { addresses: start..start + region.size(), is_writable }
    }
}

/// The memory of a job that suits its NPU.
pub struct Buffers {
    pub commands: Buffer,
    pub regions: [Buffer; REGIONS],
}

impl Buffers {
    /// Makes the checks that come before any job, and adds what it needs of `fast_scratch`.
    pub fn check(
        job: &Job,
        npu: Variant,
        fast_scratch: Range<usize>,
        reaches: impl Fn(Range<usize>) -> bool,
    ) -> Result<Self, Fault> {
        let stream = Stream::from_actions(job.actions).map_err(Fault::Refused)?;
        if stream.variant != npu {
            return Err(Fault::WrongNpu { model: stream.variant, npu });
        }
        let mut buffers = Self {
            commands: Buffer::of(Region::ReadOnly(stream.commands)),
            regions: job.regions.map(Buffer::of),
        };
        let (needed, available) = (job.fast_scratch_bytes, fast_scratch.len());
        if needed > available {
            return Err(Fault::FastScratch { needed, available });
        } else if needed > 0 {
            let addresses = fast_scratch.start..fast_scratch.start + needed;
            buffers.regions[FAST_SCRATCH] = Buffer { addresses, is_writable: true };
        }
        for Buffer { addresses, .. } in buffers.used() {
            if !reaches(addresses.clone()) {
                return Err(Fault::Unreachable(addresses.start));
            } else if addresses.start % 16 != 0 {
                return Err(Fault::Misaligned(addresses.start));
            }
        }
        Ok(buffers)
    }

    pub fn used(&self) -> impl Iterator<Item = &Buffer> {
        self.regions.iter().chain([&self.commands]).filter(|buffer| !buffer.addresses.is_empty())
    }
}
