//! Walks `N` strided operands over one shape.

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
        let mut pending = [None; MAX_RANK];
        pending
            .iter_mut()
            .zip(axes.into_iter().filter(|(size, _)| *size != 1))
            .for_each(|(slot, axis)| *slot = Some(axis));
        Self::sorted(pending)
    }

    #[inline(never)]
    fn sorted(mut pending: [Option<(usize, [usize; N])>; MAX_RANK]) -> Self {
        let mut walk = Self { shape: [1; MAX_RANK], strides: [[1; N]; MAX_RANK] };
        let mut rank = 0;
        let inner_first =
            |axis: &&mut Option<(usize, [usize; N])>| axis.map_or(usize::MAX, |(_, steps)| steps[0]);
        while let Some((size, strides)) = pending.iter_mut().min_by_key(inner_first).and_then(Option::take) {
            let follows =
                |inner: usize| walk.strides[inner].map(|stride| stride * walk.shape[inner]) == strides;
            if rank > 0 && follows(rank - 1) {
                walk.shape[rank - 1] *= size;
            } else {
                (walk.shape[rank], walk.strides[rank]) = (size, strides);
                rank += 1;
            }
        }
        walk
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
        if self.shape.contains(&0) {
            return 0;
        }
        let axes = self.shape.iter().zip(&self.strides);
        axes.fold(1, |end, (size, strides)| end.saturating_add((size - 1).saturating_mul(strides[operand])))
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
