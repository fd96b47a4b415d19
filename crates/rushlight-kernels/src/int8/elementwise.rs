//! Elementwise operators on quantised tensors.

use bytemuck::Pod;

use crate::operation::{cast_mut, product, span};
use crate::{Clamp, Done, Footprint, Io, Loops, Operation, Rescale, Scale, Span};

/// How two operands line up: the second is as long as the first, or repeats along it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pairing {
    pub elements: usize,
    /// The length of the second operand.
    pub period: usize,
}

impl Pairing {
    fn width(&self) -> usize {
        if self.period == self.elements { 1 } else { self.period }
    }

    fn rows(&self) -> usize {
        self.elements / self.width()
    }

    fn footprint(&self, rows: Span, element_bytes: usize) -> Footprint {
        let first = span(&rows, product([self.width(), element_bytes]));
        let second =
            if self.period == self.elements { first.clone() } else { span(&(0..self.period), element_bytes) };
        Footprint::new([first.clone(), second], first)
    }

    #[inline(always)]
    fn apply<T: Pod>(io: Io, combine: impl Fn(&[T], &[T], &mut [T])) -> Done {
        let (a, b, out) = (io.read::<T>(0)?, io.read::<T>(1)?, cast_mut::<T>(io.write)?);
        let period = b.len().max(1);
        a.chunks_exact(period).zip(out.chunks_exact_mut(period)).for_each(|(a, out)| combine(a, b, out));
        Some(())
    }
}

#[inline(always)]
fn zip<T: Copy>(a: &[T], b: &[T], out: &mut [T], combine: impl Fn(T, T) -> T) {
    for ((out, &a), &b) in out.iter_mut().zip(a).zip(b) {
        *out = combine(a, b);
    }
}

/// Implements the parts of [`Operation`] that follow from a `pairing` field.
macro_rules! paired {
    ($this:ident => $element_bytes:expr) => {
        fn rows(&self) -> usize {
            self.pairing.rows()
        }

        fn footprint(&self, rows: Span) -> Footprint {
            let $this = self;
            self.pairing.footprint(rows, $element_bytes)
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addend {
    pub zero_point: i8,
    pub scale: Scale,
}

/// Takes both addends to a common, finer scale, and their sum to the output's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Add {
    pub pairing: Pairing,
    pub addends: [Addend; 2],
    pub scale: Scale,
    pub zero_point: i8,
    pub clamp: Clamp,
}

impl Add {
    /// The bits of precision that addends gain before they are scaled.
    pub const HEADROOM: u32 = 20;

    /// Tuned loops need the exporter's form: one addend is simply halved, and perhaps negated, and no
    /// scale shifts left. Gives the operands with that one first.
    pub fn halved_first<T>(&self, [a, b]: [T; 2]) -> Option<[(T, Addend); 2]> {
        let [first, second] = self.addends;
        let halves =
            |Addend { scale, .. }: Addend| scale.multiplier.unsigned_abs() == 1 << 30 && scale.shift == 0;
        let shrinks = self.scale.multiplier >= 0
            && self.scale.shift < 0
            && first.scale.shift.max(second.scale.shift) <= 0;
        match shrinks {
            true if halves(first) => Some([(a, first), (b, second)]),
            true if halves(second) => Some([(b, second), (a, first)]),
            _ => None,
        }
    }

    pub(crate) fn reference(&self, a: &[i8], b: &[i8], out: &mut [i8]) {
        let rescale = Rescale::new(self.zero_point, self.clamp);
        let widen = |addend: Addend, value: i8| {
            addend.scale.apply((i32::from(value) - i32::from(addend.zero_point)) << Self::HEADROOM)
        };
        zip(a, b, out, |a, b| {
            rescale.apply(self.scale, widen(self.addends[0], a).wrapping_add(widen(self.addends[1], b)))
        });
    }
}

impl Operation for Add {
    paired!(_add => 1);

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        Pairing::apply(io, |a, b, out| L::add(self, a, b, out))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mul {
    pub pairing: Pairing,
    /// Within 32,000 of zero. The exporter adds a constant to an operand by moving its zero point.
    pub input_zero_points: [i16; 2],
    pub scale: Scale,
    pub zero_point: i8,
}

impl Mul {
    pub(crate) fn reference(&self, a: &[i8], b: &[i8], out: &mut [i8]) {
        let ([zero_a, zero_b], rescale) =
            (self.input_zero_points.map(i32::from), Rescale::new(self.zero_point, Clamp::NONE));
        zip(a, b, out, |a, b| rescale.apply(self.scale, (i32::from(a) - zero_a) * (i32::from(b) - zero_b)));
    }
}

impl Operation for Mul {
    paired!(_mul => 1);

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        Pairing::apply(io, |a, b, out| L::mul(self, a, b, out))
    }
}

/// Divides in float. A zero divisor gives zero.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Div {
    pub pairing: Pairing,
    pub input_zero_points: [i16; 2],
    pub scale: f32,
    pub zero_point: i16,
    /// The tensors are int16.
    pub wide: bool,
}

impl Div {
    fn divide(&self, a: i32, b: i32) -> f32 {
        let [zero_a, zero_b] = self.input_zero_points.map(i32::from);
        let quotient = if b == zero_b { 0.0 } else { (a - zero_a) as f32 / (b - zero_b) as f32 };
        libm::rintf(quotient * self.scale) + f32::from(self.zero_point)
    }
}

impl Operation for Div {
    paired!(div => 1 + usize::from(div.wide));

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        if self.wide {
            Pairing::apply(io, |a, b, out| zip(a, b, out, |a: i16, b| self.divide(a.into(), b.into()) as i16))
        } else {
            Pairing::apply(io, |a, b, out| zip(a, b, out, |a: i8, b| self.divide(a.into(), b.into()) as i8))
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Extremum {
    pub pairing: Pairing,
    pub maximum: bool,
    /// The tensors are int32.
    pub wide: bool,
}

impl Extremum {
    fn pick<T: Pod + Ord>(&self, io: Io) -> Done {
        let pick = |a: T, b: T| if self.maximum { a.max(b) } else { a.min(b) };
        if let &[only] = io.read::<T>(1)? {
            let a = io.read::<T>(0)?;
            zip(a, a, cast_mut(io.write)?, |a, _| pick(a, only));
            return Some(());
        }
        Pairing::apply(io, |a, b, out| zip(a, b, out, pick))
    }
}

impl Operation for Extremum {
    paired!(extremum => if extremum.wide { 4 } else { 1 });

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        if self.wide { self.pick::<i32>(io) } else { self.pick::<i8>(io) }
    }
}

/// Any function of one int8. Reads the input and a table of 256 results.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lookup {
    pub elements: usize,
}

impl Operation for Lookup {
    fn rows(&self) -> usize {
        self.elements
    }

    fn footprint(&self, rows: Span) -> Footprint {
        Footprint::new([rows.clone(), 0..256], rows)
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        L::lookup(io.read(1)?.first_chunk()?, io.read(0)?, cast_mut(io.write)?);
        Some(())
    }
}
