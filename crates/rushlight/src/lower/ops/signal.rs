//! Resizing and sampling images, the Fourier transform, and distances.

use core::f64::consts::TAU;

use rushlight_kernels::functions as f;
use rushlight_kernels::number::Real;
use rushlight_kernels::resample::{self, Filter, Resample};
use rushlight_kernels::rows::{signal, statistics};

use super::indexing::pick;
use crate::DType::{C64, C128, F32, I32};
use crate::lower::Scalar::{self, Double, Int};
use crate::lower::compose::{RowWork, choose, parameters};
use crate::lower::dtype::typed;
use crate::lower::view::{CONTIGUOUS, Shape, TOO_MANY_DIMENSIONS, View, broadcast, dimension, walk};
use crate::lower::{Call, DTypes, Lowered, Problem, require};

/// The outputs for each input along the last two dimensions, where the call gives that.
type Factors = [Option<f64>; 2];

/// From the size in argument 1, or else the factors.
fn resized(call: &mut Call, input: &View, factors: Factors) -> Result<View, Problem> {
    require(input.rank == 4 && input.sizes[2] * input.sizes[3] > 0, "its input is not a batch of images")?;
    let [height, width] = match (&*call.sizes(1)?, factors) {
        (&[height, width], _) => [height, width],
        (_, [Some(down), Some(across)]) => {
            [(input.sizes[2] as f64 * down) as usize, (input.sizes[3] as f64 * across) as usize]
        }
        _ => return Err("it has neither an output size nor scale factors".into()),
    };
    call.output(&[input.sizes[0], input.sizes[1], height, width])
}

pub fn listed_factors(call: &Call, index: usize) -> Result<Factors, Problem> {
    if call.is_none(index)? {
        Ok([None; 2])
    } else {
        Ok([Some(call.scalar_item(index, 0)?.get()), Some(call.scalar_item(index, 1)?.get())])
    }
}

pub fn separate_factors(call: &Call) -> Result<Factors, Problem> {
    let [down, across] = [3, 4].map(|index| call.optional(index, |call, index| call.number(index)));
    Ok([down?, across?])
}

/// Inputs for each output.
fn scale(factor: Option<f64>, inputs: usize, outputs: usize) -> f64 {
    factor.filter(|&factor| factor > 0.0).map_or(inputs as f64 / outputs as f64, |factor| 1.0 / factor)
}

pub fn nearest(call: &mut Call) -> Lowered {
    let (input, factors) = (call.tensor(0)?, listed_factors(call, 2)?);
    let out = resized(call, &input, factors)?;
    let scales = [2, 3].map(|dim| match (input.sizes[dim], out.sizes[dim]) {
        (inputs, outputs) if outputs == inputs || outputs == 2 * inputs => inputs as f32 / outputs as f32,
        (inputs, outputs) => scale(factors[dim - 2], inputs, outputs) as f32,
    });
    let index = |dim: usize, at: usize| (at as f32 * scales[dim - 2]) as usize;
    let [down, across] = [2, 3].map(|dim| {
        let times = out.sizes[dim] / input.sizes[dim];
        (times * input.sizes[dim] == out.sizes[dim]
            && (0..out.sizes[dim]).all(|at| index(dim, at) == at / times))
        .then_some(times)
    });
    call.allow(4 * (out.sizes[2] + 1) * (out.sizes[3] + 1));
    match down.zip(across) {
        Some((down, across)) => call.copy_into(
            &input.inserted(4, across, 0)?.inserted(3, down, 0)?,
            &out.split(3, across)?.split(2, down)?,
            &out,
            false,
        ),
        None => pick(call, &input, 0b1100, &index, &out),
    }
}

pub fn interpolate<const D: DTypes>(call: &mut Call, filter: Filter, factors: Factors) -> Lowered {
    let (input, aligns_corners) = (call.tensor(0)?, call.flag(2)?);
    let (out, dtype) =
        (resized(call, &input, factors)?, if input.dtype.is_float() { input.dtype.wide() } else { F32 });
    let mut image = call.cast::<D>(&input, dtype)?;
    let widths = [
        input.elements() / input.sizes[3],
        out.elements() / out.sizes[3] * if out.dtype == dtype { 0 } else { 3 },
    ];
    call.allow((widths[0] + widths[1]).saturating_mul(out.sizes[3] * dtype.size()));
    for dim in [3, 2].into_iter().filter(|&dim| input.sizes[dim] != out.sizes[dim]) {
        let sizes @ [outputs, inputs] = [out.sizes[dim], input.sizes[dim]];
        let scale = match aligns_corners {
            true if outputs == 1 => 0.0,
            true => scale(None, inputs - 1, outputs - 1),
            false => scale(factors[dim - 2], inputs, outputs),
        };
        let shape = image.shape_with(dim, outputs);
        let next = if out.dtype == dtype && *shape == *out.shape() {
            out
        } else {
            call.temporary(dtype, &shape, &out.order())?
        };
        let resample = Resample {
            walk: walk([&next.removed(dim), &image.removed(dim)]).with_long_runs(),
            sizes,
            strides: [next.strides[dim], image.strides[dim]],
            element_bytes: dtype.size(),
            filter,
            aligns_corners,
            scale: Double(scale).bits(dtype),
            routine: choose(typed!(real resample::resample), dtype)?,
        };
        call.emit(&resample, &[image.buffer], next.buffer)?;
        image = next;
    }
    if out.dtype.is_float() {
        return call.convert::<D>(&image, &out);
    }
    // Bytes round to the nearest, and an overshoot must not wrap.
    let (rounded, limits) =
        (call.temporary(F32, out.shape(), &out.order())?, parameters(&[Int(0), Int(255)], F32));
    call.map(choose(typed!([F32] f::round), F32)?, [0; 3], &[&image], &rounded)?;
    require(out.dtype == crate::DType::U8, "of the integers, it takes only uint8")?;
    call.map_as::<D>(choose(typed!([F32] f::clamp), F32)?, limits, &[&rounded], F32, &out)
}

pub fn sample_grid<const D: DTypes>(call: &mut Call) -> Lowered {
    let (input, grid) = (call.tensor(0)?, call.tensor(1)?);
    let (&[batches, channels, height, width], &[grids, rows, columns, 2]) = (input.shape(), grid.shape())
    else {
        return Err("it needs a batch of images and a batch of grids".into());
    };
    let (out, dtype) = (call.output(&[batches, channels, rows, columns])?, input.dtype.wide());
    require(grids == batches && height * width > 0, "its grids do not suit its images")?;
    let work = RowWork {
        sizes: [height, width, 0, 0],
        parameters: parameters(&[call.scalar(2)?, call.scalar(3)?, call.scalar(4)?], I32),
        ..RowWork::new(choose(typed!(real signal::sample_grid), dtype)?)
    };
    let operands =
        [call.prepared::<D>(&input, dtype, &CONTIGUOUS)?, call.prepared::<D>(&grid, dtype, &CONTIGUOUS)?];
    call.rows_as::<D>(work, batches, &operands.each_ref(), dtype, &CONTIGUOUS, &out)
}

/// Of a real tensor, along each listed dimension. Only half of the last may be wanted.
pub fn fourier<const D: DTypes>(call: &mut Call) -> Lowered {
    let (input, dims, normalization) = (call.tensor(0)?, call.ints(1)?, call.int::<u8>(2)?);
    let (last, real) = (
        dimension(input.rank, *dims.last().ok_or("it has no dimensions to transform")?)?,
        input.dtype.wide(),
    );
    let kept = if call.flag(3)? { input.sizes[last] / 2 + 1 } else { input.sizes[last] };
    let out = call.typed_output(if real == F32 { C64 } else { C128 }, &input.shape_with(last, kept))?;
    require(input.elements() > 0, "its input is empty")?;
    let (input, mut signal) = (
        call.cast::<D>(&input, real)?,
        call.temporary(out.dtype, input.shape(), &input.order_ending_in(1 << last))?,
    );
    call.fill(Int(0), &signal)?;
    call.copy_into(&input, &signal.real()?, &signal.parts()?, true)?;
    for &dim in dims.iter().rev() {
        let dim = dimension(input.rank, dim)?;
        let (len, order) = (input.sizes[dim], signal.order_ending_in(1 << dim));
        let angle = |part: usize| -TAU * (part / 2) as f64 / len as f64;
        let roots = call.table(real, 2 * len, &|part| {
            Double(if part % 2 == 0 { Real::cos(angle(part)) } else { Real::sin(angle(part)) }).bits(real)
        })?;
        let divisor = [1.0, Real::sqrt(len as f64), len as f64][usize::from(normalization.min(2))];
        let work = RowWork {
            parameters: parameters(&[Double(1.0 / divisor)], real),
            scratch_bytes: (2 * len).saturating_mul(out.dtype.size()),
            shared: 0b10,
            ..RowWork::new(choose(typed!(real signal::fourier), real)?)
        };
        let (lines, spectrum) =
            (call.arranged(&signal, &order)?, call.temporary(out.dtype, signal.shape(), &order)?);
        call.rows(work, signal.elements() / len, &[&lines, &roots], &spectrum)?;
        signal = spectrum.narrowed(last, 0, kept)?;
    }
    call.copy(&signal, &out)
}

/// Between batches of points, or with `within` between each point of one set and those after it.
fn distances<const D: DTypes>(
    call: &mut Call,
    batch: &[usize],
    points: [View; 2],
    power: Scalar,
    within: bool,
    out: &View,
) -> Lowered {
    let (dtype, mut operands, mut sizes) = (out.dtype.wide(), points, [0, 0, 0, within.into()]);
    for (index, view) in operands.iter_mut().enumerate() {
        let mut shape = Shape::from_slice(batch).map_err(|_| TOO_MANY_DIMENSIONS)?;
        shape.extend_from_slice(&view.shape()[view.rank - 2..]).map_err(|_| TOO_MANY_DIMENSIONS)?;
        (sizes[index], sizes[2]) = (view.sizes[view.rank - 2], view.sizes[view.rank - 1]);
        *view = call.prepared::<D>(
            &view.broadcast_to(&View::new(dtype, &shape, &CONTIGUOUS)?)?,
            dtype,
            &CONTIGUOUS,
        )?;
    }
    let work = RowWork {
        sizes,
        parameters: parameters(&[power], dtype),
        ..RowWork::new(choose(typed!(real statistics::distances), dtype)?)
    };
    call.rows_as::<D>(work, batch.iter().product(), &operands.each_ref(), dtype, &CONTIGUOUS, out)
}

pub fn distances_between<const D: DTypes>(call: &mut Call) -> Lowered {
    let (points @ [a, b], mut batch) = ([call.tensor(0)?, call.tensor(1)?], Shape::new());
    require(
        a.rank >= 2 && b.rank >= 2 && a.shape().last() == b.shape().last(),
        "its points differ in length",
    )?;
    points.iter().try_for_each(|view| broadcast(&mut batch, &view.shape()[..view.rank - 2]))?;
    let out = call.output(
        &batch.iter().copied().chain(points.map(|view| view.sizes[view.rank - 2])).collect::<Shape>(),
    )?;
    distances::<D>(call, &batch, points, call.scalar(2)?, false, &out)
}

pub fn distances_within<const D: DTypes>(call: &mut Call) -> Lowered {
    let points = call.tensor(0)?;
    require(points.rank == 2, "its input is not a matrix")?;
    let out = call.output(&[points.sizes[0].saturating_mul(points.sizes[0].saturating_sub(1)) / 2])?;
    distances::<D>(call, &[], [points; 2], call.scalar(1)?, true, &out)
}
