//! Walks `N` strided operands over one shape.

use core::mem::replace;

use crate::Done;

pub const MAX_RANK: usize = 8;

/// Axes run from the innermost. Strides count elements, and are 0 where an operand is broadcast.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided<const N: usize> {
    pub shape: [usize; MAX_RANK],
    pub strides: [[usize; N]; MAX_RANK],
}

impl<const N: usize> Strided<N> {
    /// From at most `MAX_RANK` axes longer than 1, in any order, each with its size and its stride in each operand.
    /// Follows the memory order of operand 0, and merges axes where it can, for long inner runs.
    pub fn new(axes: impl IntoIterator<Item = (usize, [usize; N])>) -> Self {
        let (mut walk, mut count) = (Self { shape: [1; MAX_RANK], strides: [[1; N]; MAX_RANK] }, 0);
        for (size, strides) in axes.into_iter().filter(|(size, _)| *size != 1) {
            walk.insert(count, size, &strides);
            count += 1;
        }
        walk.merge(count);
        walk
    }

    /// Among the first `count` axes, after those whose steps in operand 0 are no longer.
    #[inline(never)]
    fn insert(&mut self, count: usize, size: usize, strides: &[usize; N]) {
        let mut at = count;
        while (1..MAX_RANK).contains(&at) && self.strides[at - 1][0] > strides[0] {
            (self.shape[at], self.strides[at]) = (self.shape[at - 1], self.strides[at - 1]);
            at -= 1;
        }
        if at < MAX_RANK {
            (self.shape[at], self.strides[at]) = (size, *strides);
        }
    }

    #[inline(never)]
    fn merge(&mut self, count: usize) {
        let mut last = 0;
        for axis in 1..count.min(MAX_RANK) {
            let (size, strides) =
                (replace(&mut self.shape[axis], 1), replace(&mut self.strides[axis], [1; N]));
            if self.strides[last].iter().zip(strides).all(|(inner, outer)| inner * self.shape[last] == outer)
            {
                self.shape[last] *= size;
            } else {
                last = (last + 1) % MAX_RANK;
                (self.shape[last], self.strides[last]) = (size, strides);
            }
        }
    }

    /// The same elements, with a longer axis innermost if that one is very short. Starting a run
    /// costs as much as several elements.
    pub fn with_long_runs(mut self) -> Self {
        if self.shape[0] < 8 && self.shape[1] > 2 * self.shape[0] {
            self.shape.swap(0, 1);
            self.strides.swap(0, 1);
        }
        self
    }

    /// Whether the walk is one run through consecutive elements of every operand.
    pub fn is_dense(&self) -> bool {
        self.shape[1] == 1 && self.strides[0] == [1; N]
    }

    /// One more than the last element of `operand` that the walk reaches.
    pub fn extent(&self, operand: usize) -> usize {
        let mut axes = self.shape.iter().zip(&self.strides).filter(|(size, _)| **size != 1);
        let end = axes.try_fold(1usize, |end, (size, strides)| {
            Some(end.saturating_add(size.checked_sub(1)?.saturating_mul(strides[operand])))
        });
        end.unwrap_or(0)
    }

    /// Calls `run` with each operand's offset at the start of each innermost run.
    #[inline(always)]
    pub fn for_each_run(&self, run: impl FnMut([usize; N]) -> Done) -> Done {
        self.visit(1, run)
    }

    /// The same for each block of the axes inside `axis`, in one copy of the code for all callers.
    #[inline(never)]
    pub fn for_each_from(&self, axis: usize, run: &mut dyn FnMut([usize; N]) -> Done) -> Done {
        self.visit(axis, run)
    }

    #[inline(always)]
    fn visit(&self, axis: usize, mut run: impl FnMut([usize; N]) -> Done) -> Done {
        if self.shape.contains(&0) {
            return Some(());
        }
        let (mut index, mut offsets) = ([0; MAX_RANK], [0; N]);
        'runs: loop {
            run(offsets)?;
            for ((index, size), strides) in index.iter_mut().zip(&self.shape).zip(&self.strides).skip(axis) {
                if *index + 1 < *size {
                    *index += 1;
                    offsets = core::array::from_fn(|operand| offsets[operand] + strides[operand]);
                    continue 'runs;
                }
                offsets = core::array::from_fn(|operand| offsets[operand] - strides[operand] * *index);
                *index = 0;
            }
            return Some(());
        }
    }
}
