//! Pooling and resizing.

use rushlight_kernels::int8::{AveragePool, MaxPool};
use rushlight_kernels::rows::resize::{self, Ratio};
use rushlight_kernels::{Clamp, routine, volume};

use super::Tosa;
use super::layers::{channels_first, sliding};
use crate::Buffer;
use crate::DType::*;
use crate::lower::arguments::Ints;
use crate::lower::compose::RowWork;
use crate::lower::dtype::{typed, with_type};
use crate::lower::ops::pooling::Windows;
use crate::lower::ops::window::{self, Fit, flat};
use crate::lower::view::CHANNELS_LAST;
use crate::lower::{CONTIGUOUS, DTypes, Emitted, Lowered, Problem, require};

impl Tosa<'_, '_> {
    /// The kernel, the stride and the padding.
    #[inline(never)]
    fn pooling_window(&self) -> Result<[Ints; 3], Problem> {
        if self.operator.is_some_and(|operator| operator.has_window_operands()) {
            let first = self.operand_count().saturating_sub(3);
            return Ok([self.ints(first, 2)?, self.ints(first + 1, 2)?, self.ints(first + 2, 4)?]);
        }
        let all = self.attributes();
        Ok([all.kernel, all.stride, all.pad].map(super::layers::ints))
    }

    #[inline(never)]
    pub(super) fn pool<const D: DTypes>(&mut self, averages: bool) -> Lowered {
        let ([kernel, stride, pad], input) = (self.pooling_window()?, self.input::<D>(0)?);
        let (sliding, input) = (sliding(2, [&kernel, &stride, &pad, &[1, 1]])?, channels_first(&input, 2)?);
        let is_inside = |side: &[i64; 3]| side.iter().zip(sliding.kernel).all(|(&pad, kernel)| pad < kernel);
        require(sliding.padding.iter().all(is_inside), "its padding is as large as its window")?;
        let axes = sliding.over(&window::volume(&input, 2)?, Fit::Floor)?;
        let ([batches, channels, ..], window) = (input.sizes, flat(&input, axes));
        let out =
            self.output(input.dtype, &[batches, window.y.output, window.x.output, channels], &CONTIGUOUS)?;
        let out = channels_first(&out, 2)?;
        let [before, after] =
            if averages { [self.zero_point(1, &input)?, self.zero_point(2, &out)?] } else { [0; 2] };
        if input.dtype == I8 && before == after {
            let (average, maximum) = (
                AveragePool { window, channels, zero_point: before },
                MaxPool { window, channels, clamp: Clamp::NONE },
            );
            let kernel: &dyn Emitted = if averages { &average } else { &maximum };
            return self.call.emit_in(&CHANNELS_LAST, kernel, &input, [Buffer::NONE; 2], &out);
        }
        let (dtype, out) = (input.dtype.wide(), window::volume(&out, 2)?);
        let input = if dtype == I32 {
            self.centred::<D>(&input, before, I32, &CHANNELS_LAST)?
        } else {
            self.call.cast::<D>(&input, dtype)?
        };
        let windows = Windows { input, spatial: 2, axes, adaptive: false };
        match (averages, dtype) {
            (true, I32) => {
                let centred = self.call.temporary(I32, out.shape(), &out.order())?;
                windows.pool::<D>(
                    self.call,
                    |_| Some(routine!(volume::rounded_average)),
                    (None, false),
                    I32,
                    &centred,
                )?;
                self.scale_all::<D>(&centred, [1 << 30, 30], [0, after], &out)
            }
            (true, _) => windows.average_into::<D>(self.call, (None, false), &out),
            (false, F32) if self.attributes().ignores_nan => {
                windows.pool::<D>(self.call, typed!([F32] volume::largest_number), (None, false), F32, &out)
            }
            (false, _) => windows.largest_into::<D>(self.call, &out),
        }
    }

    #[inline(never)]
    pub(super) fn resize<const D: DTypes>(&mut self) -> Lowered {
        let (input, is_bilinear) = (self.input::<D>(0)?, self.attributes().is_bilinear);
        let (scale, offset, border) = (self.ints(1, 4)?, self.ints(2, 2)?, self.ints(3, 2)?);
        require(input.rank == 4, "its images do not have four dimensions")?;
        let ([batches, height, width, channels, ..], mut sizes, mut parameters) =
            (input.sizes, [0; 2], [0; 3]);
        for (axis, size) in [height, width].into_iter().enumerate() {
            let [numerator, denominator] =
                [0, 1].map(|part| u16::try_from(scale[2 * axis + part]).unwrap_or(0));
            let reach = (size as i64 - 1) * i64::from(numerator) - offset[axis] + border[axis];
            require(
                numerator > 0 && denominator > 0 && (0..1 << 30).contains(&reach),
                "its scale is out of range",
            )?;
            sizes[axis] = reach as usize / usize::from(denominator) + 1;
            parameters[axis] = bytemuck::cast(Ratio { numerator, denominator, offset: offset[axis] as i32 });
        }
        let (function, from, gives) = match input.dtype {
            dtype if !is_bilinear => (Some(routine!(resize::nearest)), dtype, dtype),
            I8 => (Some(routine!(resize::blend_integers::<i8, i32>)), I8, I32),
            I16 => (with_type!(D, I64, [I64], O => routine!(resize::blend_integers::<i16, O>)), I16, I64),
            dtype => (dtype.is_float().then(|| routine!(resize::blend_floats)), F32, F32),
        };
        let (function, dtype) =
            (function.ok_or(Problem::DType(input.dtype))?, if gives == F32 { input.dtype } else { gives });
        let input = self.call.prepared::<D>(&input, from, &CONTIGUOUS)?;
        let out = self.output(dtype, &[batches, sizes[0], sizes[1], channels], &CONTIGUOUS)?;
        let pixel = if is_bilinear { channels } else { channels * from.size() };
        let work = RowWork { sizes: [height, width, pixel, sizes[1]], parameters, ..RowWork::new(function) };
        self.call.rows_as::<D>(work, batches, &[&input], gives, &CONTIGUOUS, &out)
    }
}
