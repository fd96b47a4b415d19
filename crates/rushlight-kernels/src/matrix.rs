//! The product of float32 matrices whose rows are dense, which needs no gathering and no scratch.

use crate::operation::{cast_mut, span};
use crate::{Done, Footprint, Io, Loops, Operation, Span};

/// Reads the left matrices, the right ones and a bias. Rows count through the batches.
#[derive(Clone, Copy, Debug)]
pub struct MatMul {
    pub batches: usize,
    pub height: usize,
    pub depth: usize,
    /// At least [`Self::LEAST_WIDTH`].
    pub width: usize,
    /// Zero if all rows have the same bias, and otherwise the width.
    pub bias_step: Option<usize>,
}

/// Some whole rows of one product. The sums are added up in order, and the bias comes last.
pub struct Product<'a> {
    pub left: &'a [f32],
    pub right: &'a [f32],
    /// Empty for none.
    pub bias: &'a [f32],
    pub out: &'a mut [f32],
}

impl MatMul {
    pub const LEAST_WIDTH: usize = 4;

    pub(crate) fn reference(&self, Product { left, right, bias, out }: Product) -> Done {
        // Enough sums to fill an FPU's registers.
        const TILE: usize = 16;
        let rows = left.chunks_exact(self.depth.max(1)).zip(out.chunks_exact_mut(self.width.max(1)));
        for (row, (factors, out)) in rows.enumerate() {
            let (tiles, rest) = out.as_chunks_mut::<TILE>();
            for (index, tile) in tiles.iter_mut().enumerate() {
                *tile = self.sums(factors, right.get(index * TILE..)?)?;
            }
            for (column, out) in (tiles.len() * TILE..).zip(rest) {
                [*out] = self.sums(factors, right.get(column..)?)?;
            }
            out.iter_mut()
                .zip(bias.get(row * self.bias_step.unwrap_or(0)..)?)
                .for_each(|(out, bias)| *out += bias);
        }
        Some(())
    }

    #[inline(always)]
    fn sums<const COLUMNS: usize>(&self, factors: &[f32], right: &[f32]) -> Option<[f32; COLUMNS]> {
        let mut sums = [0.0; COLUMNS];
        for (index, factor) in factors.iter().enumerate() {
            let values: &[f32; COLUMNS] = right.get(index * self.width..)?.first_chunk()?;
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
        }
        Some(sums)
    }
}

impl Operation for MatMul {
    fn rows(&self) -> usize {
        self.batches * self.height
    }

    fn footprint(&self, rows: Span) -> Footprint {
        let height = self.height.max(1);
        let batches = rows.start / height..rows.end.div_ceil(height);
        let bias = self
            .bias_step
            .map_or(0..0, |step| 4 * rows.start * step..4 * ((rows.end - 1) * step + self.width));
        Footprint::new(
            [span(&rows, 4 * self.depth), span(&batches, 4 * self.depth * self.width), bias],
            span(&rows, 4 * self.width),
        )
    }

    fn macs(&self) -> u64 {
        self.rows() as u64 * self.depth as u64 * self.width as u64
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        let (mut left, mut right, bias) = (io.read::<f32>(0)?, io.read::<f32>(1)?, io.read::<f32>(2)?);
        let (mut out, mut row) = (cast_mut::<f32>(io.write)?, rows.start);
        while row < rows.end {
            let count = (self.height - row.checked_rem(self.height)?).min(rows.end - row);
            let product = Product {
                left: left.split_off(..count * self.depth)?,
                right: right.split_off(..self.depth * self.width)?,
                bias: bias.get((row - rows.start) * self.bias_step.unwrap_or(0)..)?,
                out: out.split_off_mut(..count * self.width)?,
            };
            L::multiply_matrices(self, count, product)?;
            row += count;
        }
        Some(())
    }
}
