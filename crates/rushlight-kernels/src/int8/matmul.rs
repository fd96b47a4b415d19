//! The product of two computed matrices, a row at a time on the kernels of linear layers.

use super::{ChannelLinear, Channels, Linear, Matrix, dot, sum};
use crate::operation::{cast_mut, product, span};
use crate::{Done, Footprint, Io, Isa, Loops, Operation, Rescale, Scale, Span, tiling};

/// Reads `[batch][row][depth]` and `[batch][column][depth]`. Offsets are added to the values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchMatMul {
    pub batches: usize,
    pub height: usize,
    pub columns: usize,
    pub depth: usize,
    pub offsets: [i32; 2],
    pub scale: Scale,
    pub rescale: Rescale,
}

impl BatchMatMul {
    pub fn is_tuned(&self) -> bool {
        Linear::suits(self.columns, self.scale)
    }

    fn channel_bytes(&self) -> usize {
        product([self.columns, Channels::BYTES])
    }

    fn row<L: Loops>(
        &self,
        row: &[i8],
        right: &[i8],
        channels: Channels,
        out: &mut [i8],
        scratch: &mut [u8],
    ) -> Done {
        let (matrix, Rescale { zero_point, clamp, rounding }) =
            (Matrix::new(self.depth, self.columns), self.rescale);
        if !self.is_tuned() {
            for ((out, column), bias) in
                out.iter_mut().zip(right.chunks_exact(self.depth.max(1))).zip(channels.biases)
            {
                *out = self.rescale.apply(self.scale, dot(row, column).wrapping_add(*bias));
            }
            Some(())
        } else if rounding.is_once() {
            L::channel_linear(
                &ChannelLinear { matrix, zero_point, clamp },
                row,
                right,
                channels,
                out,
                scratch,
            )
        } else {
            let linear = Linear { matrix, scale: self.scale, zero_point, clamp };
            L::linear(&linear, row, right, channels.biases, out, scratch)
        }
    }
}

impl Operation for BatchMatMul {
    fn rows(&self) -> usize {
        self.batches
    }

    fn footprint(&self, batches: Span) -> Footprint {
        let matrices = |shape| span(&batches, product(shape));
        let reads = [matrices([self.height, self.depth]), matrices([self.columns, self.depth])];
        Footprint::new(reads, matrices([self.height, self.columns]))
    }

    fn scratch_bytes(&self, isa: Isa) -> usize {
        let linear = tiling::linear_scratch_bytes(&Matrix::new(self.depth, self.columns), isa);
        linear.saturating_add(self.channel_bytes())
    }

    fn macs(&self) -> u64 {
        product([self.batches, self.height, self.columns]) as u64 * self.depth as u64
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let (mut left, mut right) = (io.read::<i8>(0)?, io.read::<i8>(1)?);
        let ([left_offset, right_offset], mut out) = (self.offsets, cast_mut::<i8>(io.write)?);
        let linear_bytes = self.scratch_bytes(L::ISA) - self.channel_bytes();
        let (scratch, channels) = io.scratch.split_at_mut_checked(linear_bytes)?;
        let channels = channels.get_mut(..self.channel_bytes())?;
        while let Some(right) = right.split_off(..(self.columns * self.depth).max(1)) {
            for (index, column) in right.chunks_exact(self.depth.max(1)).enumerate() {
                Channels::set(channels, index, sum(column).wrapping_mul(left_offset), self.scale)?;
            }
            // The biases hold the last row's share of the offsets, and move on by the difference.
            let mut held = 0i32;
            for _ in 0..self.height {
                let row = left.split_off(..self.depth)?;
                let share = sum(row)
                    .wrapping_add(left_offset.wrapping_mul(self.depth as i32))
                    .wrapping_mul(right_offset);
                for bias in cast_mut::<i32>(channels.get_mut(..4 * self.columns)?)? {
                    *bias = bias.wrapping_add(share.wrapping_sub(held));
                }
                held = share;
                self.row::<L>(
                    row,
                    right,
                    Channels::new(channels)?,
                    out.split_off_mut(..self.columns)?,
                    scratch,
                )?;
            }
        }
        Some(())
    }
}
