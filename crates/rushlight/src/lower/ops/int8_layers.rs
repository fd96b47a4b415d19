//! The `cortex_m` layers with weights or windows.

use rushlight_kernels::int8::{
    AveragePool, BatchMatMul, Conv, Depthwise, Linear, Matrix, MaxPool, TransposedConv, sum,
};
use rushlight_kernels::{BLOCK, Block, Clamp, Rescale, Scale, Window};

use super::int8::{BAD_SCALE, scale};
use super::window::{Fit, Sliding, flat, triple};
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

impl Naming {
    /// As `[batch, channel, y, x]`.
    #[inline(always)]
    fn named(self, image: Result<View, Problem>) -> Result<View, Problem> {
        if self == Self::Nhwc { Ok(image?.permuted(&[0, 3, 1, 2, 4, 5, 6, 7])) } else { image }
    }

    #[inline(never)]
    fn input(self, call: &Call) -> Result<View, Problem> {
        self.named(call.input(0, I8))
    }

    #[inline(never)]
    fn output(
        self,
        call: &mut Call,
        Window { batches, y, x }: &Window,
        channels: usize,
    ) -> Result<View, Problem> {
        let shape = match self {
            Self::Nhwc => [*batches, y.output, x.output, channels],
            Self::Nchw => [*batches, channels, y.output, x.output],
        };
        self.named(call.typed_output(I8, &shape))
    }
}

#[inline(never)]
fn window(input: &View, sliding: Result<Sliding, Problem>, fit: Fit) -> Result<Window, Problem> {
    require(input.rank == 4, "its images do not have four dimensions")?;
    let sliding = sliding.as_ref().map_err(|&problem| problem)?;
    Ok(flat(input, sliding.over_extents([1, input.sizes[2], input.sizes[3]], fit)?))
}

fn optional_words<'a>(call: &Call<'a>, index: usize, count: usize) -> Result<Option<Words<'a>>, Problem> {
    call.words(index, count)
        .map(Some)
        .or_else(|problem| if call.is_none(index)? { Ok(None) } else { Err(problem) })
}

/// Argument 1, which must be dense in `rank` dimensions.
#[inline(never)]
fn weights(call: &Call, rank: usize) -> Result<View, Problem> {
    match call.input(1, I8) {
        Ok(view) if view.rank != rank || !view.is_dense_in(&CONTIGUOUS) => {
            Err("its weights have the wrong rank or order".into())
        }
        result => result,
    }
}

fn bytes_of<'a>(call: &Call<'a>, weights: &View) -> Result<&'a [i8], Problem> {
    let bytes = weights.buffer.within(call.constants).map(bytemuck::cast_slice);
    bytes.ok_or(Problem::Argument { index: 1, expected: "a constant" })
}

/// Sets each of some zeros to the sum of a filter's weights, from the channel that it is given on.
pub type FilterSums<'a> = &'a dyn Fn(usize, &mut [i32]);

/// From a function that sums one filter.
pub fn one_by_one(filter_sum: impl Fn(usize) -> i32) -> impl Fn(usize, &mut [i32]) {
    move |first, sums| (first..).zip(sums).for_each(|(channel, sum)| *sum = filter_sum(channel))
}

/// Fills the [`Block`]s of `groups` of `outputs` channels. `channel` gives a bias and a scale, from a channel and
/// its filter's sum.
#[inline(always)]
pub fn blocks(
    call: &mut Call,
    [groups, outputs, depth]: [usize; 3],
    rescale: &mut Rescale,
    filter_sums: FilterSums,
    channel: impl Fn(usize, i32) -> Option<(i32, Scale)>,
) -> Result<Buffer, Problem> {
    const BATCH: usize = 8 * BLOCK;
    let per_group = outputs.div_ceil(BLOCK);
    let (buffer, bytes) = call.derive((groups * per_group).saturating_mul(size_of::<Block>()))?;
    let blocks: &mut [Block] = bytes.map(bytemuck::cast_slice_mut).unwrap_or_default();
    let mut index = 0;
    for group in blocks.chunks_exact_mut(per_group) {
        let end = index + outputs;
        for batch in group.chunks_mut(BATCH / BLOCK) {
            let sums = &mut [0; BATCH][..BATCH.min(end - index)];
            filter_sums(index, sums);
            for (block, sums) in batch.iter_mut().zip(sums.chunks(BLOCK)) {
                for (lane, &sum) in sums.iter().enumerate() {
                    let (bias, scale) = channel(index + lane, sum).ok_or(BAD_SCALE)?;
                    rescale.admit(scale, bias, depth);
                    block.set(lane, bias, scale);
                }
                index += sums.len();
            }
        }
    }
    Ok(buffer)
}

/// Moves the input's zero point out of the inner loop and into the bias.
#[inline(always)]
fn folded_bias(bias: Option<Words>, channel: usize, filter_sum: i32, zero_point: i8) -> i32 {
    bias.map_or(0, |bias| i32::from_le_bytes(bias[channel]))
        .wrapping_sub(filter_sum.wrapping_mul(zero_point.into()))
}

/// A convolution's quantisation, from the six arguments that start at `first`.
#[inline(never)]
fn quantization(
    call: &mut Call,
    first: usize,
    shape @ [groups, outputs, _]: [usize; 3],
    filter_sums: FilterSums,
) -> Quantization {
    let (zero_point, channels) = (call.offset(first)?, groups * outputs);
    let mut rescale = Rescale::new(call.int(first + 1)?, call.clamp(first + 4, first + 5)?);
    let (multipliers, shifts) = (call.words(first + 2, channels)?, call.words(first + 3, channels)?);
    let bias = optional_words(call, 2, channels)?;
    let blocks = blocks(call, shape, &mut rescale, filter_sums, |channel, sum| {
        let [multiplier, shift] =
            [multipliers.get(channel)?, shifts.get(channel)?].map(|&word| i32::from_le_bytes(word));
        Some((folded_bias(bias, channel, sum, zero_point), Scale::new(multiplier.into(), shift.into())?))
    })?;
    Ok((zero_point, rescale, blocks))
}

/// Weights are `[output, y, x, input]`. The dilation is argument `dilation`, and the offsets follow.
fn dense_conv(
    call: &mut Call,
    naming: Naming,
    dilation: usize,
    fit: Fit,
    emit: fn(&mut Call, Conv, [&View; 2], [Buffer; 2]) -> Lowered,
) -> Lowered {
    let (filters, input) = (weights(call, 4)?, naming.input(call)?);
    let values = bytes_of(call, &filters)?;
    let [channels, height, width, inputs, ..] = filters.sizes;
    let window = window(&input, Sliding::convolution(call, [1, height, width], [3, dilation], 2), fit)?;
    let out = naming.output(call, &window, channels)?;
    let groups = input.sizes[1] / inputs;
    require(groups * inputs == input.sizes[1] && channels % groups == 0, CHANNELS)?;
    let (outputs, depth) = (channels / groups, values.len() / channels);
    let filter_sums = |first: usize, sums: &mut [i32]| {
        sums.iter_mut()
            .zip(values[first * depth..].chunks_exact(depth))
            .for_each(|(total, filter)| *total = sum(filter))
    };
    let (zero_point, rescale, blocks) =
        quantization(call, dilation + 1, [groups, outputs, depth], &filter_sums)?;
    let conv = Conv::new(window, [groups, inputs, outputs], zero_point, rescale);
    emit(call, conv, [&input, &out], [filters.buffer, blocks])
}

pub fn conv(call: &mut Call, naming: Naming) -> Lowered {
    dense_conv(call, naming, 5, Fit::Floor, |call, conv, [input, out], constants| {
        call.emit_in(&CHANNELS_LAST, &conv, input, constants, out)
    })
}

pub fn transposed_conv(call: &mut Call, naming: Naming) -> Lowered {
    let fit = Fit::Transposed { output_padding: triple(call, 5, 2, 0)? };
    dense_conv(call, naming, 6, fit, |call, conv, [input, out], constants| {
        call.emit_in(&CHANNELS_LAST, &TransposedConv::new(conv), input, constants, out)
    })
}

/// Weights are `[1, y, x, output]`.
pub fn depthwise(call: &mut Call, naming: Naming) -> Lowered {
    let (filters, input) = (weights(call, 4)?, naming.input(call)?);
    let values = bytes_of(call, &filters)?;
    let [one, height, width, channels, ..] = filters.sizes;
    let window = window(&input, Sliding::convolution(call, [1, height, width], [3, 5], 2), Fit::Floor)?;
    let out = naming.output(call, &window, channels)?;
    require(one == 1 && input.sizes[1].checked_mul(call.int(6)?) == Some(channels), CHANNELS)?;
    let filter = |channel: usize| values[channel..].iter().step_by(channels).copied();
    let filter_sums = |first: usize, sums: &mut [i32]| {
        for tap in values[first..].chunks(channels) {
            sums.iter_mut().zip(tap).for_each(|(sum, &weight)| *sum = sum.wrapping_add(weight.into()));
        }
    };
    depthwise_layer(call, [&input, &out], window, (filters.buffer, filter), |call, shape| {
        quantization(call, 7, shape, &filter_sums)
    })
}

/// The input's zero point, what follows the scaling, and the [`Block`]s.
type Quantization = Result<(i8, Rescale, Buffer), Problem>;

/// `filter` gives an output channel's weights. `quantization` is told the shape for [`blocks`].
pub fn depthwise_layer<Filter: Iterator<Item = i8>>(
    call: &mut Call,
    [input, out]: [&View; 2],
    mut window: Window,
    (weights, filter): (Buffer, impl Fn(usize) -> Filter),
    quantization: impl FnOnce(&mut Call, [usize; 3]) -> Quantization,
) -> Lowered {
    let (groups, channels, taps) = (input.sizes[1], out.sizes[1], window.taps());
    let multiplier = channels / groups;
    // Several filters on each channel make it a grouped convolution. Gathering a group's single bytes
    // is slow, so few groups do better as one dense layer whose other weights are zero.
    let merged = if multiplier > 1 && groups * multiplier <= 48 { groups } else { 1 };
    let shape = if multiplier > 1 && merged == 1 { [groups, multiplier, taps] } else { [1, channels, taps] };
    let (padding_value, rescale, blocks) = quantization(call, shape)?;
    if multiplier == 1 {
        // One column is the same memory as one row, and the kernels run along rows.
        if window.x.is_identity() && window.x.input == 1 {
            (window.y, window.x) = (window.x, window.y);
        }
        let depthwise = Depthwise { window, channels, padding_value, rescale };
        return call.emit_in(&CHANNELS_LAST, &depthwise, input, [weights, blocks], out);
    }
    let (transposed, bytes) = call.derive((channels * taps).saturating_mul(merged))?;
    for (channel, row) in bytes.unwrap_or_default().chunks_exact_mut(taps * merged).enumerate() {
        let places = row[channel / multiplier % merged..].iter_mut().step_by(merged);
        places.zip(filter(channel)).for_each(|(byte, weight)| *byte = weight as u8);
    }
    let conv = Conv::new(window, [groups / merged, merged, multiplier * merged], padding_value, rescale);
    call.emit_in(&CHANNELS_LAST, &conv, input, [transposed, blocks], out)
}

pub fn linear(call: &mut Call) -> Lowered {
    let (input, matrix) = (call.input(0, I8)?, weights(call, 2)?);
    let values = bytes_of(call, &matrix)?;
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
    let blocks = blocks(call, [1, outputs, inputs], &mut rescale, &|_, _| (), |output, _| {
        Some((bias_of(output), scale))
    })?;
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
    let input = naming.input(call)?;
    let window = window(&input, Sliding::pooling(call, [1; 3], 2), Fit::pooling(call, ceil_mode)?)?;
    let out = naming.output(call, &window, input.sizes[1])?;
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
