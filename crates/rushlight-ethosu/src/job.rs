//! The seam between a model and whatever runs its command streams.

use core::cell::Cell;

use crate::Variant;

/// Each address in a command stream is an offset from one of this many bases.
pub const REGIONS: usize = 8;

#[derive(Clone, Copy)]
pub enum Region<'a> {
    ReadOnly(&'a [u8]),
    /// Cells, because two regions may be the same memory.
    Writable(&'a [Cell<u8>]),
}

impl Region<'_> {
    pub const NONE: Self = Self::ReadOnly(&[]);

    pub fn size(&self) -> usize {
        match self {
            Self::ReadOnly(bytes) => bytes.len(),
            Self::Writable(bytes) => bytes.len(),
        }
    }
}

/// One run of a command stream. Its [extents](crate::stream::Stream::extents) lie within its regions.
pub struct Job<'a> {
    /// Vela's instructions to the driver, which hold the stream.
    pub actions: &'a [u8],
    pub regions: [Region<'a>; REGIONS],
    /// Unless this is zero, region 2 is empty, and the [`Npu`] supplies this much of its own SRAM there.
    pub fast_scratch_bytes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the NPU stopped with status {status:#010x} at byte {position} of its command stream")]
    Stopped { status: u32, position: u32 },
    #[error("the NPU timed out with status {status:#010x} at byte {position} of its command stream")]
    TimedOut { status: u32, position: u32 },
    #[error("the model is compiled for {model}, but the NPU is an {npu}")]
    WrongNpu { model: Variant, npu: Variant },
    #[error("the model needs {needed} bytes of fast scratch, but the NPU has {available}")]
    FastScratch { needed: usize, available: usize },
    #[error("the NPU cannot reach the memory at {0:#010x}")]
    Unreachable(usize),
    #[error("the NPU needs its memory aligned to 16 bytes, which {0:#010x} is not")]
    Misaligned(usize),
    #[error("{0}")]
    Refused(&'static str),
}

pub trait Npu {
    /// Returns once the NPU has let go of the job's memory, and the CPU can see what it wrote. After
    /// a fault the NPU is ready for the next job.
    fn run(&self, job: &Job) -> Result<(), Fault>;
}
