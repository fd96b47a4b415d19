//! Between floats and int8 or int16, with one scale for the tensor.

use crate::operation::{cast_mut, product, span};
use crate::{Done, Footprint, Io, Isa, Loops, Operation, Span};

/// Adding this to a small float leaves its nearest integer, ties to even, in the low bits.
const ROUNDER: f32 = 12_582_912.0;

/// NaN becomes the zero point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantize {
    pub elements: usize,
    pub scale: f32,
    pub zero_point: i16,
    pub min: i16,
    pub max: i16,
    /// The output is int16.
    pub wide: bool,
}

impl Quantize {
    pub(crate) fn reference<T>(&self, input: &[f32], out: &mut [T], narrow: impl Fn(i32) -> T) {
        let (inverse, zero_point) = (1.0 / self.scale, i32::from(self.zero_point));
        let (min, max) = (i32::from(self.min), i32::from(self.max));
        for (out, value) in out.iter_mut().zip(input) {
            // Too large a value is rounded coarsely, but stays far outside the range.
            let rounded = (value * inverse + ROUNDER - ROUNDER) as i32;
            *out = narrow(rounded.saturating_add(zero_point).max(min).min(max));
        }
    }
}

impl Operation for Quantize {
    fn rows(&self) -> usize {
        self.elements
    }

    fn footprint(&self, rows: Span) -> Footprint {
        Footprint::new([span(&rows, 4)], span(&rows, 1 + usize::from(self.wide)))
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        if self.wide {
            self.reference(io.read(0)?, cast_mut(io.write)?, |value| value as i16);
        } else {
            L::quantize(self, io.read(0)?, cast_mut(io.write)?);
        }
        Some(())
    }
}

/// Quantises an image's planes to int8 pixels, which are its rows. This saves the whole image in between.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct QuantizePlanes {
    /// Of one plane.
    pub quantize: Quantize,
    pub planes: usize,
}

impl QuantizePlanes {
    const CHUNK: usize = 384;
}

impl Operation for QuantizePlanes {
    fn rows(&self) -> usize {
        self.quantize.elements
    }

    fn footprint(&self, rows: Span) -> Footprint {
        let last_plane = product([self.planes.saturating_sub(1), self.rows()]);
        Footprint::new(
            [span(&(rows.start..rows.end.saturating_add(last_plane)), 4)],
            span(&rows, self.planes),
        )
    }

    fn scratch_bytes(&self, _: Isa) -> usize {
        Self::CHUNK
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        let (input, out) = (io.read::<f32>(0)?, cast_mut::<i8>(io.write)?);
        let scratch = cast_mut::<i8>(io.scratch)?;
        for plane in 0..self.planes {
            let chunks = input.get(plane * self.rows()..)?.get(..rows.len())?.chunks(Self::CHUNK);
            for (index, values) in chunks.enumerate() {
                L::quantize(&self.quantize, values, scratch.get_mut(..values.len())?);
                let out = out.get_mut(index * Self::CHUNK * self.planes + plane..)?;
                L::copy_bytes((scratch, 1), (out, self.planes), values.len())?;
            }
        }
        Some(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dequantize {
    pub elements: usize,
    pub scale: f32,
    pub zero_point: i16,
    /// The input is int16.
    pub wide: bool,
}

impl Dequantize {
    pub(crate) fn reference<T: Copy + Into<i32>>(&self, input: &[T], out: &mut [f32]) {
        for (out, &value) in out.iter_mut().zip(input) {
            *out = (value.into() - i32::from(self.zero_point)) as f32 * self.scale;
        }
    }
}

impl Operation for Dequantize {
    fn rows(&self) -> usize {
        self.elements
    }

    fn footprint(&self, rows: Span) -> Footprint {
        Footprint::new([span(&rows, 1 + usize::from(self.wide))], span(&rows, 4))
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        if self.wide {
            self.reference::<i16>(io.read(0)?, cast_mut(io.write)?);
        } else {
            L::dequantize(self, io.read(0)?, cast_mut(io.write)?);
        }
        Some(())
    }
}
