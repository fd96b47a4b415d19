//! Softmax in the fixed-point arithmetic of gemmlowp, which CMSIS-NN also follows.

use crate::operation::{cast_mut, span};
use crate::rescale::{divide_by_power_of_two, doubling_high};
use crate::{Clamp, Done, Footprint, Io, Loops, Operation, Scale, Span};

/// Integer bits of the sum of exponentials.
const SUM_BITS: u32 = 12;

/// Over each row. The output's scale is 1/256 and its zero point -128.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Softmax {
    pub rows: usize,
    pub width: usize,
    /// Takes a difference of inputs to Q5.26.
    pub scale: Scale,
    /// Inputs further than this below the row's maximum count as zero.
    pub least_difference: i32,
}

/// e^x in Q0.31, for x <= 0 in Q5.26.
fn exp_of_negative(x: i32) -> i32 {
    const QUARTER: i32 = 1 << 24;
    const EXP_MINUS_EIGHTH: i32 = 1_895_147_668;
    const THIRD: i32 = 715_827_883;
    /// e^-0.25, e^-0.5, e^-1 and so on.
    const FACTORS: [i32; 7] =
        [1_672_461_947, 1_302_514_674, 790_015_084, 290_630_308, 39_332_535, 720_401, 242];
    if x == 0 {
        return i32::MAX;
    }
    // A Taylor series around -1/8 covers the last quarter; whole quarters multiply in after it.
    let fraction = (x & (QUARTER - 1)) - QUARTER;
    let t = (fraction << 5) + (1 << 28);
    let square = doubling_high(t, t);
    let higher = divide_by_power_of_two(doubling_high(square, square), 2) + doubling_high(square, t);
    let series = t + divide_by_power_of_two(doubling_high(higher, THIRD) + square, 1);
    let mut result = EXP_MINUS_EIGHTH.wrapping_add(doubling_high(EXP_MINUS_EIGHTH, series));
    let mut quarters = fraction.wrapping_sub(x) as u32 >> 24;
    for factor in &FACTORS {
        if quarters == 0 {
            break;
        }
        if quarters & 1 != 0 {
            result = doubling_high(result, *factor);
        }
        quarters >>= 1;
    }
    result
}

/// 1 / (1 + x) for x in [0, 1), both Q0.31, by three Newton steps in Q2.29.
fn reciprocal_of_one_plus(x: i32) -> i32 {
    let half = ((i64::from(x) + (1 << 31)) >> 1) as i32;
    let mut estimate = 1_515_870_810 + doubling_high(half, -1_010_580_540);
    for _ in 0..3 {
        let error = (1i32 << 29).wrapping_sub(doubling_high(half, estimate));
        estimate = estimate.wrapping_add(doubling_high(estimate, error).saturating_mul(4));
    }
    estimate.saturating_mul(2)
}

impl Softmax {
    #[inline(never)]
    fn exp(&self, value: i8, max: i8) -> i32 {
        let difference = i32::from(value) - i32::from(max);
        if difference < self.least_difference { 0 } else { exp_of_negative(self.scale.apply(difference)) }
    }
}

impl Operation for Softmax {
    fn rows(&self) -> usize {
        self.rows
    }

    fn footprint(&self, rows: Span) -> Footprint {
        Footprint::new([span(&rows, self.width)], span(&rows, self.width))
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let rows = io.read::<i8>(0)?.chunks_exact(self.width);
        for (row, out) in rows.zip(cast_mut::<i8>(io.write)?.chunks_exact_mut(self.width)) {
            let max = row.iter().copied().fold(i8::MIN, i8::max);
            let terms =
                row.iter().map(|&value| divide_by_power_of_two(self.exp(value, max), SUM_BITS) as u32);
            let sum = terms.fold(0, u32::saturating_add);
            let headroom = sum.leading_zeros();
            let reciprocal = reciprocal_of_one_plus((sum.wrapping_shl(headroom) & !(1 << 31)) as i32);
            let shift = SUM_BITS + 23 - headroom;
            for (out, &value) in out.iter_mut().zip(row) {
                let scaled = doubling_high(reciprocal, self.exp(value, max));
                // Past a sum of 512, every share rounds to zero.
                let share = if shift < 32 { divide_by_power_of_two(scaled, shift) } else { 0 };
                *out = Clamp::NONE.apply(share - 128);
            }
        }
        Some(())
    }
}
