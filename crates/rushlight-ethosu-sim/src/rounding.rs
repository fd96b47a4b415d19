//! Fixed-point scaling.

use rushlight_ethosu::stream::operation::{Rounding, Scale};

/// Saturates at 64 bits.
#[inline]
pub fn scaled(value: i64, Scale { multiplier, shift, rounding }: Scale) -> i64 {
    let half = (1u64 << shift >> 1) as i64;
    let earlier = |bit: u8| if shift > bit { (1u64 << bit >> 1) as i64 } else { 0 };
    let nudge = match (rounding, value < 0) {
        (Rounding::Natural, _) | (Rounding::Symmetric, false) => half,
        (Rounding::Symmetric, true) => (half - 1).max(0),
        (Rounding::Double(bit), true) => half - earlier(bit),
        (Rounding::Double(bit), false) | (Rounding::DoubleUp(bit), _) => half + earlier(bit),
        (Rounding::ToZero, true) => ((1u64 << shift) - 1) as i64,
        (Rounding::ToZero, false) | (Rounding::Down, _) => 0,
    };
    // Nearly every sum is small, and a 32-bit core is slow at the wide product.
    if value.unsigned_abs() < 1 << 30 && shift < 62 {
        return (value * i64::from(multiplier) + nudge) >> shift;
    }
    let wide = (i128::from(value) * i128::from(multiplier) + i128::from(nudge)) >> shift;
    wide.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rounding_settles_halves_its_own_way() {
        use Rounding::*;
        // In eighths: -2.5, -1.375, 1.375, 2.5 and 2.875.
        let results = |rounding| {
            [-20, -11, 11, 20, 23].map(|value| scaled(value, Scale { multiplier: 1, shift: 3, rounding }))
        };
        assert_eq!(results(Natural), [-2, -1, 1, 3, 3]);
        assert_eq!(results(Symmetric), [-3, -1, 1, 3, 3]);
        assert_eq!(results(Double(2)), [-3, -2, 2, 3, 3]);
        assert_eq!(results(DoubleUp(2)), [-2, -1, 2, 3, 3]);
        assert_eq!(results(Double(3)), results(Natural));
        assert_eq!(results(ToZero), [-2, -1, 1, 2, 2]);
        assert_eq!(results(Down), [-3, -2, 1, 2, 2]);
    }

    #[test]
    fn a_product_wider_than_64_bits_is_exact() {
        let scale = Scale { multiplier: 3 << 30, shift: 40, rounding: Rounding::Natural };
        assert_eq!(scaled(-(1 << 46) + 256, scale), -(3 << 36) + 1);
    }
}
