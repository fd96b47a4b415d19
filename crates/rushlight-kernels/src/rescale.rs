//! Fixed-point scaling from 32-bit sums to int8, with the two roundings that CMSIS-NN uses, or TOSA's one.

use bytemuck::{Pod, Zeroable};

/// The factor `multiplier * 2^(shift - 31)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale {
    pub multiplier: i32,
    pub shift: i8,
}

/// The high word of twice the product, with halves rounded up.
#[inline(always)]
pub(crate) fn doubling_high(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b) + (1 << 30)) >> 31) as i32
}

/// Divides by `2^exponent`, with halves rounded away from zero. `exponent` is at most 31.
#[inline(always)]
pub(crate) fn divide_by_power_of_two(value: i32, exponent: u32) -> i32 {
    let half = 1u32.wrapping_shl(exponent) >> 1;
    let magnitude = (value.unsigned_abs() + half).wrapping_shr(exponent) as i32;
    if value < 0 { magnitude.wrapping_neg() } else { magnitude }
}

impl Scale {
    const ZERO: Self = Self { multiplier: 0, shift: -1 };

    /// `None` for a factor whose size is 2^31 or more, or whose multiplier has no 32-bit negation.
    #[inline(always)]
    pub fn new(multiplier: i64, shift: i64) -> Option<Self> {
        let multiplier = i32::try_from(multiplier).ok()?;
        if multiplier > 0 && (-31..0).contains(&shift) {
            return Some(Self { multiplier, shift: shift as i8 });
        }
        Self::unusual(multiplier, shift)
    }

    #[cold]
    #[inline(never)]
    fn unusual(multiplier: i32, shift: i64) -> Option<Self> {
        match shift {
            _ if multiplier == i32::MIN => None,
            31.. => None,
            ..-31 => Some(Self::ZERO),
            _ if multiplier == 0 => Some(Self::ZERO),
            _ => Some(Self { multiplier, shift: shift as i8 }),
        }
    }

    #[inline(always)]
    pub fn apply(self, value: i32) -> i32 {
        let shift = i32::from(self.shift);
        let scaled = doubling_high(value.wrapping_shl(shift.max(0) as u32), self.multiplier);
        divide_by_power_of_two(scaled, (-shift).max(0) as u32)
    }

    /// Rounds only at the end, with halves up. The product's high word keeps at least one bit for that.
    #[inline(always)]
    pub fn apply_once(self, value: i32) -> i32 {
        let shift = i32::from(self.shift) + 1;
        let product = i64::from(value.wrapping_shl(shift.max(0) as u32)) * i64::from(self.multiplier);
        ((product >> 31) as i32).wrapping_shr((-shift).max(0) as u32).wrapping_add(1) >> 1
    }
}

/// An activation's range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clamp {
    pub min: i8,
    pub max: i8,
}

impl Clamp {
    pub const NONE: Self = Self { min: i8::MIN, max: i8::MAX };

    #[inline(always)]
    pub fn apply(self, value: i32) -> i8 {
        value.max(self.min.into()).min(self.max.into()) as i8
    }

    /// Narrows results that are already saturated to int8. Few layers need it.
    #[inline(always)]
    pub fn narrow(self, values: &mut [i8]) {
        #[inline(never)]
        fn narrow(clamp: Clamp, values: &mut [i8]) {
            values.iter_mut().for_each(|value| *value = (*value).max(clamp.min).min(clamp.max));
        }
        if self != Self::NONE {
            narrow(self, values);
        }
    }
}

/// Which parts of the full arithmetic a layer can do without.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rounding {
    /// As `Signed`, and every negative result is clamped away, so its rounding does not matter.
    Rectified,
    /// Every channel's scale is positive and shifts right, and no sum reaches 2^30.
    Signed,
    /// The same, for [`Scale::apply_once`].
    Once,
    General,
    GeneralOnce,
}

impl Rounding {
    #[inline(always)]
    pub fn is_once(self) -> bool {
        matches!(self, Self::Once | Self::GeneralOnce)
    }
}

/// What follows the scaling, for a whole layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rescale {
    pub zero_point: i8,
    pub clamp: Clamp,
    pub rounding: Rounding,
}

impl Rescale {
    pub fn new(zero_point: i8, clamp: Clamp) -> Self {
        let rounding = if clamp.min >= zero_point { Rounding::Rectified } else { Rounding::Signed };
        Self { zero_point, clamp, rounding }
    }

    pub fn once(zero_point: i8, clamp: Clamp) -> Self {
        Self { zero_point, clamp, rounding: Rounding::Once }
    }

    /// Accounts for a channel that sums `depth` products onto `bias`.
    #[inline(always)]
    pub fn admit(&mut self, scale: Scale, bias: i32, depth: usize) {
        #[cold]
        #[inline(never)]
        fn generalize(rounding: &mut Rounding) {
            *rounding = if rounding.is_once() { Rounding::GeneralOnce } else { Rounding::General };
        }
        let room = (1 << 30) - ((depth.min(1 << 16) as u32) << 14);
        if scale.shift >= 0 || scale.multiplier < 0 || bias.unsigned_abs() >= room {
            generalize(&mut self.rounding);
        }
    }

    #[inline(always)]
    pub fn apply(&self, scale: Scale, sum: i32) -> i8 {
        let scaled = if self.rounding.is_once() { scale.apply_once(sum) } else { scale.apply(sum) };
        self.clamp.apply(scaled.saturating_add(self.zero_point.into()))
    }
}

pub const BLOCK: usize = 8;

/// The biases and scales of eight output channels: the even ones, then the odd ones, which is the
/// order that Helium's narrowing instructions undo. Biases include the input's zero point.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Block {
    bias: [i32; BLOCK],
    multiplier: [i32; BLOCK],
    shift: [i8; BLOCK],
}

impl Block {
    /// Where a channel is kept.
    #[inline(always)]
    pub const fn lane(channel: usize) -> usize {
        channel % 2 * (BLOCK / 2) + channel % BLOCK / 2
    }

    pub fn set(&mut self, channel: usize, bias: i32, scale: Scale) {
        let lane = Self::lane(channel);
        (self.bias[lane], self.multiplier[lane], self.shift[lane]) = (bias, scale.multiplier, scale.shift);
    }

    #[inline(always)]
    pub fn get(&self, channel: usize) -> (i32, Scale) {
        let lane = Self::lane(channel);
        (self.bias[lane], Scale { multiplier: self.multiplier[lane], shift: self.shift[lane] })
    }

    /// The result for one channel's sum of products.
    #[inline(always)]
    pub fn finish(&self, channel: usize, sum: i32, rescale: &Rescale) -> i8 {
        let (bias, scale) = self.get(channel);
        rescale.apply(scale, sum.wrapping_add(bias))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_product_rounds_up_and_the_shift_rounds_away_from_zero() {
        let half = Scale::new(1 << 30, 0).unwrap();
        assert_eq!([-3, -1, 1, 3].map(|value| half.apply(value)), [-1, 0, 1, 2]);
        let quarter = Scale::new(1 << 30, -1).unwrap();
        assert_eq!([-6, -2, 1, 2, 6].map(|value| quarter.apply(value)), [-2, -1, 1, 1, 2]);
    }

    #[test]
    fn one_rounding_is_that_of_the_exact_product() {
        for (multiplier, shift) in [(1 << 30, -1), (1 << 30, 0), (1_234_567_891, -7), (i32::MAX, 3), (3, -31)]
        {
            let bits = 31 - i32::from(shift);
            for value in -3000..3000 {
                let exact = (i64::from(value) * i64::from(multiplier) + (1 << (bits - 1))) >> bits;
                assert_eq!(i64::from(Scale { multiplier, shift }.apply_once(value)), exact);
            }
        }
    }

    #[test]
    fn extreme_scales_are_zero_or_refused() {
        assert_eq!(Scale::new(1 << 30, -40).unwrap().apply(i32::MAX), 0);
        assert_eq!(Scale::new(i32::MAX.into(), -31).unwrap().apply(i32::MIN), -1);
        assert_eq!(Scale::new(1 << 30, 31), None);
        assert_eq!(Scale::new(i32::MIN.into(), 0), None);
    }
}
