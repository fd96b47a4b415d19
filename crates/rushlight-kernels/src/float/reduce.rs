//! Operators that reduce along axes.

use super::elementwise::exp_of_negative;
use crate::operation::{cast_mut, product, span};
use crate::{Done, Footprint, Io, Loops, Operation, Span, Strided};

/// Folds in four lanes, which lets the compiler vectorise it.
#[inline(always)]
fn fold(values: &[f32], start: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let (quads, rest) = values.as_chunks::<4>();
    let lanes =
        quads.iter().fold([start; 4], |lanes, quad| core::array::from_fn(|at| combine(lanes[at], quad[at])));
    lanes.iter().chain(rest).fold(start, |total, &value| combine(total, value))
}

/// Over each row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatSoftmax {
    pub rows: usize,
    pub width: usize,
}

impl Operation for FloatSoftmax {
    fn rows(&self) -> usize {
        self.rows
    }

    fn footprint(&self, rows: Span) -> Footprint {
        let rows = span(&rows, product([self.width, 4]));
        Footprint::new([rows.clone()], rows)
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let rows = io.read::<f32>(0)?.chunks_exact(self.width);
        for (row, out) in rows.zip(cast_mut::<f32>(io.write)?.chunks_exact_mut(self.width)) {
            let max = fold(row, f32::NEG_INFINITY, f32::max);
            out.iter_mut().zip(row).for_each(|(out, value)| *out = exp_of_negative(value - max));
            let inverse = 1.0 / fold(out, 0.0, |sum, value| sum + value);
            out.iter_mut().for_each(|out| *out *= inverse);
        }
        Some(())
    }
}

/// Operand 0 of `walk` is the input, which is dense; operand 1 is the output, broadcast over the
/// reduced axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mean {
    pub walk: Strided<2>,
}

impl Operation for Mean {
    fn footprint(&self, _: Span) -> Footprint {
        Footprint::new([span(&(0..self.walk.extent(0)), 4)], span(&(0..self.walk.extent(1)), 4))
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let (input, out) = (io.read::<f32>(0)?, cast_mut::<f32>(io.write)?);
        let (count, [_, step]) = (self.walk.shape[0], self.walk.strides[0]);
        out.fill(0.0);
        self.walk.for_each_run(|[from, to]| {
            let (values, sums) = (input.get(from..from + count)?, out.get_mut(to..)?);
            match step {
                0 => *sums.first_mut()? += fold(values, 0.0, |sum, value| sum + value),
                _ => sums.iter_mut().step_by(step).zip(values).for_each(|(sum, value)| *sum += value),
            }
            Some(())
        })?;
        let terms = input.len().checked_div(out.len())? as f32;
        out.iter_mut().for_each(|sum| *sum /= terms);
        Some(())
    }
}
