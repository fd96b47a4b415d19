//! A method as plain data: which kernel computes which rows, from which bytes.

use rushlight_kernels::{Isa, Kernel, MAX_READS, Operation, Span};

use crate::{Error, Op, TensorInfo};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Arena,
    /// The baked constants, or the loaded file.
    Weights,
    /// Constants that loading worked out.
    Derived,
    Input(u8),
    Output(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Buffer {
    pub space: Space,
    pub offset: u32,
    pub len: u32,
}

impl Buffer {
    /// An absent operand.
    pub const NONE: Self = Self { space: Space::Weights, offset: 0, len: 0 };

    pub fn span(&self) -> Span {
        self.offset as usize..(self.offset as usize).saturating_add(self.len as usize)
    }

    /// `None` if `part` reaches past the end.
    pub fn part(&self, part: &Span) -> Option<Self> {
        let offset = self.offset.checked_add(u32::try_from(part.start).ok()?)?;
        (part.end <= self.len as usize).then_some(Self { space: self.space, offset, len: part.len() as u32 })
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.space == other.space && self.offset <= other.offset && other.span().end <= self.span().end
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (self.span(), other.span());
        self.space == other.space && a.start.max(b.start) < a.end.min(b.end)
    }
}

/// One call of a kernel. Its buffers hold just the bytes that its rows need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub kernel: u16,
    /// The instruction of the exported method that this is part of.
    pub instruction: u16,
    pub rows: [u32; 2],
    pub reads: [Buffer; MAX_READS],
    pub write: Buffer,
    pub scratch: Buffer,
}

impl Step {
    pub fn rows(&self) -> Span {
        self.rows[0] as usize..self.rows[1] as usize
    }

    /// Whether the buffers are those that `op` needs, with the written ones apart from all others.
    pub fn fits(&self, op: &Op, isa: Isa) -> bool {
        if self.rows().is_empty() || self.rows().end > op.rows() {
            return false;
        }
        let footprint = op.footprint(self.rows());
        let apart = |buffer: &Buffer| !buffer.overlaps(&self.write) && !buffer.overlaps(&self.scratch);
        self.reads
            .iter()
            .zip(&footprint.reads)
            .all(|(read, span)| read.len as usize == span.len() && apart(read))
            && matches!(self.write.space, Space::Arena | Space::Output(_))
            && self.write.len as usize == footprint.write.len()
            && self.scratch.len as usize >= op.scratch_bytes(isa)
            && !self.write.overlaps(&self.scratch)
    }
}

/// A baked plan names its kernels one by one; a loaded plan holds [`Op`]s.
pub struct Plan<'a, K = &'static dyn Kernel> {
    pub name: &'a str,
    pub inputs: &'a [TensorInfo],
    pub outputs: &'a [TensorInfo],
    pub arena_bytes: usize,
    pub kernels: &'a [K],
    pub steps: &'a [Step],
    pub weights: &'a [u8],
    pub derived: &'a [u8],
}

impl Plan<'_, Op> {
    /// Checks every step against its kernel and against the memory that it names.
    pub fn check(&self, isa: Isa) -> Result<(), Error> {
        let in_bounds = |buffer: &Buffer| {
            let size = match buffer.space {
                Space::Arena => Some(self.arena_bytes),
                Space::Weights => Some(self.weights.len()),
                Space::Derived => Some(self.derived.len()),
                Space::Input(index) => self.inputs.get(usize::from(index)).map(TensorInfo::bytes),
                Space::Output(index) => self.outputs.get(usize::from(index)).map(TensorInfo::bytes),
            };
            size.is_some_and(|size| buffer.span().end <= size)
        };
        let sound = |step: &Step| {
            self.kernels.get(usize::from(step.kernel)).is_some_and(|op| step.fits(op, isa))
                && step.reads.iter().chain([&step.write, &step.scratch]).all(in_bounds)
        };
        self.steps.iter().position(|step| !sound(step)).map_or(Ok(()), |index| Err(Error::Step(index)))
    }
}
