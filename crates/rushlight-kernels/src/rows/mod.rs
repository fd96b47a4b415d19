//! The engine of operators that need a whole row of a tensor at once.

pub mod integers;
pub mod order;
pub mod resize;
pub mod selection;
pub mod signal;
pub mod statistics;

use crate::number::Number;
use crate::operation::{cast, cast_mut, span, turns};
use crate::{Done, Footprint, Io, Isa, Loops, MAX_READS, Operation, Parameters, Routine, Span};

pub type RowFunction = Routine<fn(&Rows, Io) -> Done>;

/// Calls a function on each row of its operands, which are dense.
#[derive(Clone, Copy, Debug)]
pub struct Rows {
    pub rows: usize,
    /// For each operand, the bytes in a row, and from one row to the next: zero if all share one.
    pub reads: [[usize; 2]; MAX_READS],
    pub write_bytes: usize,
    pub scratch_bytes: usize,
    /// These and the parameters mean what the function says.
    pub sizes: [usize; 4],
    pub parameters: Parameters,
    pub function: RowFunction,
}

impl Rows {
    #[inline(always)]
    fn parameters<T: Number>(&self) -> [T; 3] {
        self.parameters.map(T::from_parameter)
    }
}

type Row<'a, T> = &'a [<T as Number>::Stored];
type RowMut<'a, T> = &'a mut [<T as Number>::Stored];

/// The first operand and the output.
#[inline(always)]
fn ends<'a, A: Number, O: Number>(io: Io<'a>) -> Option<(Row<'a, A>, RowMut<'a, O>)> {
    Some((cast(io.reads[0])?, cast_mut(io.write)?))
}

impl Operation for Rows {
    fn rows(&self) -> usize {
        self.rows
    }

    fn footprint(&self, rows: Span) -> Footprint {
        let reads = self.reads.map(|[bytes, step]| rows.start * step..(rows.end - 1) * step + bytes);
        Footprint { reads, write: span(&rows, self.write_bytes) }
    }

    fn scratch_bytes(&self, _: Isa) -> usize {
        self.scratch_bytes
    }

    fn work(&self) -> u64 {
        turns(&[self.rows, self.reads.iter().fold(self.write_bytes, |most, &[bytes, _]| most.max(bytes))])
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        for (row, write) in io.write.chunks_exact_mut(self.write_bytes.max(1)).enumerate() {
            let mut reads = io.reads;
            for (read, [bytes, step]) in reads.iter_mut().zip(self.reads) {
                *read = read.get(row * step..)?.get(..bytes)?;
            }
            (self.function.call)(self, Io { reads, write, scratch: io.scratch })?;
        }
        Some(())
    }
}
