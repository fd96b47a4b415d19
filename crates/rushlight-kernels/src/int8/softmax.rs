//! Softmax in the fixed-point arithmetic of gemmlowp, which CMSIS-NN also follows.

use core::num::NonZero;

use crate::operation::{cast_mut, product, span};
use crate::rescale::{divide_by_power_of_two, doubling_high};
use crate::{Done, Footprint, Io, Isa, Loops, Operation, Scale, Span};

/// Integer bits of the sum of exponentials.
const SUM_BITS: u32 = 12;

/// Over each row. The output's scale is 1/256 and its zero point -128.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Softmax {
    pub rows: usize,
    pub width: usize,
    /// Takes a difference of inputs to Q5.26. It is positive, and does not shift right.
    pub scale: Scale,
    /// Inputs further than this below the row's maximum count as zero.
    pub least_difference: i32,
}

pub(crate) const EXP_MINUS_EIGHTH: i32 = 1_895_147_668;
pub(crate) const THIRD: i32 = 715_827_883;
/// e^-0.25, e^-0.5, e^-1 and so on.
pub(crate) static FACTORS: [i32; 7] =
    [1_672_461_947, 1_302_514_674, 790_015_084, 290_630_308, 39_332_535, 720_401, 242];

/// e^x in Q0.31, for x <= 0 in Q5.26.
fn exp_of_negative(x: i32) -> i32 {
    const QUARTER: i32 = 1 << 24;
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
    pub(crate) fn exponentials(&self, row: &[i8], max: i8, out: &mut [i32]) {
        for (out, &value) in out.iter_mut().zip(row) {
            let difference = i32::from(value) - i32::from(max);
            *out = if difference < self.least_difference {
                0
            } else {
                exp_of_negative(self.scale.apply(difference))
            };
        }
    }
}

impl Operation for Softmax {
    fn rows(&self) -> usize {
        self.rows
    }

    fn footprint(&self, rows: Span) -> Footprint {
        Footprint::new([span(&rows, self.width)], span(&rows, self.width))
    }

    fn scratch_bytes(&self, _: Isa) -> usize {
        product([self.width, 4])
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let width = NonZero::new(self.width)?.get();
        let rows = io.read::<i8>(0)?.chunks_exact(width);
        let terms = cast_mut::<i32>(io.scratch.get_mut(..self.scratch_bytes(L::ISA))?)?;
        for (row, out) in rows.zip(cast_mut::<i8>(io.write)?.chunks_exact_mut(width)) {
            L::exponentials(self, row, row.iter().copied().fold(i8::MIN, i8::max), terms);
            // Nothing is negative from here on, so halves simply round up.
            let sum: u64 =
                terms.iter().map(|&term| u64::from((term as u32 + (1 << (SUM_BITS - 1))) >> SUM_BITS)).sum();
            // From a sum of 512, every share rounds to zero.
            let Some(sum) = u32::try_from(sum).ok().filter(|&sum| sum > 0 && sum < 1 << 28) else {
                out.fill(i8::MIN);
                continue;
            };
            let headroom = sum.leading_zeros();
            let (reciprocal, shift) =
                (reciprocal_of_one_plus((sum << headroom & !(1 << 31)) as i32), SUM_BITS + 22 - headroom);
            for (out, &term) in out.iter_mut().zip(&*terms) {
                let share = ((doubling_high(reciprocal, term) as u32 >> shift) + 1) >> 1;
                *out = (share.min(255) ^ 0x80) as i8;
            }
        }
        Some(())
    }
}
