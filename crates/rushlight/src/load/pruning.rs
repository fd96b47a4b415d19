//! Makes a plan's steps final, once all are known.

use super::layout::Layout;
use super::steps::UPDATES;
use super::tables::Tables;
use crate::lower::{Problem, require};
use crate::{Space, StateTensor, Step};

impl Tables<'_> {
    /// Keeps the steps that a method without a script needs, and gives how many they are.
    #[cfg_attr(not(feature = "ethos-u"), allow(unused_variables))]
    pub fn prune(&mut self, layout: &Layout, state: &[StateTensor]) -> Result<usize, Problem> {
        let first = self.drop_unread(state);
        #[cfg(feature = "ethos-u")]
        let first = first
            + super::npu::direct::remove_copies(
                &mut self.steps[first..],
                &mut self.kernels[first..],
                &layout.npu.scratch,
                (state, layout.shared_bytes),
            );
        let count = self.number(first);
        require(reads_only_what_it_wrote(&self.steps[..count], state), "it reads memory before writing it")?;
        Ok(count)
    }

    /// Drops the steps whose results nothing reads, such as a pooling's indices, and gives where those that
    /// are left start. What is written is soon read or written over, so this is quick.
    fn drop_unread(&mut self, state: &[StateTensor]) -> usize {
        let count = self.steps.len();
        let mut first = count;
        for index in (0..count).rev() {
            let (step, kept) = (&self.steps[index], &self.steps[first..count]);
            let reads = |later: &Step| {
                later.reads.iter().any(|read| read.overlaps(&step.write))
                    || (later.kernel == UPDATES && later.write.overlaps(&step.write))
            };
            let is_read = kept
                .iter()
                .find(|later| reads(later) || later.write.overlaps(&step.write))
                .is_some_and(reads);
            if is_read
                || step.write.space != Space::Arena
                || state.iter().any(|tensor| tensor.place.overlaps(&step.write))
            {
                first -= 1;
                if first != index {
                    (self.steps[first], self.kernels[first]) = (*step, self.kernels[index]);
                }
            }
        }
        first
    }

    /// Moves the steps from `first` on to the front, makes them final, and gives how many they are.
    pub fn number(&mut self, first: usize) -> usize {
        if first > 0 {
            self.steps.copy_within(first.., 0);
            self.kernels.copy_within(first.., 0);
        }
        (0..u16::MAX).zip(&mut *self.steps).for_each(|(index, step)| step.kernel = index);
        self.steps.len() - first
    }
}

/// The arena starts with anything in it. A tensor's writer is seldom far back, so this is quick.
fn reads_only_what_it_wrote(steps: &[Step], state: &[StateTensor]) -> bool {
    steps.iter().enumerate().all(|(index, step)| {
        step.reads.iter().filter(|read| read.space == Space::Arena).all(|read| {
            let written =
                state.iter().map(|tensor| &tensor.place).chain(steps[..index].iter().map(|step| &step.write));
            { written }.rfind(|write| write.overlaps(read)).is_some_and(|write| write.contains(read))
        })
    })
}
