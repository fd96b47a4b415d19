//! A method as plain data: which kernel computes which rows, from which bytes.

use bytemuck::CheckedBitPattern;
use rushlight_kernels::{Isa, Kernel, MAX_READS, Operation, Span};

use crate::TensorInfo;
use crate::script::Script;
use crate::state::State;

/// The most inputs that a method can have, and the most outputs.
pub const MAX_TENSORS: usize = 32;

/// How a plan was baked, so that a host can bake the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Origin {
    /// Of the weights and the steps.
    pub fingerprint: u32,
    pub is_small: bool,
    pub int8_io: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, CheckedBitPattern)]
#[repr(u8)]
pub enum Space {
    Arena,
    /// One of the plan's blocks of constants.
    Constant(u8),
    /// The same, at an address that does not suit the dtype. No step reads this; lowering copies it first.
    Misaligned(u8),
    Input(u8),
    Output(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, CheckedBitPattern)]
#[repr(C)]
pub struct Buffer {
    pub offset: u32,
    pub len: u32,
    pub space: Space,
}

impl Buffer {
    /// An absent operand.
    pub const NONE: Self = Self { space: Space::Constant(0), offset: 0, len: 0 };

    pub fn span(&self) -> Span {
        self.offset as usize..(self.offset as usize).saturating_add(self.len as usize)
    }

    /// `None` if `part` reaches past the end.
    pub fn part(&self, part: &Span) -> Option<Self> {
        let offset = self.offset.checked_add(u32::try_from(part.start).ok()?)?;
        (part.end <= self.len as usize).then_some(Self { space: self.space, offset, len: part.len() as u32 })
    }

    /// Its bytes, if it is a constant.
    pub fn within<'a>(&self, constants: &[&'a [u8]]) -> Option<&'a [u8]> {
        let (Space::Constant(block) | Space::Misaligned(block)) = self.space else { return None };
        constants.get(usize::from(block))?.get(self.span())
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.space == other.space && self.offset <= other.offset && other.span().end <= self.span().end
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (a, b) = (self.span(), other.span());
        self.space == other.space && a.start.max(b.start) < a.end.min(b.end)
    }
}

/// One call of a kernel. Its buffers hold just the bytes that its rows need. Model slots hold these as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Step {
    pub reads: [Buffer; MAX_READS],
    pub write: Buffer,
    pub scratch: Buffer,
    pub rows: [u32; 2],
    pub kernel: u16,
    /// The instruction of the exported method that this is part of.
    pub instruction: u16,
}

// The derive takes no array of buffers.
#[allow(unsafe_code)]
// SAFETY: a step is five buffers of three words, each of which is checked, and then three words of integers.
unsafe impl CheckedBitPattern for Step {
    type Bits = [[u32; 3]; 6];

    #[inline]
    fn is_valid_bit_pattern([buffers @ .., _]: &Self::Bits) -> bool {
        buffers.iter().all(|words| bytemuck::checked::try_cast_ref::<_, Buffer>(words).is_ok())
    }
}

const _: () = assert!(size_of::<Step>() == 72 && core::mem::offset_of!(Step, rows) == 60);

impl Step {
    pub fn rows(&self) -> Span {
        self.rows[0] as usize..self.rows[1] as usize
    }

    /// Whether the buffers are those that `op` needs, with the written ones apart from all others.
    pub fn fits(&self, op: &dyn Operation, isa: Isa) -> bool {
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

/// Kernels that are made as each step needs one, so that they take no RAM.
#[cfg(feature = "stored")]
pub trait StoredKernels: Sync {
    /// Does nothing if there is no such kernel.
    fn lend(&self, index: u16, work: &mut dyn FnMut(&dyn Kernel));
}

pub struct Plan<'a> {
    pub name: &'a str,
    pub inputs: &'a [TensorInfo],
    pub outputs: &'a [TensorInfo],
    pub arena_bytes: usize,
    pub kernels: &'a [&'a dyn Kernel],
    pub steps: &'a [Step],
    /// The baked constants; or the loaded file, what loading worked out, and the data files.
    pub constants: &'a [&'a [u8]],
    /// Set if the method keeps tensors from one call to the next.
    pub state: Option<&'a State<'a>>,
    /// Set if some of the method is decided only as it runs. It then says when the steps run.
    pub script: Option<&'a Script<'a>>,
    /// In place of `kernels`.
    #[cfg(feature = "stored")]
    pub stored: Option<&'a dyn StoredKernels>,
}

impl Plan<'_> {
    pub const EMPTY: Self = Self {
        name: "",
        inputs: &[],
        outputs: &[],
        arena_bytes: 0,
        kernels: &[],
        steps: &[],
        constants: &[],
        state: None,
        script: None,
        #[cfg(feature = "stored")]
        stored: None,
    };

    /// Whether a buffer lies within the memory that it names.
    pub fn has(&self, buffer: &Buffer) -> bool {
        let size = match buffer.space {
            Space::Arena => Some(self.arena_bytes),
            Space::Constant(block) => self.constants.get(usize::from(block)).map(|block| block.len()),
            Space::Input(index) => self.inputs.get(usize::from(index)).map(TensorInfo::bytes),
            Space::Output(index) => self.outputs.get(usize::from(index)).map(TensorInfo::bytes),
            Space::Misaligned(_) => None,
        };
        size.is_some_and(|size| buffer.span().end <= size)
    }

    /// Whether it has all of a step's buffers, each in a space that the executor takes for that part.
    pub fn holds(&self, step: &Step) -> bool {
        step.reads.iter().all(|read| !matches!(read.space, Space::Output(_)) && self.has(read))
            && (step.scratch.space == Space::Arena || step.scratch == Buffer::NONE)
            && self.has(&step.scratch)
            && self.has(&step.write)
    }

    /// How much of the start of the arena must be left alone between calls.
    pub const fn state_bytes(&self) -> usize {
        match self.state {
            Some(state) => state.bytes,
            None => 0,
        }
    }

    /// The parts that a profile times: a script's instructions, or else the steps.
    pub const fn parts(&self) -> usize {
        match self.script {
            Some(script) => script.instructions.len(),
            None => self.steps.len(),
        }
    }
}
