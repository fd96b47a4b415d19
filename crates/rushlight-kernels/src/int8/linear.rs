//! Products of a vector with weights, and of two computed matrices.

use super::{dot, sum};
use crate::operation::{cast_mut, product, span};
use crate::{Clamp, Done, Footprint, Io, Isa, Loops, Operation, Rescale, Scale, Span, tiling};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WeightLayout {
    /// `[output][input]`.
    Exported,
    /// The matrix cut into slabs of [`Linear::SLAB`] inputs, each `[output][input]`, so that one
    /// pointer streams through a slab.
    Packed,
}

/// One row of a linear layer. Reads the row, the weights, and biases that include the row's zero point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Linear {
    pub inputs: usize,
    pub outputs: usize,
    pub layout: WeightLayout,
    pub scale: Scale,
    pub zero_point: i8,
    pub clamp: Clamp,
}

impl Linear {
    pub const SLAB: usize = 64;

    /// Where the weights for inputs from `first`, a multiple of `SLAB`, start, and the step between outputs.
    #[inline(always)]
    pub fn slab(&self, first: usize) -> (usize, usize) {
        match self.layout {
            WeightLayout::Exported => (first, self.inputs),
            WeightLayout::Packed => (first * self.outputs, Self::SLAB.min(self.inputs - first)),
        }
    }

    /// Whether this kernel takes such a layer. Others are pointwise convolutions of one pixel.
    pub fn suits(outputs: usize, scale: Scale) -> bool {
        outputs >= 8 && (-23..0).contains(&scale.shift)
    }

    pub(crate) fn reference(&self, input: &[i8], weights: &[i8], bias: &[i32], out: &mut [i8]) -> Done {
        for output in 0..self.outputs {
            let mut total = *bias.get(output)?;
            for (index, values) in input.chunks(Self::SLAB).enumerate() {
                let (start, step) = self.slab(index * Self::SLAB);
                total = total.wrapping_add(dot(values, weights.get(start + output * step..)?));
            }
            *out.get_mut(output)? = Rescale::new(self.zero_point, self.clamp).apply(self.scale, total);
        }
        Some(())
    }
}

impl Operation for Linear {
    fn footprint(&self, _: Span) -> Footprint {
        let (weights, bias) = (product([self.inputs, self.outputs]), product([self.outputs, 4]));
        Footprint::new([0..self.inputs, 0..weights, 0..bias], 0..self.outputs)
    }

    fn scratch_bytes(&self, isa: Isa) -> usize {
        tiling::linear_scratch_bytes(self, isa)
    }

    fn macs(&self) -> u64 {
        self.inputs as u64 * self.outputs as u64
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let input = io.read(0)?.get(..self.inputs)?;
        L::linear(self, input, io.read(1)?, io.read(2)?, cast_mut(io.write)?, io.scratch)
    }
}

/// Reads `[batch][row][depth]` and `[batch][column][depth]`. Offsets are added to the values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchMatMul {
    pub batches: usize,
    pub height: usize,
    pub columns: usize,
    pub depth: usize,
    pub offsets: [i32; 2],
    pub scale: Scale,
    pub zero_point: i8,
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

    fn macs(&self) -> u64 {
        product([self.batches, self.height, self.columns]) as u64 * self.depth as u64
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let (left, right) = (io.read::<i8>(0)?, io.read::<i8>(1)?);
        let ([left_offset, right_offset], rescale) =
            (self.offsets, Rescale::new(self.zero_point, Clamp::NONE));
        let out = cast_mut::<i8>(io.write)?.chunks_exact_mut(self.columns);
        for (index, (out, row)) in out.zip(left.chunks_exact(self.depth)).enumerate() {
            let shifted_sum = sum(row).wrapping_add(left_offset.wrapping_mul(self.depth as i32));
            let columns =
                right.get(index / self.height * self.columns * self.depth..)?.chunks_exact(self.depth);
            for (out, column) in out.iter_mut().zip(columns) {
                let offsets = shifted_sum
                    .wrapping_mul(right_offset)
                    .wrapping_add(sum(column).wrapping_mul(left_offset));
                *out = rescale.apply(self.scale, dot(row, column).wrapping_add(offsets));
            }
        }
        Some(())
    }
}
