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
    fn copy<T: Pod>(&self, io: Io) -> Done {
        let from = io.read::<T>(0)?;
        let to = cast_mut::<T>(io.write)?.get_mut(self.offset..)?;
        let (count, [to_step, from_step]) = (self.walk.shape[0], self.walk.strides[0]);
        self.walk.for_each_run(|[to_at, from_at]| {
            let to = to.get_mut(to_at..=to_at + (count - 1) * to_step)?;
            let from = from.get(from_at..=from_at + (count - 1) * from_step)?;
            if to_step == 1 && from_step == 1 {
                to.iter_mut().zip(from).for_each(|(to, from)| *to = *from);
            } else {
                for index in 0..count {
                    *to.get_mut(index * to_step)? = *from.get(index * from_step)?;
                }
            }
            Some(())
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
        match self.element_bytes {
            1 => self.copy::<u8>(io),
            2 => self.copy::<u16>(io),
            4 => self.copy::<u32>(io),
            8 => self.copy::<[u32; 2]>(io),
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
