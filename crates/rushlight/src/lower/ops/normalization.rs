//! Batch, layer and group normalisation.

use rushlight_kernels::functions as f;
use rushlight_kernels::map::Function;
use rushlight_kernels::rows::statistics;

use super::reduction::{Along, EVERY};
use crate::DType;
use crate::lower::Scalar::{self, Double, Int};
use crate::lower::compose::{RowWork, Typed, choose, parameters};
use crate::lower::dtype::typed;
use crate::lower::view::{CONTIGUOUS, View};
use crate::lower::{Call, DTypes, Lowered, Problem, require};

/// An optional argument in `dtype`, or else a number.
#[inline(never)]
fn factor<const D: DTypes>(
    call: &mut Call,
    index: usize,
    absent: i64,
    dtype: DType,
) -> Result<View, Problem> {
    match call.optional_tensor(index)? {
        Some(view) => call.cast::<D>(&view, dtype),
        None => call.literal(Int(absent), dtype),
    }
}

/// A vector as dimension 1 of `input`.
fn for_channels(vector: &View, input: &View) -> Result<View, Problem> {
    vector.with_rank(input.rank.saturating_sub(1), 1)
}

/// A temporary of the second operand's shape.
#[inline(never)]
fn combine(
    call: &mut Call,
    function: Typed<Function>,
    numbers: &[Scalar],
    operands: [&View; 2],
) -> Result<View, Problem> {
    let result = call.temporary(operands[1].dtype, operands[1].shape(), &CONTIGUOUS)?;
    call.map(choose(function, result.dtype)?, parameters(numbers, result.dtype), &operands, &result)?;
    Ok(result)
}

#[inline(never)]
fn scale_channels<const D: DTypes>(
    call: &mut Call,
    input: &View,
    [scale, shift]: [&View; 2],
    out: &View,
) -> Lowered {
    let operands =
        [&call.cast::<D>(input, scale.dtype)?, &for_channels(scale, input)?, &for_channels(shift, input)?];
    call.map_as::<D>(choose(typed!(real f::multiply_add), scale.dtype)?, [0; 3], &operands, scale.dtype, out)
}

/// With the weight and bias in arguments 1 and 2.
#[inline(never)]
fn normalize_channels<const D: DTypes>(
    call: &mut Call,
    [mean, variance]: [&View; 2],
    epsilon: Scalar,
    out: &View,
) -> Lowered {
    let (input, dtype) = (call.tensor(0)?, mean.dtype);
    require(input.rank >= 2, "its input has no channel dimension")?;
    let (weight, bias) = (factor::<D>(call, 1, 1, dtype)?, factor::<D>(call, 2, 0, dtype)?);
    let scale = combine(call, typed!(real f::over_deviation), &[epsilon], [&weight, variance])?;
    let scaled_mean = combine(call, typed!(real f::mul), &[], [mean, &scale])?;
    let shift = combine(call, typed!(real f::blend), &[Int(1), Int(-1)], [&bias, &scaled_mean])?;
    scale_channels::<D>(call, &input, [&scale, &shift], out)
}

/// By the statistics in arguments 3 and 4. Epsilon is at `epsilon`, and the output follows it.
pub fn batch_norm<const D: DTypes>(call: &mut Call, epsilon: usize) -> Lowered {
    let input = call.tensor(0)?;
    let (out, dtype) = (call.output_at(epsilon + 1, input.shape())?, input.dtype.wide());
    let statistics = [&factor::<D>(call, 3, 0, dtype)?, &factor::<D>(call, 4, 1, dtype)?];
    normalize_channels::<D>(call, statistics, call.scalar(epsilon)?, &out)
}

/// Gives the mean and variance of each line, after saving the mean and the inverse deviation in two outputs.
#[inline(never)]
fn save_statistics<const D: DTypes>(
    call: &mut Call,
    along: &Along,
    epsilon: Scalar,
    outputs: [View; 2],
) -> Result<[View; 2], Problem> {
    let (dtype, shape) = (along.input.dtype.wide(), outputs[0].shape());
    let [mean, variance] =
        [call.temporary(dtype, shape, &CONTIGUOUS)?, call.temporary(dtype, shape, &CONTIGUOUS)?];
    along.mean::<D>(call, &mean)?;
    along.variance::<D>(call, 0.0, &variance)?;
    call.convert::<D>(&mean, &outputs[0])?;
    let one = call.literal(Int(1), dtype)?;
    call.map_as::<D>(
        choose(typed!(real f::over_deviation), dtype)?,
        parameters(&[epsilon], dtype),
        &[&one, &variance],
        dtype,
        &outputs[1],
    )?;
    Ok([mean, variance])
}

/// By the batch's own statistics, if argument `training` says so. With `tracks`, arguments 3 and 4 follow them.
pub fn batch_norm_training<const D: DTypes>(call: &mut Call, training: usize, tracks: bool) -> Lowered {
    if tracks && !call.flag(training)? {
        return batch_norm::<D>(call, training + 2);
    }
    let (input, momentum, epsilon) =
        (call.tensor(0)?, call.number(training + 1)?, call.scalar(training + 2)?);
    let (along, out) = (Along { input, dims: EVERY & !2 }, call.output_at(training + 3, input.shape())?);
    let saved = [along.output(call, training + 4, false)?, along.output(call, training + 5, false)?];
    let [mean, variance] =
        save_statistics::<D>(call, &along, epsilon, saved)?.map(|view| view.reshaped(&[input.sizes[1]]));
    let (statistics, terms) = ([mean?, variance?], along.width() as f64);
    for (index, gain) in [1.0, terms / (terms - 1.0)].into_iter().enumerate().filter(|_| tracks) {
        let (running, old) = (call.tensor(3 + index)?, factor::<D>(call, 3 + index, 0, input.dtype.wide())?);
        let new = combine(
            call,
            typed!(real f::blend),
            &[Double(1.0 - momentum), Double(momentum * gain)],
            [&old, &statistics[index]],
        )?;
        call.convert::<D>(&new, &running)?;
    }
    normalize_channels::<D>(call, statistics.each_ref(), epsilon, &out)
}

/// Of the two statistics that are saved from argument `first` on.
fn are_unread(call: &Call, first: usize) -> Result<bool, Problem> {
    Ok(call.values.is_unread(call.id(first)?) && call.values.is_unread(call.id(first + 1)?))
}

fn normalizing<const D: DTypes>(epsilon: Scalar, dtype: DType) -> Result<RowWork, Problem> {
    let function = choose(typed!(real statistics::normalize), dtype)?;
    Ok(RowWork { parameters: parameters(&[epsilon], dtype), shared: 0b110, ..RowWork::new(function) })
}

pub fn layer_norm<const D: DTypes>(call: &mut Call) -> Lowered {
    let (input, shape, epsilon) = (call.tensor(0)?, call.sizes(1)?, call.scalar(4)?);
    require(
        !shape.is_empty() && input.shape().ends_with(&shape),
        "its input does not end in the shape that it normalises",
    )?;
    let (along, dtype) = (Along { input, dims: EVERY << (input.rank - shape.len()) }, input.dtype.wide());
    let (out, lines, line) = (
        call.output_at(5, input.shape())?,
        along.lines::<D>(call, dtype)?,
        View::new(dtype, &shape, &CONTIGUOUS)?,
    );
    let (mut operands, count) = ([lines.view; 3], if call.is_none(2)? && call.is_none(3)? { 1 } else { 3 });
    for (index, absent) in [(1, 1), (2, 0)].into_iter().take(count - 1) {
        let factor = factor::<D>(call, 1 + index, absent, dtype)?;
        operands[index] = call.arranged(&factor.broadcast_to(&line)?, &CONTIGUOUS)?;
    }
    call.rows_as::<D>(
        normalizing::<D>(epsilon, dtype)?,
        lines.count,
        &operands.each_ref()[..count],
        dtype,
        &lines.order,
        &out,
    )?;
    if are_unread(call, 6)? {
        return Ok(());
    }
    let saved = [along.output(call, 6, true)?, along.output(call, 7, true)?];
    save_statistics::<D>(call, &Along { input: lines.view, ..along }, epsilon, saved).map(drop)
}

pub fn group_norm<const D: DTypes>(call: &mut Call) -> Lowered {
    let (input, groups, epsilon) = (call.tensor(0)?, call.int::<usize>(6)?, call.scalar(7)?);
    require(
        input.rank >= 2 && groups > 0 && input.sizes[1].is_multiple_of(groups),
        "its groups do not divide its channels",
    )?;
    let (out, dtype, batches) = (call.output_at(8, input.shape())?, input.dtype.wide(), input.sizes[0]);
    let width = input.removed(0).elements() / groups;
    let lines = call.prepared::<D>(&input, dtype, &CONTIGUOUS)?.reshaped(&[batches, groups, width])?;
    let normalized = call.temporary(dtype, input.shape(), &CONTIGUOUS)?;
    call.rows(normalizing::<D>(epsilon, dtype)?, batches * groups, &[&lines], &normalized)?;
    let factors = [factor::<D>(call, 1, 1, dtype)?, factor::<D>(call, 2, 0, dtype)?];
    scale_channels::<D>(call, &normalized, factors.each_ref(), &out)?;
    if are_unread(call, 9)? {
        return Ok(());
    }
    let along = Along { input: lines, dims: 0b100 };
    let saved = [along.output(call, 9, false)?, along.output(call, 10, false)?];
    save_statistics::<D>(call, &along, epsilon, saved).map(drop)
}
