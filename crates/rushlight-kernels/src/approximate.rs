//! The float32 functions that networks spend their time in, without branches so that they vectorise.

/// e^x for x <= 0, to a relative error under 2e-7. Results under 2e-38 are zero.
#[inline(always)]
pub fn exp_of_negative(x: f32) -> f32 {
    const ROUNDER: f32 = 12_582_912.0;
    /// ln 2 in two parts, of which the first multiplies exactly.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let shifted = x * core::f32::consts::LOG2_E + ROUNDER;
    let power = shifted - ROUNDER;
    let rest = x - power * LN_2[0] - power * LN_2[1];
    let series =
        [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0].iter().fold(1.0 / 5040.0, |sum, n| sum * rest + 1.0 / n);
    let result = series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    // Not `x < -87.0`, which NaN would pass; see `Wide::is_nan`.
    if x.abs() > 87.0 { 0.0 } else { result }
}

/// To a relative error under 5e-7.
#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    let (small, square) = (exp_of_negative(-2.0 * x.abs()), x * x);
    // Near zero, 1 - small cancels, so there it is Lambert's continued fraction.
    let (above, below) = match x.abs() < 0.5 {
        true => (x * (105.0 + 10.0 * square), 105.0 + square * (45.0 + square)),
        false => ((1.0 - small).copysign(x), 1.0 + small),
    };
    above / below
}

/// The probability that a standard normal value is under `x`, to within 4e-7. The tail is formula
/// 26.2.17 of Abramowitz and Stegun.
#[inline(always)]
pub fn normal_cdf(x: f32) -> f32 {
    let t = 1.0 / (1.0 + 0.231_641_9 * x.abs());
    let terms = [-1.821_256, 1.781_477_9, -0.356_563_78, 0.319_381_53];
    let series = terms.iter().fold(1.330_274_4, |sum, term| sum * t + term) * t;
    let tail = series * 0.398_942_3 * exp_of_negative(-0.5 * x * x);
    if x < 0.0 { tail } else { 1.0 - tail }
}

pub fn exact_normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * core::f64::consts::FRAC_1_SQRT_2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_accurate_over_its_whole_range() {
        for step in 0..87_000 {
            let x = step as f32 / -1000.0;
            let exact = libm::exp(x.into());
            assert!((f64::from(exp_of_negative(x)) - exact).abs() < 2e-7 * exact, "at {x}");
        }
        assert_eq!(exp_of_negative(f32::NEG_INFINITY), 0.0);
        assert!(exp_of_negative(f32::NAN).is_nan());
    }

    #[test]
    fn tanh_and_the_normal_distribution_are_accurate() {
        for step in -200_000..200_000 {
            let x = step as f32 / 10_000.0;
            let exact = libm::tanh(x.into());
            assert!((f64::from(tanh(x)) - exact).abs() <= 5e-7 * exact.abs(), "tanh at {x}");
            assert!((f64::from(normal_cdf(x)) - exact_normal_cdf(x.into())).abs() < 4e-7, "at {x}");
        }
        assert_eq!([tanh(f32::NEG_INFINITY), normal_cdf(f32::INFINITY)], [-1.0, 1.0]);
        assert!(tanh(f32::NAN).is_nan() && normal_cdf(f32::NAN).is_nan());
    }
}
