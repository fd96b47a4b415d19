//! From one integer dtype to another, with one scale that rounds once.

use crate::number::Number;
use crate::operation::{cast_mut, span};
use crate::{Done, Footprint, Io, Loops, Operation, Scale, Span};

/// Saturates to its output's range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Requantize {
    pub elements: usize,
    /// These two are of the input, then of the output. An element has one, two or four bytes.
    pub element_bytes: [usize; 2],
    pub zero_points: [i8; 2],
    pub scale: Scale,
}

impl Requantize {
    /// Whether every input stays within 32 bits as it is scaled.
    pub fn is_exact(&self) -> bool {
        let bits = 8 * self.element_bytes[0] + usize::from(self.zero_points[0] != 0);
        bits + (self.scale.shift + 1).max(0) as usize <= 32
    }

    pub(crate) fn most<O>() -> i32 {
        i32::MAX >> (32 - 8 * size_of::<O>())
    }

    pub(crate) fn reference<A: Narrow, O: Narrow>(&self, input: &[A], out: &mut [O]) {
        let ([before, after], most) = (self.zero_points.map(i32::from), Self::most::<O>());
        for (out, &value) in out.iter_mut().zip(input) {
            let scaled = self.scale.apply_once(value.cast::<i32>().wrapping_sub(before));
            *out = scaled.saturating_add(after).max(!most).min(most).cast();
        }
    }

    fn from<L: Loops, A: Narrow>(&self, io: Io) -> Done {
        let input = io.read::<A>(0)?;
        match self.element_bytes[1] {
            1 => L::requantize(self, input, cast_mut::<i8>(io.write)?),
            2 => L::requantize(self, input, cast_mut::<i16>(io.write)?),
            _ => L::requantize(self, input, cast_mut::<i32>(io.write)?),
        }
        Some(())
    }
}

/// A signed integer that fits in a 32-bit lane.
pub trait Narrow: Number + bytemuck::Pod {}
impl Narrow for i8 {}
impl Narrow for i16 {}
impl Narrow for i32 {}

impl Operation for Requantize {
    fn rows(&self) -> usize {
        self.elements
    }

    fn footprint(&self, rows: Span) -> Footprint {
        Footprint::new([span(&rows, self.element_bytes[0])], span(&rows, self.element_bytes[1]))
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        match self.element_bytes[0] {
            1 => self.from::<L, i8>(io),
            2 => self.from::<L, i16>(io),
            _ => self.from::<L, i32>(io),
        }
    }
}
