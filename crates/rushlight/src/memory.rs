//! Hands a step's buffers to its kernel.

use rushlight_kernels::{Done, Io, Kernel};

use crate::{Buffer, Input, Output, Space, Step, Tracer};

pub struct Memory<'m, 'o, T> {
    pub arena: &'m mut [u8],
    pub constants: &'m [&'m [u8]],
    pub inputs: &'m [Input<'m>],
    pub outputs: &'m mut [Output<'o>],
    pub tracer: T,
    /// Why the last job that it performed failed.
    #[cfg(feature = "ethos-u")]
    pub fault: Option<rushlight_ethosu::Fault>,
}

impl<T: Tracer> Memory<'_, '_, T> {
    /// Has the kernel or the NPU do a step, and tells the tracer.
    #[inline(always)]
    pub fn perform(&mut self, step: &Step, kernel: &dyn Kernel) -> Done {
        if self.tracer.cancels() {
            return None;
        }
        let done = self.execute(step, kernel);
        #[cfg(feature = "ethos-u")]
        let done = done.or_else(|| {
            crate::npu::offload(self.arena, self.constants, step, kernel)?
                .map_err(|fault| self.fault = Some(fault))
                .ok()
        });
        done.map(|()| self.tracer.step(step, kernel))
    }

    #[cfg(feature = "stored")]
    #[inline(never)]
    pub fn perform_stored(
        &mut self,
        steps: &[Step],
        kernels: &dyn crate::StoredKernels,
    ) -> Result<(), crate::Error> {
        for (index, step) in steps.iter().enumerate() {
            let mut done = None;
            kernels.lend(step.kernel, &mut |kernel| done = self.perform(step, kernel));
            #[cfg(feature = "ethos-u")]
            if let Some(fault) = self.fault {
                return Err(crate::Error::Npu(fault));
            }
            done.ok_or(crate::Error::Step(index))?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn execute(&mut self, step: &Step, kernel: &dyn Kernel) -> Done {
        let (write, scratch) =
            (if step.write.space == Space::Arena { &step.write } else { &Buffer::NONE }, &step.scratch);
        // The arena falls into the two written parts, and three around them that can be read.
        let write_first = write.offset.wrapping_add(write.len) <= scratch.offset;
        let (low, high) = if write_first { (write, scratch) } else { (scratch, write) };
        let (front, back) = self.arena.split_at_mut_checked(high.offset as usize)?;
        let (below, front) = front.split_at_mut_checked(low.offset as usize)?;
        let ((first, between), (second, above)) =
            (front.split_at_mut_checked(low.len as usize)?, back.split_at_mut_checked(high.len as usize)?);
        let (above_at, between_at) = (high.offset as usize + second.len(), below.len() + first.len());
        let (mut write, scratch) = if write_first { (first, second) } else { (second, first) };
        if let Space::Output(index) = step.write.space {
            write = self
                .outputs
                .get_mut(usize::from(index))?
                .bytes
                .get_mut(step.write.offset as usize..)?
                .get_mut(..step.write.len as usize)?;
        }
        let (constants, inputs, [a, b, c]) = (self.constants, self.inputs, &step.reads);
        let read = |buffer: &Buffer| {
            let start = buffer.offset as usize;
            // No step reads any other space.
            let rest = match buffer.space {
                Space::Constant(block) => constants.get(usize::from(block))?.get(start..),
                Space::Input(index) => inputs.get(usize::from(index))?.bytes.get(start..),
                _ if start >= above_at => above.get(start - above_at..),
                _ if start >= between_at => between.get(start - between_at..),
                _ => below.get(start..),
            };
            rest?.get(..buffer.len as usize)
        };
        kernel.run(step.rows(), Io { reads: [read(a)?, read(b)?, read(c)?], write, scratch })
    }
}
