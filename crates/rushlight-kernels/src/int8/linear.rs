//! Products of a vector with weights.

use super::dot;
use crate::operation::{cast, cast_mut, product};
use crate::{Clamp, Done, Footprint, Io, Isa, Loops, Operation, Rescale, Scale, Span, tiling};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WeightLayout {
    /// `[output][input]`.
    Exported,
    /// The matrix cut into slabs of [`Matrix::SLAB`] inputs, each `[output][input]`, so that one
    /// pointer streams through a slab.
    Packed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Matrix {
    pub inputs: usize,
    /// At least [`Self::LEAST_OUTPUTS`]. Narrower layers are pointwise convolutions of one pixel.
    pub outputs: usize,
    pub layout: WeightLayout,
}

impl Matrix {
    pub const SLAB: usize = 64;
    pub const LEAST_OUTPUTS: usize = 8;

    pub fn new(inputs: usize, outputs: usize) -> Self {
        Self { inputs, outputs, layout: WeightLayout::Exported }
    }

    /// Where the weights for inputs from `first`, a multiple of `SLAB`, start, and the step between outputs.
    #[inline(always)]
    pub fn slab(&self, first: usize) -> (usize, usize) {
        match self.layout {
            WeightLayout::Exported => (first, self.inputs),
            WeightLayout::Packed => (first * self.outputs, Self::SLAB.min(self.inputs - first)),
        }
    }

    fn footprint(&self, channel_bytes: usize) -> Footprint {
        let [weights, channels] = [self.inputs, channel_bytes].map(|each| product([each, self.outputs]));
        Footprint::new([0..self.inputs, 0..weights, 0..channels], 0..self.outputs)
    }

    fn sum(&self, output: usize, input: &[i8], weights: &[i8], bias: &[i32]) -> Option<i32> {
        input.chunks(Self::SLAB).enumerate().try_fold(*bias.get(output)?, |total, (index, values)| {
            let (start, step) = self.slab(index * Self::SLAB);
            Some(total.wrapping_add(dot(values, weights.get(start + output * step..)?)))
        })
    }
}

/// One row of a linear layer. Reads the row, the weights, and biases that include the row's zero point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Linear {
    pub matrix: Matrix,
    pub scale: Scale,
    pub zero_point: i8,
    pub clamp: Clamp,
}

impl Linear {
    pub fn suits(outputs: usize, scale: Scale) -> bool {
        outputs >= Matrix::LEAST_OUTPUTS && (-23..0).contains(&scale.shift)
    }

    pub(crate) fn reference(&self, input: &[i8], weights: &[i8], bias: &[i32], out: &mut [i8]) -> Done {
        let rescale = Rescale::new(self.zero_point, self.clamp);
        for output in 0..self.matrix.outputs {
            *out.get_mut(output)? = rescale.apply(self.scale, self.matrix.sum(output, input, weights, bias)?);
        }
        Some(())
    }
}

impl Operation for Linear {
    fn footprint(&self, _: Span) -> Footprint {
        self.matrix.footprint(4)
    }

    fn scratch_bytes(&self, isa: Isa) -> usize {
        tiling::linear_scratch_bytes(&self.matrix, isa)
    }

    fn macs(&self) -> u64 {
        self.matrix.inputs as u64 * self.matrix.outputs as u64
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let input = io.read(0)?.get(..self.matrix.inputs)?;
        L::linear(self, input, io.read(1)?, io.read(2)?, cast_mut(io.write)?, io.scratch)
    }
}

/// The biases and scales of a [`ChannelLinear`]'s outputs, which lie in this order. Every shift is negative.
#[derive(Clone, Copy)]
pub struct Channels<'a> {
    pub biases: &'a [i32],
    pub multipliers: &'a [i32],
    pub shifts: &'a [i8],
}

impl<'a> Channels<'a> {
    /// For each output.
    pub const BYTES: usize = 9;

    pub(super) fn new(bytes: &'a [u8]) -> Option<Self> {
        let (words, shifts) = bytes.split_at_checked(bytes.len() / Self::BYTES * 8)?;
        let (biases, multipliers) = cast::<i32>(words)?.split_at_checked(shifts.len())?;
        Some(Self { biases, multipliers, shifts: cast(shifts)? })
    }

    /// Writes one output's numbers into the bytes of them all.
    pub fn set(bytes: &mut [u8], output: usize, bias: i32, scale: Scale) -> Done {
        let outputs = bytes.len() / Self::BYTES;
        let words = bytes.as_chunks_mut().0;
        *words.get_mut(output)? = bias.to_le_bytes();
        *words.get_mut(outputs + output)? = scale.multiplier.to_le_bytes();
        *bytes.get_mut(8 * outputs + output)? = scale.shift as u8;
        Some(())
    }
}

/// As [`Linear`], with a scale for each output that rounds once. Its third operand is its [`Channels`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelLinear {
    pub matrix: Matrix,
    pub zero_point: i8,
    pub clamp: Clamp,
}

impl ChannelLinear {
    #[inline(always)]
    pub(crate) fn finish(&self, channels: &Channels, output: usize, sum: i32) -> Option<i8> {
        let scale =
            Scale { multiplier: *channels.multipliers.get(output)?, shift: *channels.shifts.get(output)? };
        Some(Rescale::once(self.zero_point, self.clamp).apply(scale, sum))
    }

    pub(crate) fn reference(&self, input: &[i8], weights: &[i8], channels: Channels, out: &mut [i8]) -> Done {
        for output in 0..self.matrix.outputs {
            let sum = self.matrix.sum(output, input, weights, channels.biases)?;
            *out.get_mut(output)? = self.finish(&channels, output, sum)?;
        }
        Some(())
    }
}

impl Operation for ChannelLinear {
    fn footprint(&self, _: Span) -> Footprint {
        self.matrix.footprint(Channels::BYTES)
    }

    fn scratch_bytes(&self, isa: Isa) -> usize {
        tiling::linear_scratch_bytes(&self.matrix, isa)
    }

    fn macs(&self) -> u64 {
        self.matrix.inputs as u64 * self.matrix.outputs as u64
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let (input, channels) = (io.read(0)?.get(..self.matrix.inputs)?, Channels::new(io.reads[2])?);
        L::channel_linear(self, input, io.read(1)?, channels, cast_mut(io.write)?, io.scratch)
    }
}
