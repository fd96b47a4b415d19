//! Pooling, in two or three spatial dimensions.

use rushlight_kernels::volume::{self, Pool, Pooling};
use rushlight_kernels::{Axis, reduce};

use super::indexing::scatter_planes;
use super::window::{Fit, Sliding, extents, output_shape, triple, volume};
use crate::DType::{self, I64};
use crate::lower::compose::{Typed, choose};
use crate::lower::dtype::typed;
use crate::lower::{Call, DTypes, Lowered, Problem, View, require};

/// Argument 0 in a wide dtype, and the windows over it.
pub struct Windows {
    pub input: View,
    pub spatial: usize,
    pub axes: [Axis; 3],
    pub adaptive: bool,
}

impl Windows {
    /// With the dilation at argument 4 if it has one, and then the ceil mode.
    #[inline(never)]
    fn sliding<const D: DTypes>(call: &mut Call, spatial: usize, dilates: bool) -> Result<Self, Problem> {
        let (input, dilation) =
            (call.tensor(0)?, if dilates { triple(call, 4, spatial, 1)? } else { [1; 3] });
        let fit = Fit::pooling(call, 4 + usize::from(dilates))?;
        let axes = Sliding::pooling(call, dilation, spatial)?.over(&volume(&input, spatial)?, fit)?;
        Ok(Self { input: call.cast::<D>(&input, input.dtype.wide())?, spatial, axes, adaptive: false })
    }

    /// Where the outputs divide the inputs, these are sliding windows too.
    #[inline(never)]
    fn adaptive<const D: DTypes>(call: &mut Call, spatial: usize) -> Result<Self, Problem> {
        let (input, outputs) = (call.tensor(0)?, triple(call, 1, spatial, 1)?);
        let inputs = extents(&volume(&input, spatial)?);
        require(
            outputs.iter().all(|size| (0..1 << 30).contains(size)) && !inputs.contains(&0),
            "a size is out of range",
        )?;
        let axes = [0, 1, 2].map(|axis| {
            let (input, output) = (inputs[axis], outputs[axis] as usize);
            let kernel = input / output.max(1);
            Axis { input, output, kernel, stride: kernel, dilation: 1, padding: 0 }
        });
        let adaptive = axes.iter().any(|axis| axis.kernel * axis.output != axis.input);
        Ok(Self { input: call.cast::<D>(&input, input.dtype.wide())?, spatial, axes, adaptive })
    }

    fn output(&self, call: &mut Call, index: usize) -> Result<View, Problem> {
        let channels = self.input.size(self.input.rank - self.spatial - 1);
        volume(
            &call.output_at(index, &output_shape(&self.input, self.spatial, channels, &self.axes))?,
            self.spatial,
        )
    }

    /// Windows that are all inside the input are three more dimensions of it, which a reduction can take.
    fn unfolded(&self) -> Option<View> {
        let mut view = volume(&self.input, self.spatial).ok()?;
        for (dim, axis) in (2..).zip(&self.axes) {
            let stride = view.strides[dim];
            let is_inside = !self.adaptive
                && axis.output > 0
                && axis.padding == 0
                && (axis.output - 1) * axis.stride + axis.reach() <= axis.input;
            (view.sizes[dim], view.strides[dim]) =
                (axis.output, stride.checked_mul(axis.stride).filter(|_| is_inside)?);
            view = view.inserted(view.rank, axis.kernel, stride.checked_mul(axis.dilation)?).ok()?;
        }
        Some(view)
    }

    /// `dtype` is what the pooling gives.
    #[inline(never)]
    pub fn pool<const D: DTypes>(
        &self,
        call: &mut Call,
        pooling: Typed<Pooling>,
        (divisor, counts_padding): Divisor,
        dtype: DType,
        out: &View,
    ) -> Lowered {
        let (input, result) = (volume(&self.input, self.spatial)?, call.staged(out, dtype, &out.order())?);
        let strides = |view: &View| core::array::from_fn(|dim| view.strides[dim]);
        let pool = Pool {
            planes: [input.sizes[0], input.sizes[1]],
            axes: self.axes,
            adaptive: self.adaptive,
            input: strides(&input),
            output: strides(&result),
            element_bytes: [input.dtype.size(), dtype.size()],
            divisor,
            counts_padding,
            pooling: choose(pooling, input.dtype)?,
        };
        call.emit(&pool, &[input.buffer], result.buffer)?;
        call.convert::<D>(&result, out)
    }

    fn average<const D: DTypes>(&self, call: &mut Call, divisor: Divisor) -> Lowered {
        let out = self.output(call, call.count().wrapping_sub(2))?;
        self.average_into::<D>(call, divisor, &out)
    }

    pub fn average_into<const D: DTypes>(&self, call: &mut Call, divisor: Divisor, out: &View) -> Lowered {
        let Some(windows) = self.unfolded() else {
            return self.pool::<D>(call, typed!(wide volume::average), divisor, self.input.dtype, out);
        };
        let taps = windows.sizes[5..].iter().product::<usize>() as i32;
        call.reduce::<D>(typed!(wide reduce::sum), divisor.0.unwrap_or(taps), &windows, &out.with_rank(8, 5)?)
    }

    /// The values are argument `first`, and their indices follow.
    fn largest<const D: DTypes>(&self, call: &mut Call, first: usize) -> Lowered {
        let (values, indices) = (self.output(call, first)?, self.output(call, first + 1)?);
        if !call.values.is_unread(call.id(first + 1)?) {
            self.pool::<D>(call, typed!(wide volume::largest_index), (None, false), I64, &indices)?;
        }
        self.largest_into::<D>(call, &values)
    }

    pub fn largest_into<const D: DTypes>(&self, call: &mut Call, values: &View) -> Lowered {
        match self.unfolded() {
            Some(windows) => {
                call.reduce::<D>(typed!(wide reduce::largest), 1, &windows, &values.with_rank(8, 5)?)
            }
            None => {
                self.pool::<D>(call, typed!(wide volume::largest), (None, false), self.input.dtype, values)
            }
        }
    }
}

/// What an average divides by, if that is given, and whether it counts the padding otherwise.
type Divisor = (Option<i32>, bool);

pub fn average<const D: DTypes>(call: &mut Call, spatial: usize) -> Lowered {
    let divisor = (call.optional(6, |call, index| call.int(index))?, call.flag(5)?);
    Windows::sliding::<D>(call, spatial, false)?.average::<D>(call, divisor)
}

pub fn adaptive_average<const D: DTypes>(call: &mut Call, spatial: usize) -> Lowered {
    Windows::adaptive::<D>(call, spatial)?.average::<D>(call, (None, false))
}

pub fn largest<const D: DTypes>(call: &mut Call, spatial: usize) -> Lowered {
    Windows::sliding::<D>(call, spatial, true)?.largest::<D>(call, 6)
}

pub fn adaptive_largest<const D: DTypes>(call: &mut Call, spatial: usize) -> Lowered {
    Windows::adaptive::<D>(call, spatial)?.largest::<D>(call, 2)
}

pub fn largest_backward<const D: DTypes>(call: &mut Call) -> Lowered {
    let input = call.tensor(1)?;
    let out = call.output(input.shape())?;
    scatter_planes::<D>(call, &call.tensor(0)?, &call.tensor(7)?, 2, &out)
}
