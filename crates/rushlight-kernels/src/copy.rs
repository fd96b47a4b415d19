//! Data movement: transposes, padding, concatenation and broadcasts are all strided copies.

use crate::operation::{cast_mut, product, span, turns};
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

impl Operation for StridedCopy {
    fn footprint(&self, _: Span) -> Footprint {
        let bytes = |elements| 0..product([elements, self.element_bytes]);
        Footprint::new([bytes(self.walk.extent(1))], bytes(self.output_len))
    }

    fn updates(&self) -> bool {
        self.updates
    }

    fn work(&self) -> u64 {
        turns(&self.walk.shape)
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let (bytes, count) = (self.element_bytes, self.walk.shape[0]);
        let (from, [to_step, from_step]) = (io.read::<i8>(0)?, self.walk.strides[0].map(|step| step * bytes));
        let to = cast_mut::<i8>(io.write)?.get_mut(self.offset * bytes..)?;
        self.walk.for_each_run(|[to_at, from_at]| {
            let (from, to) = (from.get(from_at * bytes..)?, to.get_mut(to_at * bytes..)?);
            match bytes {
                _ if to_step == bytes && from_step == bytes => L::copy(from.get(..count * bytes)?, to),
                1 => L::copy_bytes((from, from_step), (to, to_step), count),
                4 => L::copy_words((from, from_step), (to, to_step), count),
                _ => L::copy_pieces((from, from_step), (to, to_step), count, bytes),
            }
        })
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
