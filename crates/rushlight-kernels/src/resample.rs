//! Resizes a tensor along one axis. Interpolating an image takes one of these for each of its axes.

use crate::number::Real;
use crate::operation::{cast_mut, span, turns};
use crate::{Done, Footprint, Io, Loops, Operation, Routine, Span, Strided};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    Bilinear,
    /// These two widen when shrinking, so that they do not alias.
    SmoothBilinear,
    SmoothBicubic,
}

/// `walk` is over the other axes. It and the pairs have the output first, then the input.
#[derive(Clone, Copy, Debug)]
pub struct Resample {
    pub walk: Strided<2>,
    pub sizes: [usize; 2],
    pub strides: [usize; 2],
    pub element_bytes: usize,
    pub filter: Filter,
    pub aligns_corners: bool,
    /// Inputs for each output, as a parameter.
    pub scale: u64,
    pub routine: Routine<fn(&Resample, Io) -> Done>,
}

impl Operation for Resample {
    fn footprint(&self, _: Span) -> Footprint {
        let [out, input] = [0, 1].map(|operand| {
            let elements = self.walk.extent(operand) + (self.sizes[operand] - 1) * self.strides[operand];
            span(&(0..elements), self.element_bytes)
        });
        Footprint::new([input], out)
    }

    fn work(&self) -> u64 {
        turns(&self.walk.shape)
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        (self.routine.call)(self, io)
    }
}

/// Keys' cubic convolution kernel.
pub(crate) fn cubic<T: Real>(gap: T, a: T) -> T {
    match () {
        _ if gap < T::ONE => ((a + T::of(2.0)) * gap - (a + T::of(3.0))) * gap * gap + T::ONE,
        _ if gap < T::of(2.0) => (((gap - T::of(5.0)) * gap + T::of(8.0)) * gap - T::of(4.0)) * a,
        _ => T::ZERO,
    }
}

pub fn resample<T: Real>(this: &Resample, io: Io) -> Done {
    let (input, out) = (io.read::<T::Stored>(0)?, cast_mut::<T::Stored>(io.write)?);
    let (scale, half, [outputs, inputs]) = (T::from_parameter(this.scale), T::of(0.5), this.sizes);
    let (count, [to_step, from_step]) = (this.walk.shape[0], this.walk.strides[0]);
    let whole = |at: T| (at.cast::<i32>().max(0) as usize).min(inputs);
    let stretch = if this.filter == Filter::Bilinear { T::ONE } else { scale.larger(T::ONE) };
    out.fill(T::ZERO.store());
    for index in 0..outputs {
        let mut centre = scale * (T::count(index) + half);
        let taps = if this.filter == Filter::Bilinear {
            let at =
                if this.aligns_corners { scale * T::count(index) } else { (centre - half).larger(T::ZERO) };
            centre = at.smaller(T::count(inputs - 1)) + half;
            whole(centre - half)..inputs.min(whole(centre - half) + 2)
        } else {
            let reach = if this.filter == Filter::SmoothBicubic { stretch + stretch } else { stretch };
            whole(centre - reach + half)..whole(centre + reach + half)
        };
        let weight = |tap: usize| {
            let gap = ((T::count(tap) - centre + half) / stretch).magnitude();
            if this.filter == Filter::SmoothBicubic {
                cubic(gap, -half)
            } else {
                (T::ONE - gap).larger(T::ZERO)
            }
        };
        let total = taps.clone().fold(T::ZERO, |total, tap| total + weight(tap));
        for tap in taps.filter(|_| total != T::ZERO) {
            let weight = weight(tap) / total;
            let (out, input) = (out.get_mut(index * this.strides[0]..)?, input.get(tap * this.strides[1]..)?);
            this.walk.for_each_from(1, &mut |[to, from]| {
                (0..count).try_for_each(|at| {
                    let (sum, value) = (out.get_mut(to + at * to_step)?, input.get(from + at * from_step)?);
                    *sum = (T::load(*sum) + weight * T::load(*value)).store();
                    Some(())
                })
            })?;
        }
    }
    Some(())
}
