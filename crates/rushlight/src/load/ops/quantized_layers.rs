//! Quantised layers with weights or windows.

use rushlight_kernels::int8::{
    AveragePool, BatchMatMul, Conv, Depthwise, Linear, MaxPool, TransposedConv, WeightLayout, sum,
};
use rushlight_kernels::{BLOCK, Block, Rescale, Scale, Window};

use super::window::{Fit, Sliding, pair};
use crate::DType::{I8, I32};
use crate::load::call::{self, Call, Lowered};
use crate::load::error::{Problem, require};
use crate::load::view::{CHANNELS_LAST, CONTIGUOUS, View};
use crate::{Buffer, Op};

const CHANNELS: &str = "its weights do not agree with its channel counts";

/// The input and output as `[batch, channel, y, x]`, whichever way the operator names them.
fn images(call: &Call) -> Result<[View; 2], Problem> {
    let images = [call.input(0, I8)?, call.output(I8)?];
    require(images.iter().all(|image| image.rank == 4), "its images do not have four dimensions")?;
    let nhwc = call.name.ends_with("_nhwc");
    Ok(images.map(|image| if nhwc { image.permuted(&[0, 3, 1, 2, 4, 5, 6, 7]) } else { image }))
}

/// Argument 1, which must be a dense constant of `rank` dimensions.
fn weights<'a>(call: &Call<'_, 'a, '_>, rank: usize) -> Result<(View, &'a [i8]), Problem> {
    let view = call.input(1, I8)?;
    require(view.rank == rank && view.is_dense_in(&CONTIGUOUS), "its weights have the wrong rank or order")?;
    Ok((view, call.constant(1, view.elements())?))
}

/// Fills the [`Block`]s of `groups` of `outputs` channels, from each channel's bias and scale.
fn blocks(
    call: &mut Call,
    [groups, outputs, depth]: [usize; 3],
    rescale: &mut Rescale,
    channel: &dyn Fn(usize) -> Result<(i32, Scale), Problem>,
) -> Result<Buffer, Problem> {
    let per_group = outputs.div_ceil(BLOCK);
    let (buffer, bytes) = call.builder.derive((groups * per_group).saturating_mul(size_of::<Block>()))?;
    let blocks: &mut [Block] = bytes.map(bytemuck::cast_slice_mut).unwrap_or_default();
    for (group, blocks) in blocks.chunks_exact_mut(per_group).enumerate() {
        for output in 0..outputs {
            let (bias, scale) = channel(group * outputs + output)?;
            rescale.admit(scale, bias, depth);
            blocks[output / BLOCK].set(output, bias, scale);
        }
    }
    Ok(buffer)
}

/// Moves the input's zero point out of the inner loop and into the bias.
fn folded_bias(bias: Option<&[i32]>, channel: usize, filter_sum: i32, zero_point: i8) -> i32 {
    bias.map_or(0, |bias| bias[channel]).wrapping_sub(filter_sum.wrapping_mul(zero_point.into()))
}

/// A convolution's quantisation, from the six arguments that start at `first`.
fn quantization(
    call: &mut Call,
    first: usize,
    shape @ [groups, outputs, _]: [usize; 3],
    filter_sum: &dyn Fn(usize) -> i32,
) -> Result<(i8, Rescale, Buffer), Problem> {
    let (zero_point, channels) = (call.offset(first)?, groups * outputs);
    let mut rescale = Rescale::new(call.int(first + 1)?, call.clamp(first + 4, first + 5)?);
    let (multipliers, shifts) =
        (call.constant::<i32>(first + 2, channels)?, call.constant::<i32>(first + 3, channels)?);
    let bias = call.optional_constant(2, channels)?;
    let blocks = blocks(call, shape, &mut rescale, &|channel| {
        let scale = call::scale(multipliers[channel].into(), shifts[channel].into())?;
        Ok((folded_bias(bias, channel, filter_sum(channel), zero_point), scale))
    })?;
    Ok((zero_point, rescale, blocks))
}

/// Weights are `[output, y, x, input]`. The dilation is argument `dilation`, and the offsets follow.
fn dense_conv(call: &mut Call, dilation: usize, fit: Fit, kernel: fn(Conv) -> Op) -> Lowered {
    let ([input, out], (filters, values)) = (images(call)?, weights(call, 4)?);
    let [channels, height, width, inputs, ..] = filters.sizes;
    let window =
        Sliding::convolution(call, [height, width], [3, dilation], false)?.over(&input, &out, fit)?;
    let groups = input.sizes[1] / inputs;
    require(
        groups * inputs == input.sizes[1] && channels == out.sizes[1] && channels % groups == 0,
        CHANNELS,
    )?;
    let (outputs, depth) = (channels / groups, values.len() / channels);
    let filter_sum = |channel: usize| sum(&values[channel * depth..][..depth]);
    let (zero_point, rescale, blocks) =
        quantization(call, dilation + 1, [groups, outputs, depth], &filter_sum)?;
    let conv = Conv::new(window, [groups, inputs, outputs], zero_point, rescale);
    call.emit_in(&CHANNELS_LAST, kernel(conv), &input, [filters.buffer, blocks], &out)
}

pub fn conv(call: &mut Call) -> Lowered {
    dense_conv(call, 5, Fit::Floor, Op::Conv)
}

pub fn transposed_conv(call: &mut Call) -> Lowered {
    let fit = Fit::Transposed { output_padding: pair(call, 5, None)? };
    dense_conv(call, 6, fit, |conv| TransposedConv::new(conv).into())
}

/// Weights are `[1, y, x, output]`.
pub fn depthwise(call: &mut Call) -> Lowered {
    let ([input, out], (filters, values)) = (images(call)?, weights(call, 4)?);
    let ([one, height, width, channels, ..], groups) = (filters.sizes, input.sizes[1]);
    let mut window =
        Sliding::convolution(call, [height, width], [3, 5], false)?.over(&input, &out, Fit::Floor)?;
    let (multiplier, taps) = (call.int::<usize>(6)?, height * width);
    require(
        one == 1 && channels == out.sizes[1] && groups.checked_mul(multiplier) == Some(channels),
        CHANNELS,
    )?;
    let filter = |channel: usize| values[channel..].iter().step_by(channels);
    let filter_sum = |channel| filter(channel).fold(0, |sum: i32, &weight| sum.wrapping_add(weight.into()));
    // Several filters on each channel make it a grouped convolution. Gathering a group's single bytes
    // is slow, so few groups do better as one dense layer whose other weights are zero.
    let merged = if multiplier > 1 && groups * multiplier <= 48 { groups } else { 1 };
    let shape = if multiplier > 1 && merged == 1 { [groups, multiplier, taps] } else { [1, channels, taps] };
    let (padding_value, rescale, blocks) = quantization(call, 7, shape, &filter_sum)?;
    if multiplier == 1 {
        // One column is the same memory as one row, and the kernels run along rows.
        if window.x.is_identity() && window.x.input == 1 {
            (window.y, window.x) = (window.x, window.y);
        }
        let depthwise = Depthwise { window, channels, padding_value, rescale };
        return call.emit_in(&CHANNELS_LAST, depthwise.into(), &input, [filters.buffer, blocks], &out);
    }
    let (transposed, bytes) = call.builder.derive(values.len().saturating_mul(merged))?;
    for (channel, row) in bytes.unwrap_or_default().chunks_exact_mut(taps * merged).enumerate() {
        let places = row[channel / multiplier % merged..].iter_mut().step_by(merged);
        places.zip(filter(channel)).for_each(|(byte, &weight)| *byte = weight as u8);
    }
    let conv = Conv::new(window, [groups / merged, merged, multiplier * merged], padding_value, rescale);
    call.emit_in(&CHANNELS_LAST, conv.into(), &input, [transposed, blocks], &out)
}

pub fn linear(call: &mut Call) -> Lowered {
    let (input, out, (matrix, values)) = (call.input(0, I8)?, call.output(I8)?, weights(call, 2)?);
    let ([outputs, inputs, ..], last) = (matrix.sizes, |view: &View| view.shape().last().copied());
    let rows = input.elements() / inputs;
    require(
        last(&input) == Some(inputs) && last(&out) == Some(outputs) && out.elements() / outputs == rows,
        CHANNELS,
    )?;
    require(call.int::<i64>(5)? == 0, "weights with a zero point are not supported")?;
    let (&[multiplier], &[shift]) = (&*call.ints(7)?, &*call.ints(8)?) else {
        return Err("it has more than one scale, which is not supported".into());
    };
    let (scale, zero_point) = (call::scale(multiplier, shift)?, call.offset(4)?);
    let mut rescale = Rescale::new(call.int(6)?, call.clamp(10, 9)?);
    // An export for Helium has folded the zero point already.
    let (bias, folded) = (call.optional_constant(2, outputs)?, call.optional_constant::<i32>(3, outputs)?);
    let bias_of = |output: usize| match folded {
        Some(folded) => folded[output],
        None => folded_bias(bias, output, sum(&values[output * inputs..][..inputs]), zero_point),
    };

    let (op, table) = if rows == 1 && Linear::suits(outputs, scale) {
        let biases = if folded.is_some() {
            call.input(3, I32)?.buffer
        } else {
            let (buffer, bytes) = call.builder.derive(outputs.saturating_mul(4))?;
            let biases: &mut [i32] = bytes.map(bytemuck::cast_slice_mut).unwrap_or_default();
            biases.iter_mut().enumerate().for_each(|(output, bias)| *bias = bias_of(output));
            buffer
        };
        let Rescale { zero_point, clamp, .. } = rescale;
        (Linear { inputs, outputs, layout: WeightLayout::Exported, scale, zero_point, clamp }.into(), biases)
    } else {
        let blocks =
            blocks(call, [1, outputs, inputs], &mut rescale, &|output| Ok((bias_of(output), scale)))?;
        (Conv::new(Window::pointwise(rows), [1, inputs, outputs], zero_point, rescale).into(), blocks)
    };
    call.emit_in(&CONTIGUOUS, op, &input, [matrix.buffer, table], &out)
}

pub fn batch_matmul(call: &mut Call) -> Lowered {
    let (left, right, out) = (call.input(0, I8)?, call.input(2, I8)?, call.output(I8)?);
    let ([batches, rows, depth, ..], columns) = (left.sizes, right.sizes[1]);
    let agree = left.rank == 3
        && right.shape() == [batches, columns, depth]
        && out.shape() == [batches, rows, columns];
    require(agree, "its matrices' shapes do not agree")?;
    let offsets = [-i32::from(call.offset(1)?), -i32::from(call.offset(3)?)];
    let product = BatchMatMul {
        batches,
        height: rows,
        columns,
        depth,
        offsets,
        scale: call.scale(5)?,
        zero_point: call.int(4)?,
    };
    let right = call.arranged(&right, &CONTIGUOUS)?;
    call.emit_in(&CONTIGUOUS, product.into(), &left, [right.buffer, Buffer::NONE], &out)
}

fn pool(call: &mut Call, ceil_mode: usize, kernel: impl Fn(Window, usize) -> Op) -> Lowered {
    let [input, out] = images(call)?;
    require(input.sizes[1] == out.sizes[1], "its input and output differ in channels")?;
    let window = Sliding::pooling(call, [1, 1])?.over(&input, &out, Fit::pooling(call, ceil_mode)?)?;
    call.emit_in(&CHANNELS_LAST, kernel(window, input.sizes[1]), &input, [Buffer::NONE; 2], &out)
}

pub fn average_pool(call: &mut Call) -> Lowered {
    pool(call, 4, |window, channels| AveragePool { window, channels }.into())
}

pub fn max_pool(call: &mut Call) -> Lowered {
    require(pair(call, 4, None)? == [1, 1], "dilation is not supported")?;
    require(call.int::<i64>(6)? == call.int::<i64>(7)?, "its input and output differ in zero point")?;
    let clamp = call.clamp(8, 9)?;
    pool(call, 5, |window, channels| MaxPool { window, channels, clamp }.into())
}
