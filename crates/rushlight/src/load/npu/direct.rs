//! Lets the steps around a job write and read its scratch, in place of the copies that lowering made.
//! A copy stays where its tensor has another use, or where the next job needs those bytes first.

use rushlight_kernels::{Kernel, NpuJob};

use crate::load::steps::UPDATES;
use crate::{Buffer, Space, StateTensor, Step};

struct Steps<'s> {
    steps: &'s mut [Step],
    kernels: &'s [&'s dyn Kernel],
}

fn reads(step: &Step, buffer: &Buffer) -> bool {
    step.reads.iter().any(|read| read.overlaps(buffer))
}

fn is_removed(step: &Step) -> bool {
    step.write.len == 0
}

impl Steps<'_> {
    fn is_job(&self, index: usize) -> bool {
        self.kernels[index].npu_job().is_some()
    }

    fn remove(&mut self, index: usize) {
        (self.steps[index].reads[0], self.steps[index].write) = (Buffer::NONE, Buffer::NONE);
    }

    /// The steps from `start` on that could read what `tensor` holds. `None` if one changes a part of it.
    fn lifetime(&self, tensor: &Buffer, start: usize) -> Option<core::ops::Range<usize>> {
        match (start..self.steps.len()).find(|&later| self.steps[later].write.overlaps(tensor)) {
            Some(writer) if self.steps[writer].kernel == UPDATES => None,
            writer => Some(start..writer.unwrap_or(self.steps.len())),
        }
    }

    fn write_input(&mut self, copy: usize) -> Option<()> {
        let Step { reads: [tensor, ..], write: place, .. } = self.steps[copy];
        if self.lifetime(&tensor, copy)?.skip(1).any(|later| reads(&self.steps[later], &tensor)) {
            return None;
        }
        let is_clear = |&index: &usize| {
            let step = &self.steps[index];
            let needs_either = reads(step, &tensor) || reads(step, &place) || step.write.overlaps(&place);
            !needs_either && !self.is_job(index) && (step.write == tensor || !step.write.overlaps(&tensor))
        };
        let is_first =
            |&index: &usize| self.steps[index].write == tensor && self.steps[index].kernel != UPDATES;
        let first = (0..copy).rev().take_while(is_clear).find(is_first)?;
        self.steps[first..copy]
            .iter_mut()
            .filter(|step| step.write == tensor)
            .for_each(|step| step.write = place);
        self.remove(copy);
        Some(())
    }

    fn read_output(&mut self, copy: usize) -> Option<()> {
        let Step { reads: [place, ..], write: tensor, .. } = self.steps[copy];
        let lifetime = self.lifetime(&tensor, copy + 1)?;
        let spoilt = lifetime
            .clone()
            .skip_while(|&later| !self.is_job(later) && !self.steps[later].write.overlaps(&place));
        if { spoilt }.any(|later| reads(&self.steps[later], &tensor)) {
            return None;
        }
        for read in self.steps[lifetime]
            .iter_mut()
            .flat_map(|step| &mut step.reads)
            .filter(|read| tensor.contains(read))
        {
            read.offset = place.offset + (read.offset - tensor.offset);
        }
        self.remove(copy);
        Some(())
    }

    /// Moves `scratch`, and all above it, down over the memory that the exporter planned and nothing now uses.
    fn close_gap(&mut self, scratch: &Buffer, state: &[StateTensor], shared_bytes: usize) {
        fn buffers(steps: &mut [Step]) -> impl Iterator<Item = &mut Buffer> {
            let all = steps
                .iter_mut()
                .flat_map(|step| step.reads.iter_mut().chain([&mut step.write, &mut step.scratch]));
            all.filter(|buffer| buffer.space == Space::Arena)
        }
        let used = buffers(self.steps).map(|buffer| *buffer).chain(state.iter().map(|tensor| tensor.place));
        let end = used
            .filter(|buffer| buffer.offset < scratch.offset)
            .fold(shared_bytes, |end, buffer| end.max(buffer.span().end));
        let gap = scratch.offset - end.next_multiple_of(NpuJob::ALIGNMENT) as u32;
        buffers(self.steps)
            .filter(|buffer| buffer.offset >= scratch.offset)
            .for_each(|buffer| buffer.offset -= gap);
    }
}

/// Moves the steps that are left to the end, and gives how many were removed. Nothing moves into the first
/// `shared_bytes` of the arena.
pub fn remove_copies(
    steps: &mut [Step],
    kernels: &mut [&dyn Kernel],
    scratch: &Buffer,
    (state, shared_bytes): (&[StateTensor], usize),
) -> usize {
    if scratch.len == 0 {
        return 0;
    }
    let is_temporary = |buffer: &Buffer| {
        buffer.space == Space::Arena
            && !scratch.overlaps(buffer)
            && !state.iter().any(|tensor| tensor.place.overlaps(buffer))
    };
    // Until a step is changed, only a copy names both the scratch and other memory. Each loop runs away from
    // the steps that it changes.
    let (count, mut all) = (steps.len(), Steps { steps, kernels });
    for index in 0..count {
        if scratch.contains(&all.steps[index].write) && is_temporary(&all.steps[index].reads[0]) {
            all.write_input(index);
        }
    }
    for index in (0..count).rev() {
        if scratch.contains(&all.steps[index].reads[0]) && is_temporary(&all.steps[index].write) {
            all.read_output(index);
        }
    }
    all.close_gap(scratch, state, shared_bytes);
    let mut first = count;
    for index in (0..count).rev() {
        if !is_removed(&steps[index]) {
            first -= 1;
            (steps[first], kernels[first]) = (steps[index], kernels[index]);
        }
    }
    first
}
