//! The `cortex_m` layers with weights or windows.

use rushlight_kernels::int8::{
    AveragePool, BatchMatMul, Conv, Depthwise, Linear, Matrix, MaxPool, TransposedConv, sum,
};
use rushlight_kernels::{BLOCK, Block, Clamp, Rescale, Scale, Window};

use super::int8::scale;
use super::window::{Fit, Sliding, flat, triple, volume};
use crate::Buffer;
use crate::DType::{I8, I32};
use crate::lower::view::{CHANNELS_LAST, CONTIGUOUS, View};
use crate::lower::{Call, Emitted, Lowered, Problem, require};

const CHANNELS: &str = "its weights do not agree with its channel counts";

/// How an operator names its images' dimensions.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    Nchw,
    Nhwc,
}

/// An int32 constant, wherever it lies.
type Words<'a> = &'a [[u8; 4]];

/// The input and output as `[batch, channel, y, x]`, and the window. Without `channels`, the input's carry over.
#[inline(never)]
fn images(
    call: &mut Call,
    naming: Naming,
    sliding: &Sliding,
    fit: Fit,
    channels: Option<usize>,
) -> Result<(View, View, Window), Problem> {
    let named =
        |view: View| if naming == Naming::Nhwc { view.permuted(&[0, 3, 1, 2, 4, 5, 6, 7]) } else { view };
    let input = named(call.input(0, I8)?);
    require(input.rank == 4, "its images do not have four dimensions")?;
    let (window, channels) =
        (flat(&input, sliding.over(&volume(&input, 2)?, fit)?), channels.unwrap_or(input.sizes[1]));
    let Window { batches, y, x } = window;
    let shape = if naming == Naming::Nhwc {
        [batches, y.output, x.output, channels]
    } else {
        [batches, channels, y.output, x.output]
    };
    Ok((input, named(call.typed_output(I8, &shape)?), window))
}

fn optional_words<'a>(call: &Call<'a>, index: usize, count: usize) -> Result<Option<Words<'a>>, Problem> {
    if call.is_none(index)? { Ok(None) } else { call.constant(index, I32, count).map(Some) }
}

/// Argument 1, which must be a dense constant of `rank` dimensions.
fn weights<'a>(call: &Call<'a>, rank: usize) -> Result<(View, &'a [i8]), Problem> {
    let view = call.input(1, I8)?;
    require(view.rank == rank && view.is_dense_in(&CONTIGUOUS), "its weights have the wrong rank or order")?;
    Ok((view, bytemuck::cast_slice(call.constant::<1>(1, I8, view.elements())?)))
}

/// Fills the [`Block`]s of `groups` of `outputs` channels, from each channel's bias and scale.
pub fn blocks(
    call: &mut Call,
    [groups, outputs, depth]: [usize; 3],
    rescale: &mut Rescale,
    channel: &dyn Fn(usize) -> Result<(i32, Scale), Problem>,
) -> Result<Buffer, Problem> {
    let per_group = outputs.div_ceil(BLOCK);
    let (buffer, bytes) = call.derive((groups * per_group).saturating_mul(size_of::<Block>()))?;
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
fn folded_bias(bias: Option<Words>, channel: usize, filter_sum: i32, zero_point: i8) -> i32 {
    bias.map_or(0, |bias| i32::from_le_bytes(bias[channel]))
        .wrapping_sub(filter_sum.wrapping_mul(zero_point.into()))
}

/// A convolution's quantisation, from the six arguments that start at `first`.
fn quantization(
    call: &mut Call,
    first: usize,
    shape @ [groups, outputs, _]: [usize; 3],
    filter_sum: &dyn Fn(usize) -> i32,
) -> Quantization {
    let (zero_point, channels) = (call.offset(first)?, groups * outputs);
    let mut rescale = Rescale::new(call.int(first + 1)?, call.clamp(first + 4, first + 5)?);
    let (multipliers, shifts) =
        (call.constant(first + 2, I32, channels)?, call.constant(first + 3, I32, channels)?);
    let bias = optional_words(call, 2, channels)?;
    let blocks = blocks(call, shape, &mut rescale, &|channel| {
        let scale = scale(
            i32::from_le_bytes(multipliers[channel]).into(),
            i32::from_le_bytes(shifts[channel]).into(),
        )?;
        Ok((folded_bias(bias, channel, filter_sum(channel), zero_point), scale))
    })?;
    Ok((zero_point, rescale, blocks))
}

/// Weights are `[output, y, x, input]`. The dilation is argument `dilation`, and the offsets follow.
fn dense_conv(
    call: &mut Call,
    naming: Naming,
    dilation: usize,
    fit: Fit,
) -> Result<(Conv, [View; 2], [Buffer; 2]), Problem> {
    let (filters, values) = weights(call, 4)?;
    let [channels, height, width, inputs, ..] = filters.sizes;
    let sliding = Sliding::convolution(call, [1, height, width], [3, dilation], 2)?;
    let (input, out, window) = images(call, naming, &sliding, fit, Some(channels))?;
    let groups = input.sizes[1] / inputs;
    require(groups * inputs == input.sizes[1] && channels % groups == 0, CHANNELS)?;
    let (outputs, depth) = (channels / groups, values.len() / channels);
    let filter_sum = |channel: usize| sum(&values[channel * depth..][..depth]);
    let (zero_point, rescale, blocks) =
        quantization(call, dilation + 1, [groups, outputs, depth], &filter_sum)?;
    let conv = Conv::new(window, [groups, inputs, outputs], zero_point, rescale);
    Ok((conv, [input, out], [filters.buffer, blocks]))
}

pub fn conv(call: &mut Call, naming: Naming) -> Lowered {
    let (conv, [input, out], constants) = dense_conv(call, naming, 5, Fit::Floor)?;
    call.emit_in(&CHANNELS_LAST, &conv, &input, constants, &out)
}

pub fn transposed_conv(call: &mut Call, naming: Naming) -> Lowered {
    let fit = Fit::Transposed { output_padding: triple(call, 5, 2, 0)? };
    let (conv, [input, out], constants) = dense_conv(call, naming, 6, fit)?;
    call.emit_in(&CHANNELS_LAST, &TransposedConv::new(conv), &input, constants, &out)
}

/// Weights are `[1, y, x, output]`.
pub fn depthwise(call: &mut Call, naming: Naming) -> Lowered {
    let (filters, values) = weights(call, 4)?;
    let [one, height, width, channels, ..] = filters.sizes;
    let sliding = Sliding::convolution(call, [1, height, width], [3, 5], 2)?;
    let (input, out, window) = images(call, naming, &sliding, Fit::Floor, Some(channels))?;
    require(one == 1 && input.sizes[1].checked_mul(call.int(6)?) == Some(channels), CHANNELS)?;
    let filter = |channel: usize| values[channel..].iter().step_by(channels).copied();
    depthwise_layer(call, [input, out], window, (filters.buffer, filter), |call, shape, filter_sum| {
        quantization(call, 7, shape, filter_sum)
    })
}

/// The input's zero point, what follows the scaling, and the [`Block`]s.
type Quantization = Result<(i8, Rescale, Buffer), Problem>;

/// `filter` gives an output channel's weights. `quantization` is told the shape for [`blocks`], and each filter's sum.
pub fn depthwise_layer<Filter: Iterator<Item = i8>>(
    call: &mut Call,
    [input, out]: [View; 2],
    mut window: Window,
    (weights, filter): (Buffer, impl Fn(usize) -> Filter),
    quantization: impl FnOnce(&mut Call, [usize; 3], &dyn Fn(usize) -> i32) -> Quantization,
) -> Lowered {
    let (groups, channels, taps) = (input.sizes[1], out.sizes[1], window.taps());
    let multiplier = channels / groups;
    let filter_sum = |channel| filter(channel).fold(0, |sum: i32, weight| sum.wrapping_add(weight.into()));
    // Several filters on each channel make it a grouped convolution. Gathering a group's single bytes
    // is slow, so few groups do better as one dense layer whose other weights are zero.
    let merged = if multiplier > 1 && groups * multiplier <= 48 { groups } else { 1 };
    let shape = if multiplier > 1 && merged == 1 { [groups, multiplier, taps] } else { [1, channels, taps] };
    let (padding_value, rescale, blocks) = quantization(call, shape, &filter_sum)?;
    if multiplier == 1 {
        // One column is the same memory as one row, and the kernels run along rows.
        if window.x.is_identity() && window.x.input == 1 {
            (window.y, window.x) = (window.x, window.y);
        }
        let depthwise = Depthwise { window, channels, padding_value, rescale };
        return call.emit_in(&CHANNELS_LAST, &depthwise, &input, [weights, blocks], &out);
    }
    let (transposed, bytes) = call.derive((channels * taps).saturating_mul(merged))?;
    for (channel, row) in bytes.unwrap_or_default().chunks_exact_mut(taps * merged).enumerate() {
        let places = row[channel / multiplier % merged..].iter_mut().step_by(merged);
        places.zip(filter(channel)).for_each(|(byte, weight)| *byte = weight as u8);
    }
    let conv = Conv::new(window, [groups / merged, merged, multiplier * merged], padding_value, rescale);
    call.emit_in(&CHANNELS_LAST, &conv, &input, [transposed, blocks], &out)
}

pub fn linear(call: &mut Call) -> Lowered {
    let (input, (matrix, values)) = (call.input(0, I8)?, weights(call, 2)?);
    let [outputs, inputs, ..] = matrix.sizes;
    require(input.shape().last() == Some(&inputs), CHANNELS)?;
    let (out, rows) =
        (call.typed_output(I8, &input.shape_with(input.rank - 1, outputs))?, input.elements() / inputs);
    require(call.int::<i64>(5)? == 0, "weights with a zero point are not supported")?;
    let (&[multiplier], &[shift]) = (&*call.ints(7)?, &*call.ints(8)?) else {
        return Err("it has more than one scale, which is not supported".into());
    };
    let (scale, zero_point) = (scale(multiplier, shift)?, call.offset(4)?);
    let mut rescale = Rescale::new(call.int(6)?, call.clamp(10, 9)?);
    // An export for Helium has folded the zero point already.
    let (bias, folded) = (optional_words(call, 2, outputs)?, optional_words(call, 3, outputs)?);
    let bias_of = |output: usize| match folded {
        Some(folded) => i32::from_le_bytes(folded[output]),
        None => folded_bias(bias, output, sum(&values[output * inputs..][..inputs]), zero_point),
    };

    if rows == 1 && Linear::suits(outputs, scale) {
        let biases = if folded.is_some() {
            call.input(3, I32)?.buffer
        } else {
            let (buffer, bytes) = call.derive(outputs.saturating_mul(4))?;
            let biases: &mut [i32] = bytes.map(bytemuck::cast_slice_mut).unwrap_or_default();
            biases.iter_mut().enumerate().for_each(|(output, bias)| *bias = bias_of(output));
            buffer
        };
        let Rescale { zero_point, clamp, .. } = rescale;
        let linear = Linear { matrix: Matrix::new(inputs, outputs), scale, zero_point, clamp };
        return call.emit_in(&CONTIGUOUS, &linear, &input, [matrix.buffer, biases], &out);
    }
    let blocks = blocks(call, [1, outputs, inputs], &mut rescale, &|output| Ok((bias_of(output), scale)))?;
    let conv = Conv::new(Window::pointwise(rows), [1, inputs, outputs], zero_point, rescale);
    call.emit_in(&CONTIGUOUS, &conv, &input, [matrix.buffer, blocks], &out)
}

pub fn batch_matmul(call: &mut Call) -> Lowered {
    let (left, right) = (call.input(0, I8)?, call.input(2, I8)?);
    let ([batches, rows, depth, ..], columns) = (left.sizes, right.sizes[1]);
    require(
        left.rank == 3 && right.shape() == [batches, columns, depth],
        "its matrices' shapes do not agree",
    )?;
    let out = call.typed_output(I8, &[batches, rows, columns])?;
    let offsets = [-i32::from(call.offset(1)?), -i32::from(call.offset(3)?)];
    let product = BatchMatMul {
        batches,
        height: rows,
        columns,
        depth,
        offsets,
        scale: call.scale(5)?,
        rescale: Rescale::new(call.int(4)?, Clamp::NONE),
    };
    let right = call.arranged(&right, &CONTIGUOUS)?;
    call.emit_in(&CONTIGUOUS, &product, &left, [right.buffer, Buffer::NONE], &out)
}

fn pool<K: Emitted>(
    call: &mut Call,
    naming: Naming,
    ceil_mode: usize,
    kernel: impl Fn(Window, usize) -> K,
) -> Lowered {
    let (input, out, window) =
        images(call, naming, &Sliding::pooling(call, [1; 3], 2)?, Fit::pooling(call, ceil_mode)?, None)?;
    call.emit_in(&CHANNELS_LAST, &kernel(window, input.sizes[1]), &input, [Buffer::NONE; 2], &out)
}

pub fn average_pool(call: &mut Call, naming: Naming) -> Lowered {
    pool(call, naming, 4, |window, channels| AveragePool { window, channels, zero_point: 0 })
}

pub fn max_pool(call: &mut Call, naming: Naming) -> Lowered {
    require(triple(call, 4, 2, 1)? == [1; 3], "dilation is not supported")?;
    require(call.int::<i64>(6)? == call.int::<i64>(7)?, "its input and output differ in zero point")?;
    let clamp = call.clamp(8, 9)?;
    pool(call, naming, 5, |window, channels| MaxPool { window, channels, clamp })
}
