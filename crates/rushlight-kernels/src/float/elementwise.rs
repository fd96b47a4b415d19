//! Elementwise operators. Their dense loops have no branches, so the compiler vectorises them.

use crate::operation::{cast_mut, product, span};
use crate::{Done, Footprint, Io, Loops, Operation, Span, Strided};

/// e^x for x <= 0, to a relative error under 2e-7. Results under 2e-38 are zero.
#[inline(always)]
pub(super) fn exp_of_negative(x: f32) -> f32 {
    const ROUNDER: f32 = 12_582_912.0;
    /// ln 2 in two parts, of which the first multiplies exactly.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let shifted = x * core::f32::consts::LOG2_E + ROUNDER;
    let power = shifted - ROUNDER;
    let rest = x - power * LN_2[0] - power * LN_2[1];
    let series =
        [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0].iter().fold(1.0 / 5040.0, |sum, n| sum * rest + 1.0 / n);
    let result = series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23);
    if x < -87.0 { 0.0 } else { result }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Function {
    /// NaN stays NaN.
    Limit {
        min: f32,
        max: f32,
    },
    Sigmoid,
    Tanh,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unary {
    pub elements: usize,
    pub function: Function,
}

#[inline(always)]
fn map(input: &[f32], out: &mut [f32], function: impl Fn(f32) -> f32) {
    out.iter_mut().zip(input).for_each(|(out, &value)| *out = function(value));
}

impl Operation for Unary {
    fn rows(&self) -> usize {
        self.elements
    }

    fn footprint(&self, rows: Span) -> Footprint {
        Footprint::new([span(&rows, 4)], span(&rows, 4))
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let (input, out) = (io.read(0)?, cast_mut(io.write)?);
        match self.function {
            Function::Limit { min, max } => map(input, out, |value| {
                let value = if value < min { min } else { value };
                if value > max { max } else { value }
            }),
            Function::Sigmoid => map(input, out, |value| {
                let small = exp_of_negative(-value.abs());
                (if value < 0.0 { small } else { 1.0 }) / (1.0 + small)
            }),
            Function::Tanh => map(input, out, libm::tanhf),
        }
        Some(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    /// `a + alpha * b`.
    Sum {
        alpha: f32,
    },
    Product,
    Quotient,
}

/// Operand 0 of `walk` is the output, which is dense.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Binary {
    pub walk: Strided<3>,
    pub arithmetic: Arithmetic,
}

impl Binary {
    #[inline(always)]
    fn combine(&self, io: Io, combine: impl Fn(f32, f32) -> f32) -> Done {
        let (a, b, out) = (io.read::<f32>(0)?, io.read::<f32>(1)?, cast_mut::<f32>(io.write)?);
        // A dense walk may be given only some of its rows.
        let (count, [_, a_step, b_step]) = (self.walk.shape[0].min(out.len()), self.walk.strides[0]);
        self.walk.for_each_run(|[out_at, a_at, b_at]| {
            let (out, a, b) = (out.get_mut(out_at..out_at + count)?, a.get(a_at..)?, b.get(b_at..)?);
            match (a_step, b_step) {
                (1, 1) => out.iter_mut().zip(a).zip(b).for_each(|((out, &a), &b)| *out = combine(a, b)),
                (1, 0) => {
                    let b = *b.first()?;
                    map(a, out, |a| combine(a, b));
                }
                _ => {
                    for (index, out) in out.iter_mut().enumerate() {
                        *out = combine(*a.get(index * a_step)?, *b.get(index * b_step)?);
                    }
                }
            }
            Some(())
        })
    }
}

impl Operation for Binary {
    fn rows(&self) -> usize {
        if self.walk.is_dense() { self.walk.shape[0] } else { 1 }
    }

    fn footprint(&self, rows: Span) -> Footprint {
        let [out, a, b] = [0, 1, 2].map(|operand| match self.walk.is_dense() {
            true => span(&rows, 4),
            false => span(&(0..self.walk.extent(operand)), 4),
        });
        Footprint::new([a, b], out)
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        match self.arithmetic {
            Arithmetic::Sum { alpha } => self.combine(io, |a, b| a + alpha * b),
            Arithmetic::Product => self.combine(io, |a, b| a * b),
            Arithmetic::Quotient => self.combine(io, |a, b| a / b),
        }
    }
}

/// Computes `(x - mean) * scale + bias` over `[outer][channel][inner]`. Reads the input, and all
/// the means, then the scales, then the biases.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BatchNorm {
    pub outer: usize,
    pub channels: usize,
    pub inner: usize,
}

impl BatchNorm {
    /// A row is a pixel where channels are innermost, and otherwise a plane.
    fn row_len(&self) -> usize {
        if self.inner == 1 { self.channels } else { self.inner }
    }
}

impl Operation for BatchNorm {
    fn rows(&self) -> usize {
        if self.inner == 1 { self.outer } else { self.outer * self.channels }
    }

    fn footprint(&self, rows: Span) -> Footprint {
        let rows = span(&rows, product([self.row_len(), 4]));
        Footprint::new([rows.clone(), 0..product([self.channels, 12])], rows)
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        let (means, rest) = io.read::<f32>(1)?.split_at_checked(self.channels)?;
        let (scales, biases) = rest.split_at_checked(self.channels)?;
        let input = io.read::<f32>(0)?.chunks_exact(self.row_len());
        for ((input, out), row) in
            input.zip(cast_mut::<f32>(io.write)?.chunks_exact_mut(self.row_len())).zip(rows)
        {
            if self.inner == 1 {
                for ((((out, value), mean), scale), bias) in
                    out.iter_mut().zip(input).zip(means).zip(scales).zip(biases)
                {
                    *out = (value - mean) * scale + bias;
                }
            } else {
                let channel = row % self.channels;
                let (mean, scale, bias) =
                    (*means.get(channel)?, *scales.get(channel)?, *biases.get(channel)?);
                map(input, out, |value| (value - mean) * scale + bias);
            }
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::exp_of_negative;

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
}
