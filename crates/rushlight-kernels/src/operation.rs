//! What every kernel offers to the executor and to the planner.

use core::ops::Range;

use bytemuck::Pod;

use crate::{Isa, Loops, Native};

pub const MAX_READS: usize = 3;

/// `None` when a buffer is too short or misaligned for the parameters.
pub type Done = Option<()>;

pub type Span = Range<usize>;

/// The buffers of one call. Each holds just the span that [`Operation::footprint`] names.
pub struct Io<'a> {
    pub reads: [&'a [u8]; MAX_READS],
    pub write: &'a mut [u8],
    /// Aligned to four bytes.
    pub scratch: &'a mut [u8],
}

impl<'a> Io<'a> {
    pub(crate) fn read<T: Pod>(&self, operand: usize) -> Option<&'a [T]> {
        cast(self.reads.get(operand)?)
    }
}

/// An absent operand is empty, and then need not be aligned.
pub(crate) fn cast<T: Pod>(bytes: &[u8]) -> Option<&[T]> {
    if align_of::<T>() > 1 && bytes.is_empty() { Some(&[]) } else { bytemuck::try_cast_slice(bytes).ok() }
}

pub(crate) fn cast_mut<T: Pod>(bytes: &mut [u8]) -> Option<&mut [T]> {
    if align_of::<T>() > 1 && bytes.is_empty() {
        Some(&mut [])
    } else {
        bytemuck::try_cast_slice_mut(bytes).ok()
    }
}

/// Splits `count` items off the front of `scratch`.
#[cfg(all(target_arch = "arm", any(feature = "helium", feature = "dsp")))]
pub(crate) fn carve<'a, T: Pod>(scratch: &mut &'a mut [u8], count: usize) -> Option<&'a mut [T]> {
    cast_mut(scratch.split_off_mut(..count.checked_mul(size_of::<T>())?)?)
}

/// Succeeds if `len` items hold `count` pieces of `piece` items, `step` apart, and there is something in them.
#[cfg(all(target_arch = "arm", any(feature = "helium", feature = "dsp")))]
#[inline(always)]
pub(crate) fn holds(len: usize, count: usize, step: usize, piece: usize) -> Done {
    let last = count.checked_sub(1)?.checked_mul(step)?;
    (piece > 0 && last <= len.checked_sub(piece)?).then_some(())
}

/// The bytes of each operand that some rows of the output need.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub reads: [Span; MAX_READS],
    pub write: Span,
}

impl Footprint {
    pub(crate) fn new<const N: usize>(reads: [Span; N], write: Span) -> Self {
        let mut reads = reads.into_iter();
        Self { reads: core::array::from_fn(|_| reads.next().unwrap_or_default()), write }
    }
}

/// The bytes of `rows` when each takes `row_bytes`. Saturates, so that no size wraps into range.
pub(crate) fn span(rows: &Span, row_bytes: usize) -> Span {
    rows.start.saturating_mul(row_bytes)..rows.end.saturating_mul(row_bytes)
}

pub(crate) fn product<const N: usize>(factors: [usize; N]) -> usize {
    factors.into_iter().fold(1, usize::saturating_mul)
}

/// The product of some loops' counts.
#[inline(never)]
pub(crate) fn turns(counts: &[usize]) -> u64 {
    counts.iter().fold(1, |all, &count| all.saturating_mul(count as u64))
}

pub trait Operation: Sync + 'static {
    /// Into how many equal, consecutive parts the output can be split.
    fn rows(&self) -> usize {
        1
    }

    fn footprint(&self, rows: Span) -> Footprint;

    fn scratch_bytes(&self, _isa: Isa) -> usize {
        0
    }

    /// The most that the same layer needs for this image or any smaller one, which may be tiled differently.
    fn most_scratch_bytes(&self, isa: Isa) -> usize {
        self.scratch_bytes(isa)
    }

    /// Multiply-accumulates in the whole output.
    fn macs(&self) -> u64 {
        0
    }

    /// About how often its innermost loop turns, where its buffers' sizes do not bound that.
    fn work(&self) -> u64 {
        self.macs()
    }

    /// Whether bytes of the output that it does not write must keep their values.
    fn updates(&self) -> bool {
        false
    }

    #[cfg(feature = "npu")]
    fn as_npu_job(&self) -> Option<&crate::NpuJob> {
        None
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done
    where
        Self: Sized;
}

/// An operation bound to this build's instruction set. A plan holds these as trait objects, so an
/// image links the kernels that it names and nothing else.
pub trait Kernel: Sync {
    fn run(&self, rows: Span, io: Io) -> Done;

    #[cfg(feature = "npu")]
    fn npu_job(&self) -> Option<&crate::NpuJob> {
        None
    }

    /// For baking, which looks inside.
    #[cfg(not(target_os = "none"))]
    fn as_any(&self) -> &dyn core::any::Any;
}

impl<T: Operation> Kernel for T {
    fn run(&self, rows: Span, io: Io) -> Done {
        self.compute::<Native>(rows, io)
    }

    #[cfg(feature = "npu")]
    fn npu_job(&self) -> Option<&crate::NpuJob> {
        self.as_npu_job()
    }

    #[cfg(not(target_os = "none"))]
    fn as_any(&self) -> &dyn core::any::Any {
        self
    }
}
