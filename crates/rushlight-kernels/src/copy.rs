//! Data movement: transposes, padding, concatenation and broadcasts are all strided copies.

use bytemuck::Pod;

use crate::operation::{cast_mut, product, span};
use crate::{Done, Footprint, Io, Loops, Operation, Span, Strided};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DenseCopy {
    pub bytes: usize,
}

impl Operation for DenseCopy {
    fn rows(&self) -> usize {
        self.bytes
    }

    fn footprint(&self, rows: Span) -> Footprint {
        Footprint::new([rows.clone()], rows)
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        L::copy(io.read(0)?, cast_mut(io.write)?)
    }
}

/// Operand 0 of `walk` is the output, from element `offset` of `output_len`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StridedCopy {
    pub walk: Strided<2>,
    pub element_bytes: usize,
    pub offset: usize,
    pub output_len: usize,
    /// An earlier step wrote other parts of the output.
    pub updates: bool,
}

impl StridedCopy {
    /// Hands `run` each innermost run's first elements, and those that follow them.
    #[inline(always)]
    fn copy<T: Pod>(&self, io: Io, run: impl Fn(&[T], &mut [T]) -> Done) -> Done {
        let from = io.read::<T>(0)?;
        let to = cast_mut::<T>(io.write)?.get_mut(self.offset..)?;
        self.walk.for_each_run(|[to_at, from_at]| run(from.get(from_at..)?, to.get_mut(to_at..)?))
    }

    fn copy_elements<T: Pod>(&self, io: Io) -> Done {
        let (count, [to_step, from_step]) = (self.walk.shape[0], self.walk.strides[0]);
        self.copy::<T>(io, |from, to| {
            (0..count).try_for_each(|index| {
                to.get_mut(index * to_step).zip(from.get(index * from_step)).map(|(to, from)| *to = *from)
            })
        })
    }
}

impl Operation for StridedCopy {
    fn footprint(&self, _: Span) -> Footprint {
        let bytes = |elements| 0..product([elements, self.element_bytes]);
        Footprint::new([bytes(self.walk.extent(1))], bytes(self.output_len))
    }

    fn updates(&self) -> bool {
        self.updates
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let (count, [to_step, from_step]) = (self.walk.shape[0], self.walk.strides[0]);
        match self.element_bytes {
            1 if to_step == 1 && from_step == 1 => self.copy(io, |from, to| L::copy(from.get(..count)?, to)),
            1 => self.copy(io, |from, to| L::copy_pieces((from, from_step), (to, to_step), count, 1)),
            2 => self.copy_elements::<u16>(io),
            4 => self.copy_elements::<u32>(io),
            8 => self.copy_elements::<[u32; 2]>(io),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fill {
    pub bytes: usize,
    pub value: u8,
}

impl Operation for Fill {
    fn footprint(&self, rows: Span) -> Footprint {
        Footprint::new([], span(&rows, self.bytes))
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        L::fill(self.value as i8, cast_mut(io.write)?);
        Some(())
    }
}
