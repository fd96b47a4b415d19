//! One operator call: typed arguments in, steps out.

use core::ops::{Deref, DerefMut};

use rushlight_kernels::{DenseCopy, Isa, Kernel, MAX_READS, Operation};

use super::view::{CONTIGUOUS, MAX_BYTES, Order, View};
use super::{Arguments, Lowered, Lowering, Problem, Scalar, require};
use crate::{Buffer, DType, Space, Step};

pub trait Emitted: Operation + Kernel {
    #[cfg(feature = "load")]
    fn copy_to<'m>(&self, memory: &bump_into::BumpInto<'m>) -> Option<&'m dyn Kernel>;
}

impl<T: Operation + Copy> Emitted for T {
    #[cfg(feature = "load")]
    fn copy_to<'m>(&self, memory: &bump_into::BumpInto<'m>) -> Option<&'m dyn Kernel> {
        Some(memory.alloc(*self).ok()?)
    }
}

/// Where steps go: into a plan, or straight to the executor.
pub trait Sink {
    fn emit(&mut self, kernel: &dyn Emitted, step: Step) -> Lowered;

    /// Room for constants that lowering works out, and the zeroed bytes to fill unless it is only
    /// counting. If they need not last, they may go at `temporaries`.
    fn derive(
        &mut self,
        bytes: usize,
        temporaries: &mut usize,
    ) -> Result<(Buffer, Option<&mut [u8]>), Problem>;

    /// Says that at other shapes or values, the instruction could need the arena up to `end`.
    fn allow(&mut self, _end: usize) {}

    /// What some of the arena holds by now, or `None` in a rehearsal.
    fn peek(&mut self, _: Buffer) -> Result<Option<&[u8]>, Problem> {
        Err(Problem::Dynamic)
    }
}

/// Takes `bytes` from `end`, which stays a multiple of four.
#[inline(never)]
pub fn reserve(end: &mut usize, bytes: usize, space: Space) -> Result<Buffer, Problem> {
    require(bytes <= MAX_BYTES.saturating_sub(*end), "it needs more than 1 GiB of memory")?;
    let buffer = Buffer { space, offset: *end as u32, len: bytes as u32 };
    *end += bytes.next_multiple_of(4);
    Ok(if bytes == 0 { Buffer::NONE } else { buffer })
}

pub struct Call<'a> {
    pub arguments: Arguments<'a>,
    pub sink: &'a mut dyn Sink,
    pub instruction: u16,
    pub isa: Isa,
    /// The arena is free from here on, until the next instruction.
    pub temporaries: usize,
}

impl<'a> Deref for Call<'a> {
    type Target = Arguments<'a>;

    fn deref(&self) -> &Self::Target {
        &self.arguments
    }
}

impl DerefMut for Call<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.arguments
    }
}

impl Call<'_> {
    pub fn lower(mut self, lowering: Lowering) -> Lowered {
        lowering(&mut self).or_else(|problem| if problem == Problem::Empty { Ok(()) } else { Err(problem) })
    }

    #[inline(never)]
    pub(super) fn output_at(&mut self, index: usize, shape: &[usize]) -> Result<View, Problem> {
        self.arguments.values.resize(self.id(index)?, shape)
    }

    /// The single output, which comes just before the result. If it is empty, that ends the lowering.
    #[inline(never)]
    pub(super) fn output(&mut self, shape: &[usize]) -> Result<View, Problem> {
        match self.output_at(self.count().wrapping_sub(2), shape) {
            Ok(out) if out.elements() == 0 => Err(Problem::Empty),
            result => result,
        }
    }

    #[inline(never)]
    pub(super) fn typed_output(&mut self, dtype: DType, shape: &[usize]) -> Result<View, Problem> {
        match self.output(shape) {
            Ok(out) if out.dtype != dtype => Err(Problem::DType(out.dtype)),
            result => result,
        }
    }

    /// A dense tensor that lasts until the next instruction.
    #[inline(never)]
    pub(super) fn temporary(
        &mut self,
        dtype: DType,
        shape: &[usize],
        order: &Order,
    ) -> Result<View, Problem> {
        let view = View::new(dtype, shape, order)?;
        Ok(View { buffer: reserve(&mut self.temporaries, view.buffer.len as usize, Space::Arena)?, ..view })
    }

    /// Keeps room for what another way of lowering would need, which smaller shapes may take.
    pub(super) fn allow(&mut self, bytes: usize) {
        self.sink.allow(self.temporaries.saturating_add(bytes.min(MAX_BYTES)));
    }

    pub(super) fn derive(&mut self, bytes: usize) -> Result<(Buffer, Option<&mut [u8]>), Problem> {
        self.sink.derive(bytes, &mut self.temporaries)
    }

    /// A constant vector, from the bits of each element.
    #[inline(never)]
    pub(super) fn table(
        &mut self,
        dtype: DType,
        len: usize,
        bits: &dyn Fn(usize) -> u64,
    ) -> Result<View, Problem> {
        let view = View::new(dtype, &[len], &CONTIGUOUS)?;
        let (buffer, bytes) = self.derive(view.buffer.len as usize)?;
        for (index, element) in bytes.unwrap_or_default().chunks_exact_mut(dtype.size().max(1)).enumerate() {
            element.iter_mut().zip(bits(index).to_le_bytes()).for_each(|(to, byte)| *to = byte);
        }
        Ok(View { buffer, ..view })
    }

    /// A number as a tensor with no dimensions.
    #[inline(never)]
    pub(super) fn literal(&mut self, value: Scalar, dtype: DType) -> Result<View, Problem> {
        Ok(self.table(dtype, 1, &|_| value.bits(dtype))?.removed(0))
    }

    /// The first element of a tensor, or `None` in a rehearsal.
    pub(super) fn peek(&mut self, view: &View) -> Result<Option<Scalar>, Problem> {
        let bytes = match view.buffer.within(self.constants) {
            Some(bytes) => Some(bytes),
            None => self.sink.peek(view.buffer)?,
        };
        Ok(bytes.map(|bytes| Scalar::read(bytes, view.dtype)))
    }

    /// Adds a step that computes all of `write`.
    #[inline(never)]
    pub(crate) fn emit(&mut self, kernel: &dyn Emitted, operands: &[Buffer], write: Buffer) -> Lowered {
        const MISMATCH: &str = "its tensors' sizes do not agree with its parameters";
        match write.space {
            _ if write.len == 0 => return Ok(()),
            Space::Arena | Space::Output(_) => {}
            Space::Input(_) => return Err(Problem::Dynamic),
            Space::Constant(_) | Space::Misaligned(_) => return Err("it writes to a constant".into()),
        }
        let (footprint, mut free) = (kernel.footprint(0..kernel.rows()), self.temporaries);
        require(footprint.write == (0..write.len as usize), MISMATCH)?;
        let mut reads = [Buffer::NONE; MAX_READS];
        for (index, span) in footprint.reads.iter().enumerate().filter(|(_, span)| !span.is_empty()) {
            let mut read = operands.get(index).and_then(|operand| operand.part(span)).ok_or(MISMATCH)?;
            if matches!(read.space, Space::Misaligned(_)) || read.overlaps(&write) {
                let copy = reserve(&mut free, span.len(), Space::Arena)?;
                read.space = if let Space::Misaligned(block) = read.space {
                    Space::Constant(block)
                } else {
                    read.space
                };
                self.step(&DenseCopy { bytes: span.len() }, [read, Buffer::NONE, Buffer::NONE], copy, free)?;
                read = copy;
            }
            reads[index] = read;
        }
        self.step(kernel, reads, write, free)
    }

    fn step(
        &mut self,
        kernel: &dyn Emitted,
        reads: [Buffer; MAX_READS],
        write: Buffer,
        mut free: usize,
    ) -> Lowered {
        let scratch = reserve(&mut free, kernel.scratch_bytes(self.isa), Space::Arena)?;
        let rows = [0, kernel.rows() as u32];
        self.sink.emit(kernel, Step { kernel: 0, instruction: self.instruction, rows, reads, write, scratch })
    }
}
