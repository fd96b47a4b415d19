//! TOSA's int8 arithmetic in one pass: both operands are widened, combined, and scaled back with one rounding.

use crate::operation::{cast_mut, span};
use crate::rescale::doubling_high;
use crate::{Clamp, Done, Footprint, Io, Loops, Operation, Rescale, Scale, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    Sum,
    Difference,
    /// Of operands whose widening only takes off their zero points.
    Product,
}

/// What the second operand has for the rows of the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Second {
    EveryValue,
    OneRow,
    OneForEachRow,
    OneValue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Widening {
    pub zero_point: i8,
    /// Its shift is in [`Self::SHIFTS`].
    pub scale: Scale,
}

impl Widening {
    /// Those at which the one rounding is the multiply's, and two results add up within 32 bits.
    pub const SHIFTS: core::ops::RangeInclusive<i8> = 0..=22;

    pub fn only_centres(&self) -> bool {
        self.scale == Scale { multiplier: 1 << 30, shift: 1 }
    }

    #[inline(always)]
    fn centred(&self, value: i8) -> i32 {
        i32::from(value) - i32::from(self.zero_point)
    }

    #[inline(always)]
    fn apply(&self, value: i8) -> i32 {
        doubling_high(self.centred(value).wrapping_shl(self.scale.shift as u32), self.scale.multiplier)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pairwise {
    pub rows: usize,
    pub width: usize,
    pub second: Second,
    pub widenings: [Widening; 2],
    pub combine: Combine,
    pub scale: Scale,
    pub zero_point: i8,
    pub clamp: Clamp,
}

impl Pairwise {
    /// How far the second operand moves with each element, and with each row of `width`.
    pub(crate) fn steps(&self, width: usize) -> [usize; 2] {
        match self.second {
            Second::EveryValue => [1, width],
            Second::OneRow => [1, 0],
            Second::OneForEachRow => [0, 1],
            Second::OneValue => [0, 0],
        }
    }

    #[inline(always)]
    fn each(
        &self,
        width: usize,
        a: &[i8],
        b: &[i8],
        out: &mut [i8],
        combine: impl Fn(i8, i8) -> i32,
    ) -> Done {
        let ([step, gap], rescale) = (self.steps(width), Rescale::once(self.zero_point, self.clamp));
        for (row, (a, out)) in
            a.chunks_exact(width.max(1)).zip(out.chunks_exact_mut(width.max(1))).enumerate()
        {
            let mut at = row * gap;
            for (out, &a) in out.iter_mut().zip(a) {
                *out = rescale.apply(self.scale, combine(a, *b.get(at)?));
                at += step;
            }
        }
        Some(())
    }

    pub(crate) fn reference(&self, width: usize, a: &[i8], b: &[i8], out: &mut [i8]) -> Done {
        let [first, second] = self.widenings;
        if self.combine == Combine::Product {
            return self.each(width, a, b, out, |a, b| first.centred(a) * second.centred(b));
        }
        let sign = if self.combine == Combine::Sum { 1 } else { -1 };
        self.each(width, a, b, out, |a, b| first.apply(a).wrapping_add(second.apply(b).wrapping_mul(sign)))
    }
}

impl Operation for Pairwise {
    fn rows(&self) -> usize {
        self.rows
    }

    fn footprint(&self, rows: Span) -> Footprint {
        let first = span(&rows, self.width);
        let second = match self.second {
            Second::EveryValue => first.clone(),
            Second::OneRow => 0..self.width,
            Second::OneForEachRow => rows,
            Second::OneValue => 0..1,
        };
        Footprint::new([first.clone(), second], first)
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let is_one_run = matches!(self.second, Second::EveryValue | Second::OneValue);
        let width = if is_one_run { io.write.len() } else { self.width };
        L::pairwise(self, width, io.read(0)?, io.read(1)?, cast_mut(io.write)?)
    }
}
