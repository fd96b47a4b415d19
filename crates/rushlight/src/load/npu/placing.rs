//! A script's form of [`direct`](super::direct): it moves tensors to their places in a job's scratch. Only
//! one that is made and used among the operators next to the job can move.

use core::ops::Range;

use rushlight_pte::{Instruction, List, Value};

use super::{is_ours, payload};
use crate::load::layout::{Layout, alias};
use crate::lower::Id;
use crate::script::{Entry, Placed};
use crate::{Buffer, Space};

pub struct Placing<'p, 'a> {
    pub layout: &'p Layout<'a, 'p>,
    pub values: &'p [Entry],
    pub tensors: &'p mut [Placed],
}

impl<'a> Placing<'_, 'a> {
    fn index(&self, id: i32) -> Option<usize> {
        if let Entry::Tensor(index) = *self.values.get(id as usize)? { Some(index as usize) } else { None }
    }

    fn instructions(&self) -> impl Iterator<Item = Instruction<'a>> + use<'a> {
        self.layout.method.instructions().flatten()
    }

    fn arguments(&self, index: usize) -> List<'a, i32> {
        match self.layout.method.instruction(index) {
            Ok(Instruction::Kernel { arguments, .. } | Instruction::Delegate { arguments, .. }) => arguments,
            _ => List::default(),
        }
    }

    /// The operators around `job` that run whenever it does, and it too.
    fn neighbours(&self, job: usize) -> Range<usize> {
        let is_operator =
            |index| matches!(self.layout.method.instruction(index), Ok(Instruction::Kernel { .. }));
        let is_target = |index| {
            self.instructions().any(
                |each| matches!(each, Instruction::JumpIfFalse { target, .. } if target as usize == index),
            )
        };
        let before = (0..job).rev().take_while(|&index| is_operator(index) && !is_target(index + 1)).count();
        let after = (job + 1..).take_while(|&index| is_operator(index) && !is_target(index)).count();
        job - before..job + after + 1
    }

    /// A tensor that nothing writes may be a view, which the exporter makes by address alone.
    fn is_written(&self, id: i32) -> bool {
        let method = &self.layout.method;
        let writes = |instruction| {
            match instruction {
            Instruction::Kernel { arguments, .. } => arguments.iter().next_back().is_some_and(|result| {
                result == id || matches!(method.value(result.into()), Ok(Value::TensorList(list)) if list.iter().any(|each| each == id))
            }),
            Instruction::Delegate { delegate, arguments } if is_ours(delegate.backend) => {
                let inputs = payload(&delegate, self.layout.data).map_or(usize::MAX, |payload| payload.inputs.iter().len());
                arguments.iter().skip(inputs).any(|each| each == id)
            }
            Instruction::Move { to, .. } => to == id,
            _ => false,
        }
        };
        method.inputs().iter().any(|input| input == id) || self.instructions().any(writes)
    }

    /// The other tensors that share memory with `buffer`, among `ids`.
    fn sharing(&self, id: i32, buffer: Buffer, ids: impl Iterator<Item = i32>) -> impl Iterator<Item = i32> {
        ids.filter(move |&other| {
            other != id && self.index(other).is_some_and(|index| self.tensors[index].buffer.overlaps(&buffer))
        })
    }

    fn try_moving(&mut self, id: i32, place: Buffer, job: usize, is_output: bool) -> Option<()> {
        let Range { start, end } = self.neighbours(job);
        let users = if is_output { job..end } else { start..job + 1 };
        let (method, index) = (&self.layout.method, self.index(id)?);
        let Placed { buffer, mentions, .. } = self.tensors[index];
        let count = |user| self.arguments(user).iter().filter(|&each| each == id).count();
        let first = users.clone().find(|&user| count(user) > 0)?;
        let is_aliased = |user| {
            method
                .instruction(user)
                .ok()
                .as_ref()
                .and_then(alias)
                .is_some_and(|ids| ids.contains(&(id as Id)))
        };
        let is_local = users.clone().map(count).sum::<usize>() == mentions.into() && mentions < u8::MAX;
        let is_made_here = is_output || (first < job && self.arguments(first).iter().next_back() == Some(id));
        let can_move = buffer.space == Space::Arena
            && !self.layout.npu.scratch.overlaps(&buffer)
            && is_local
            && is_made_here
            && !users.into_iter().any(is_aliased)
            // The last job's outputs may still be there.
            && self.sharing(id, place, (first..job).flat_map(|user| self.arguments(user))).next().is_none()
            && self.sharing(id, buffer, 0..method.value_count() as i32).all(|other| self.is_written(other));
        can_move.then(|| self.tensors[index].buffer = place)
    }

    pub fn around(&mut self, job: usize, places: impl Iterator<Item = (bool, Option<Buffer>)> + Clone) {
        let inputs = places.clone().filter_map(|(is_output, place)| place.filter(|_| !is_output));
        let is_alone = |place: &Buffer| inputs.clone().filter(|other| other.overlaps(place)).count() == 1;
        for (id, (is_output, place)) in self.arguments(job).iter().zip(places) {
            if let Some(place) = place.filter(|place| is_output || is_alone(place)) {
                self.try_moving(id, place, job, is_output);
            }
        }
    }
}
