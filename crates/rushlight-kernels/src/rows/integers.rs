//! Reductions of bytes, and int16 tables. A reduction takes many lines at once, whose length is the first size.

use super::{Rows, ends};
use crate::int8::sum;
use crate::number::Number;
use crate::{Done, Io};

#[inline(always)]
fn each_line<O: Number<Stored = O>>(this: &Rows, io: Io, reduce: impl Fn(&[i8]) -> O) -> Done {
    let (input, out) = ends::<i8, O>(io)?;
    out.iter_mut().zip(input.chunks_exact(this.sizes[0].max(1))).for_each(|(out, line)| *out = reduce(line));
    Some(())
}

/// As int32, added to the parameter.
pub fn sums(this: &Rows, io: Io) -> Done {
    let [start, ..] = this.parameters::<i32>();
    each_line(this, io, |line| sum(line).wrapping_add(start))
}

pub fn largest(this: &Rows, io: Io) -> Done {
    each_line(this, io, |line| line.iter().fold(i8::MIN, |best, &value| best.max(value)))
}

pub fn smallest(this: &Rows, io: Io) -> Done {
    each_line(this, io, |line| line.iter().fold(i8::MAX, |best, &value| best.min(value)))
}

/// Reads int16 values and a table of 513, and gives what lies between two entries with seven more bits.
pub fn interpolate(_: &Rows, io: Io) -> Done {
    let table: &[i16; 513] = io.read(1)?.first_chunk()?;
    let (input, out) = ends::<i16, i32>(io)?;
    for (out, &value) in out.iter_mut().zip(input) {
        let index = usize::from(value as u16 ^ 0x8000) >> 7;
        let [base, next] = [table[index], table[index + 1]].map(i32::from);
        *out = (base << 7) + (next - base) * i32::from(value & 0x7f);
    }
    Some(())
}
