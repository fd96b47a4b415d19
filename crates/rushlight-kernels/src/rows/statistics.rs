//! Softmax, normalisation, running sums and distances.

use super::{Row, Rows, ends};
use crate::number::{Number, Real, Wide};
use crate::reduce::fold;
use crate::{Done, Io};

#[inline(always)]
fn write_each<T: Number>(out: &mut [T::Stored], row: Row<T>, function: impl Fn(T) -> T) {
    out.iter_mut().zip(row).for_each(|(out, &value)| *out = function(T::load(value)).store());
}

/// Writes e to the power of each value's distance below the largest. Gives that largest, and the sum.
#[inline(never)]
fn exponentials<T: Real>(row: Row<T>, out: &mut [T::Stored]) -> (T, T) {
    // A NaN spoils the sum, so it need not win here.
    let max = fold(row, T::LOWEST, |x| x, |a, b| if b > a { b } else { a });
    write_each(out, row, |x: T| (x - max).exp_of_negative());
    (max, fold(out, T::ZERO, |x| x, T::plus))
}

pub fn softmax<T: Real>(_: &Rows, io: Io) -> Done {
    let (row, out) = ends::<T, T>(io)?;
    let inverse = T::ONE / exponentials::<T>(row, out).1;
    out.iter_mut().for_each(|out| *out = (T::load(*out) * inverse).store());
    Some(())
}

pub fn log_softmax<T: Real>(_: &Rows, io: Io) -> Done {
    let (row, out) = ends::<T, T>(io)?;
    let (max, sum) = exponentials::<T>(row, out);
    let log = sum.log();
    write_each(out, row, |x: T| x - max - log);
    Some(())
}

/// The mean, and the sum of squared distances from it.
#[inline(never)]
fn moments<T: Real>(row: Row<T>) -> (T, T) {
    let mean = fold(row, T::ZERO, |x| x, T::plus) / T::count(row.len());
    (mean, fold(row, T::ZERO, |x| (x - mean) * (x - mean), T::plus))
}

/// The parameter is what to divide by.
pub fn variance<T: Real>(this: &Rows, io: Io) -> Done {
    let (row, out) = ends::<T, T>(io)?;
    *out.first_mut()? = (moments::<T>(row).1 / this.parameters::<T>()[0]).store();
    Some(())
}

/// Reads a row, and weights and biases or neither. The parameter is epsilon.
pub fn normalize<T: Real>(this: &Rows, io: Io) -> Done {
    let (weights, biases) = (io.read::<T::Stored>(1)?, io.read::<T::Stored>(2)?);
    let (row, out) = ends::<T, T>(io)?;
    let (mean, squares) = moments::<T>(row);
    let inverse = T::ONE / (squares / T::count(row.len()) + this.parameters::<T>()[0]).sqrt();
    if weights.is_empty() {
        write_each(out, row, |x: T| (x - mean) * inverse);
    }
    for (((out, &x), &weight), &bias) in out.iter_mut().zip(row).zip(weights).zip(biases) {
        *out = ((T::load(x) - mean) * inverse * T::load(weight) + T::load(bias)).store();
    }
    Some(())
}

pub fn running_sum<T: Wide>(_: &Rows, io: Io) -> Done {
    let ((row, out), mut sum) = (ends::<T, T>(io)?, T::ZERO);
    for (out, &value) in out.iter_mut().zip(row) {
        sum = sum.plus(T::load(value));
        *out = sum.store();
    }
    Some(())
}

/// From a start and a step, which are `C`s.
pub fn sequence<C: Wide, T: Number>(this: &Rows, io: Io) -> Done {
    let [start, step, _] = this.parameters::<C>();
    for (index, out) in (0..).zip(ends::<T, T>(io)?.1) {
        *out = start.plus(step.times(C::from_i32(index))).cast::<T>().store();
    }
    Some(())
}

/// Between each point of one operand and each of the other. The sizes are the numbers of points and
/// their length, then 1 to take only a point's successors. The parameter is the norm's power.
pub fn distances<T: Real>(this: &Rows, io: Io) -> Done {
    let ([firsts, seconds, len, triangle], [power, ..]) = (this.sizes, this.parameters::<T>());
    let (others, (points, out)) = (io.read::<T::Stored>(1)?, ends::<T, T>(io)?);
    let pairs =
        (0..firsts).flat_map(|first| (triangle * (first + 1)..seconds).map(move |second| (first, second)));
    for ((first, second), out) in pairs.zip(out) {
        let (a, b) = (points.get(first * len..)?.get(..len)?, others.get(second * len..)?);
        let gaps = a.iter().zip(b).map(|(&a, &b)| (T::load(a) - T::load(b)).magnitude());
        let total = gaps.fold(T::ZERO, |total, gap| match () {
            _ if power == T::ZERO => total + gap.ceil().smaller(T::ONE),
            _ if power == T::HIGHEST => total.larger(gap),
            _ if power == T::of(2.0) => total + gap * gap,
            _ => total + gap.pow(power),
        });
        *out =
            if power == T::ZERO || power == T::HIGHEST { total } else { total.pow(T::ONE / power) }.store();
    }
    Some(())
}

/// The scale, or if the first size is 1 the zero point, that spreads a row over a range of integers.
/// The parameters are that range's ends and the least scale. With a second size of 1, the zero point
/// is measured from whichever end has the smaller rounding error.
pub fn quantization(this: &Rows, io: Io) -> Done {
    let ((row, out), [low, high, least]) = (ends::<f32, f32>(io)?, this.parameters::<f32>());
    let (min, max) = row.iter().fold((0f32, 0f32), |(min, max), &x| (min.smaller(x), max.larger(x)));
    let scale = ((max - min) / (high - low)).larger(least);
    let zero_point = match this.sizes[1] {
        0 => low - Real::round(min / scale),
        _ if low + min / scale + (high + max / scale) > 0.0 => low - min / scale,
        _ => high - max / scale,
    };
    *out.first_mut()? =
        if this.sizes[0] == 1 { Real::round(zero_point.larger(low).smaller(high)) } else { scale };
    Some(())
}
