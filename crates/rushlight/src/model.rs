//! The executor: hands each step's buffers to its kernel.

use core::ops::{Deref, DerefMut};

use rushlight_kernels::{Done, Io, Kernel, MAX_READS};

use crate::{Buffer, Error, Input, Output, Plan, Role, Space, Step};

#[repr(C, align(16))]
pub struct Aligned<T>(pub T);

/// Working memory for a model. What it holds between calls does not matter.
pub struct Arena<const BYTES: usize>(Aligned<[u8; BYTES]>);

impl<const BYTES: usize> Arena<BYTES> {
    pub const fn new() -> Self {
        Self(Aligned([0; BYTES]))
    }
}

impl<const BYTES: usize> Default for Arena<BYTES> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const BYTES: usize> Deref for Arena<BYTES> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0.0
    }
}

impl<const BYTES: usize> DerefMut for Arena<BYTES> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0.0
    }
}

/// A plan with an arena that is large enough for it.
pub struct Model<'a, K = &'static dyn Kernel> {
    plan: &'a Plan<'a, K>,
    arena: &'a mut [u8],
}

impl<'a, K: Kernel> Model<'a, K> {
    pub fn new(plan: &'a Plan<'a, K>, arena: &'a mut [u8]) -> Result<Self, Error> {
        if arena.len() < plan.arena_bytes {
            return Err(Error::ArenaTooSmall { needed: plan.arena_bytes, given: arena.len() });
        }
        if plan.arena_bytes > 0 && !arena.as_ptr().addr().is_multiple_of(4) {
            return Err(Error::ArenaMisaligned);
        }
        Ok(Self { plan, arena })
    }

    pub fn plan(&self) -> &'a Plan<'a, K> {
        self.plan
    }

    /// Runs one inference. Allocates nothing, and writes nothing if it refuses the tensors.
    pub fn run(&mut self, inputs: &[Input], outputs: &mut [Output]) -> Result<(), Error> {
        let plan = self.plan;
        let count = |role, expected, given| {
            if expected == given { Ok(()) } else { Err(Error::Count { role, expected, given }) }
        };
        count(Role::Input, plan.inputs.len(), inputs.len())?;
        count(Role::Output, plan.outputs.len(), outputs.len())?;
        for (index, (info, input)) in plan.inputs.iter().zip(inputs).enumerate() {
            info.accept(Role::Input, index, input.dtype, input.bytes)?;
        }
        for (index, (info, output)) in plan.outputs.iter().zip(&*outputs).enumerate() {
            info.accept(Role::Output, index, output.dtype, output.bytes)?;
        }
        for (index, step) in plan.steps.iter().enumerate() {
            self.execute(step, inputs, outputs).ok_or(Error::Step(index))?;
        }
        Ok(())
    }

    fn execute(&mut self, step: &Step, inputs: &[Input], outputs: &mut [Output]) -> Done {
        // The arena falls into the two written parts, and three around them that can be read.
        let in_arena = |buffer: &Buffer| match buffer.space {
            Space::Arena => (buffer.offset as usize, buffer.len as usize),
            _ => (0, 0),
        };
        let (write, scratch) = (in_arena(&step.write), in_arena(&step.scratch));
        let write_first = write < scratch;
        let (low, high) = if write_first { (write, scratch) } else { (scratch, write) };
        let (front, back) = self.arena.split_at_mut_checked(high.0)?;
        let ((below, front), (second, above)) =
            (front.split_at_mut_checked(low.0)?, back.split_at_mut_checked(high.1)?);
        let (first, between) = front.split_at_mut_checked(low.1)?;
        let (mut write, scratch) = if write_first { (first, second) } else { (second, first) };
        if let Space::Output(index) = step.write.space {
            write = outputs.get_mut(usize::from(index))?.bytes.get_mut(step.write.span())?;
        }

        let mut reads = [&[][..]; MAX_READS];
        for (read, buffer) in reads.iter_mut().zip(&step.reads) {
            let start = buffer.offset as usize;
            let (memory, base) = match buffer.space {
                Space::Weights => (self.plan.weights, 0),
                Space::Arena if start >= high.0 => (&*above, high.0 + high.1),
                Space::Arena if start >= low.0 => (&*between, low.0 + low.1),
                Space::Arena => (&*below, 0),
                Space::Derived => (self.plan.derived, 0),
                Space::Input(index) => (inputs.get(usize::from(index))?.bytes, 0),
                Space::Output(_) => return None,
            };
            *read = memory.get(start.wrapping_sub(base)..)?.get(..buffer.len as usize)?;
        }
        self.plan.kernels.get(usize::from(step.kernel))?.run(step.rows(), Io { reads, write, scratch })
    }
}
