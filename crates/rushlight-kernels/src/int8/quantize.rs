//! Between floats and int8 or int16, with one scale for the tensor.

use crate::operation::{cast_mut, span};
use crate::{Done, Footprint, Io, Loops, Operation, Span};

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
