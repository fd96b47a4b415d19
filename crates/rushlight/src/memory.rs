//! Hands a step's buffers to its kernel.

use rushlight_kernels::{Done, Io, Kernel, MAX_READS};

use crate::{Buffer, Input, Output, Space, Step};

pub struct Memory<'m, 'o> {
    pub arena: &'m mut [u8],
    pub constants: &'m [&'m [u8]],
    pub inputs: &'m [Input<'m>],
    pub outputs: &'m mut [Output<'o>],
}

impl Memory<'_, '_> {
    #[inline(always)]
    pub fn execute(&mut self, step: &Step, kernel: &dyn Kernel) -> Done {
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
            write = self.outputs.get_mut(usize::from(index))?.bytes.get_mut(step.write.span())?;
        }

        let mut reads = [&[][..]; MAX_READS];
        for (read, buffer) in reads.iter_mut().zip(&step.reads) {
            let start = buffer.offset as usize;
            let (memory, base) = match buffer.space {
                Space::Constant(block) => (*self.constants.get(usize::from(block))?, 0),
                Space::Arena if start >= high.0 => (&*above, high.0 + high.1),
                Space::Arena if start >= low.0 => (&*between, low.0 + low.1),
                Space::Arena => (&*below, 0),
                Space::Input(index) => (self.inputs.get(usize::from(index))?.bytes, 0),
                Space::Output(_) | Space::Misaligned(_) => return None,
            };
            *read = memory.get(start.wrapping_sub(base)..)?.get(..buffer.len as usize)?;
        }
        kernel.run(step.rows(), Io { reads, write, scratch })
    }
}
