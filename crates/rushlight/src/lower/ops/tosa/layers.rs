//! Convolutions and matrix products. Int8 ones that end in int8 take the kernels of the `cortex_m` operators.

use rushlight_kernels::int8::{BatchMatMul, ChannelLinear, Channels, Conv, Matrix, TransposedConv, sum};
use rushlight_kernels::{Axis, Window, functions as f, routine, volume};
use rushlight_pte::List;
use rushlight_tosa::{Op, Tensor, Type};

use super::Tosa;
use super::rescale::Ending;
use crate::Buffer;
use crate::DType::{self, *};
use crate::lower::Scalar::Int;
use crate::lower::arguments::Ints;
use crate::lower::compose::choose;
use crate::lower::dtype::{typed, with_type};
use crate::lower::ops::int8_layers::{FilterSums, blocks, depthwise_layer, one_by_one};
use crate::lower::ops::movement::{Margins, pad_into, padded_shape};
use crate::lower::ops::products::{Layer, convolve, correlate_with, multiply};
use crate::lower::ops::window::{self, Fit, Sliding, flat};
use crate::lower::view::{CHANNELS_LAST, Shape};
use crate::lower::{CONTIGUOUS, Call, DTypes, Lowered, Problem, View, require};

const CHANNELS: &str = "its weights do not agree with its channel counts";

#[inline(never)]
pub fn ints(list: List<i32>) -> Ints {
    list.iter().take(16).map(i64::from).collect()
}

/// From lists for `axes` of the kernel, the stride, the padding on each side, and the dilation.
#[inline(never)]
pub fn sliding(
    axes: usize,
    lists @ [kernel, stride, pad, dilation]: [&[i64]; 4],
) -> Result<Sliding, Problem> {
    require(
        lists.map(<[i64]>::len) == [axes, axes, 2 * axes, axes],
        "it does not have a value for each axis",
    )?;
    let triple = |absent, value: &dyn Fn(usize) -> i64| {
        [0, 1, 2].map(|axis| (axis + axes).checked_sub(3).map_or(absent, value))
    };
    let [kernel, stride, dilation] = [kernel, stride, dilation].map(|list| triple(1, &|axis| list[axis]));
    Ok(Sliding {
        kernel,
        stride,
        padding: [0, 1].map(|side| triple(0, &|axis| pad[2 * axis + side])),
        dilation,
    })
}

/// With PyTorch's names for its dimensions: the last one becomes the second.
#[inline(never)]
pub fn channels_first(view: &View, axes: usize) -> Result<View, Problem> {
    require(view.rank == axes + 2, "its images have the wrong number of dimensions")?;
    let mut order = CONTIGUOUS;
    order[1..view.rank].rotate_right(1);
    Ok(view.permuted(&order))
}

/// The exporter slices off the rows and columns that a stride leaves unread. This reads the whole image instead.
fn uncropped(input: &View, mut window: Window) -> Option<(View, Window)> {
    let ([batches, channels, height, width, ..], [image, channel, row, pixel, ..]) =
        (input.sizes, input.strides);
    let stays_inside =
        |axis: &Axis| (axis.output - 1) * axis.stride + axis.reach() <= axis.padding + axis.input;
    let is_crop = (channels == 1 || channel == 1) && pixel == channels && height > 1 && row >= width * pixel;
    (is_crop && row % pixel == 0 && stays_inside(&window.y) && stays_inside(&window.x)).then_some(())?;
    window.x.input = row / pixel;
    window.y.input = if batches == 1 {
        height
    } else {
        Some(image / row).filter(|&rows| rows >= height && image % row == 0)?
    };
    let whole = View::new(I8, &[batches, channels, window.y.input, window.x.input], &CHANNELS_LAST).ok()?;
    (whole.buffer.len <= input.buffer.len).then_some((View { buffer: input.buffer, ..whole }, window))
}

/// Dense weights that are known now.
#[derive(Clone, Copy)]
enum Weights<'c> {
    Bytes(&'c [i8]),
    Nibbles(Tensor<'c>),
}

impl Weights<'_> {
    fn get(&self, index: usize) -> i8 {
        match self {
            Self::Bytes(values) => values[index],
            Self::Nibbles(tensor) => tensor.integer(index).unwrap_or(0) as i8,
        }
    }

    fn sum(&self, range: core::ops::Range<usize>) -> i32 {
        match self {
            Self::Bytes(values) => sum(&values[range]),
            Self::Nibbles(_) => range.fold(0, |sum: i32, index| sum.wrapping_add(self.get(index).into())),
        }
    }
}

/// A convolution's operands, with PyTorch's names for the input's dimensions.
struct Convolution {
    op: Op,
    layer: Layer,
    input: View,
    weights: View,
    zero_points: [i8; 2],
    /// Channels last.
    shape: Shape,
}

impl<'c> Tosa<'_, 'c> {
    /// A transposed convolution's output can start before its first input. More inputs that add nothing stand there.
    #[inline(never)]
    fn spread(&mut self, input: View, sliding: &mut Sliding, zero_point: i8) -> Result<(View, Fit), Problem> {
        let ([before, after], mut margins) = (sliding.padding, Margins::default());
        sliding.padding[1] = after.map(|amount| (-amount).max(0));
        for axis in 1..3 {
            let stride = sliding.stride[axis].max(1);
            margins[1 + axis][0] = (before[axis].max(0) + stride - 1) / stride;
            sliding.padding[0][axis] = margins[1 + axis][0] * stride - before[axis];
        }
        let fit = Fit::Transposed { output_padding: after.map(|amount| amount.max(0)) };
        if margins == Margins::default() {
            return Ok((input, fit));
        }
        let padded = self.call.temporary(input.dtype, &padded_shape(&input, &margins)?, &CHANNELS_LAST)?;
        pad_into(self.call, input, &margins, Int(zero_point.into()), &padded)?;
        Ok((padded, fit))
    }

    #[inline(never)]
    fn read_convolution<const D: DTypes>(&mut self, op: Op) -> Result<Convolution, Problem> {
        let (spatial, all) = (if op == Op::Conv3d { 3 } else { 2 }, self.attributes());
        let (input, weights) = (channels_first(&self.input::<D>(0)?, spatial)?, self.input::<D>(1)?);
        let zero_points = [self.zero_point(3, &input)?, self.zero_point(4, &weights)?];
        let (is_depthwise, transposed) = (op == Op::DepthwiseConv2d, op == Op::TransposeConv2d);
        let (kernel, inputs, outputs) = match weights.shape() {
            [kernel @ .., inputs, multiplier] if is_depthwise => (kernel, *inputs, inputs * multiplier),
            [outputs, kernel @ .., inputs] => (kernel, *inputs, *outputs),
            _ => return Err(CHANNELS.into()),
        };
        require(inputs == input.sizes[1], CHANNELS)?;
        let kernel: Ints = kernel.iter().map(|&size| size as i64).collect();
        let dilation = if transposed { Ints::from([1, 1]) } else { ints(all.dilation) };
        let mut sliding = sliding(spatial, [&kernel, &ints(all.stride), &ints(all.pad), &dilation])?;
        let (input, fit) =
            if transposed { self.spread(input, &mut sliding, zero_points[0])? } else { (input, Fit::Floor) };
        let axes = sliding.over(&window::volume(&input, spatial)?, fit)?;
        let sizes = axes[3 - spatial..].iter().map(|axis| axis.output);
        let shape = [input.sizes[0]].into_iter().chain(sizes).chain([outputs]).collect();
        let layer = Layer { axes, spatial, transposed, groups: if is_depthwise { inputs } else { 1 } };
        Ok(Convolution { op, layer, input, weights, zero_points, shape })
    }

    /// The weights and the bias, if the tuned kernels can take them.
    #[inline(never)]
    fn int8_constants(&self, conv: &Convolution) -> Option<(Weights<'c>, Tensor<'c>)> {
        let suits = conv.op != Op::Conv3d
            && [conv.input.dtype, conv.weights.dtype] == [I8; 2]
            && conv.zero_points[1] == 0;
        let bias = self.constant(2).ok().filter(|bias| suits && bias.element == Type::Int32)?;
        if let Some(packed) = self.constant(1).ok().filter(|weights| weights.element == Type::Int4) {
            return Some((Weights::Nibbles(packed), bias));
        }
        let bytes = conv.weights.buffer.within(self.call.constants)?.get(..conv.weights.elements())?;
        conv.weights.is_dense_in(&CONTIGUOUS).then_some((Weights::Bytes(bytemuck::cast_slice(bytes)), bias))
    }

    #[inline(never)]
    fn convolve_int8(
        &mut self,
        conv: &Convolution,
        (weights, biases): (Weights, Tensor),
        ending: &Ending,
    ) -> Lowered {
        let out = channels_first(&self.fused_output(ending, &conv.shape, &CONTIGUOUS)?, 2)?;
        let (mut input, mut window, zero_point) =
            (conv.input, flat(&conv.input, conv.layer.axes), conv.zero_points[0]);
        if !conv.layer.transposed && !input.is_dense_in(&CHANNELS_LAST) {
            (input, window) = uncropped(&input, window).unwrap_or((input, window));
        }
        let ([inputs, outputs], is_shared) =
            ([input.sizes[1], out.sizes[1]], biases.shape.iter().all(|size| size == 1));
        let (depth, buffer) = (conv.weights.elements() / outputs, conv.weights.buffer);
        let channel = |channel: usize, filter_sum: i32| {
            let bias = biases.integer(if is_shared { 0 } else { channel }).unwrap_or(0) as i32;
            (bias.wrapping_sub(filter_sum.wrapping_mul(zero_point.into())), ending.rescaling.scale(channel))
        };
        let quantization = |call: &mut Call, shape, filter_sums: FilterSums| {
            let mut rescale = ending.rescale;
            let blocks =
                blocks(call, shape, &mut rescale, filter_sums, |index, sum| Some(channel(index, sum)))?;
            Ok((zero_point, rescale, blocks))
        };
        if conv.op == Op::DepthwiseConv2d {
            let filter =
                |channel| (channel..outputs * depth).step_by(outputs).map(|index| weights.get(index));
            let sums =
                one_by_one(|channel| filter(channel).fold(0, |sum, weight| sum.wrapping_add(weight.into())));
            return depthwise_layer(self.call, [&input, &out], window, (buffer, filter), |call, shape| {
                quantization(call, shape, &sums)
            });
        }
        let filter_sum = |channel: usize| weights.sum(channel * depth..(channel + 1) * depth);
        let is_one_row =
            window.is_pointwise() && window.output_pixels() == 1 && outputs >= Matrix::LEAST_OUTPUTS;
        if is_one_row
            && !ending.rescaling.twice
            && (0..outputs).all(|index| ending.rescaling.scale(index).shift < 0)
        {
            let (channels, bytes) = self.call.derive(outputs.saturating_mul(Channels::BYTES))?;
            if let Some(bytes) = bytes {
                for index in 0..outputs {
                    let (bias, scale) = channel(index, filter_sum(index));
                    Channels::set(bytes, index, bias, scale);
                }
            }
            let (zero_point, clamp) = (ending.rescale.zero_point, ending.rescale.clamp);
            let linear = ChannelLinear { matrix: Matrix::new(inputs, outputs), zero_point, clamp };
            return self.call.emit_in(&CHANNELS_LAST, &linear, &input, [buffer, channels], &out);
        }
        let (_, rescale, blocks) = quantization(self.call, [1, outputs, depth], &one_by_one(filter_sum))?;
        let dense = Conv::new(window, [1, inputs, outputs], zero_point, rescale);
        if conv.layer.transposed {
            return self.call.emit_in(
                &CHANNELS_LAST,
                &TransposedConv::new(dense),
                &input,
                [buffer, blocks],
                &out,
            );
        }
        self.call.emit_in(&CHANNELS_LAST, &dense, &input, [buffer, blocks], &out)
    }

    /// Both factors of a sum of integer products, without their zero points and with the last dimension innermost.
    /// Also the dtype of the sums.
    #[inline(never)]
    fn factors<const D: DTypes>(
        &mut self,
        views: [&View; 2],
        [first, second]: [i8; 2],
    ) -> Result<([View; 2], DType), Problem> {
        let sums = match views.map(|view| view.dtype) {
            [I8, I8] => I32,
            [I16, I8 | I16] => I64,
            [dtype, _] => return Err(Problem::DType(dtype)),
        };
        let values = self.centred::<D>(views[0], first, I16, &CONTIGUOUS)?;
        let weights = match second {
            0 => self.call.arranged(views[1], &CONTIGUOUS)?,
            _ => self.centred::<D>(views[1], second, I16, &CONTIGUOUS)?,
        };
        Ok(([values, weights], sums))
    }

    #[inline(never)]
    fn correlate<const D: DTypes>(&mut self, views: [View; 3], axes: [Axis; 3], transposed: bool) -> Lowered {
        let (weights, sums) = (views[1].dtype, views[2].dtype);
        let routine = with_type!(D, weights, [I8 I16], W => with_type!(D, sums, [I32 I64], O => routine!(volume::correlate_narrow::<W, O>)));
        correlate_with(self.call, routine.flatten().ok_or(Problem::DType(sums))?, views, axes, transposed)
    }

    #[inline(never)]
    pub(super) fn convolution<const D: DTypes>(&mut self, op: Op) -> Lowered {
        let conv = self.read_convolution::<D>(op)?;
        let (Convolution { layer, shape, .. }, bias) = (&conv, self.declared(self.operand(2)?)?);
        let outputs = shape[layer.spatial + 1];
        require(bias.rank == 1 && [1, outputs].contains(&bias.elements()), CHANNELS)?;
        if let Some((constants, ending)) = self.int8_constants(&conv).zip(self.ending()) {
            return self.convolve_int8(&conv, constants, &ending);
        }
        self.convolve_generally::<D>(&conv)
    }

    #[inline(never)]
    fn convolve_generally<const D: DTypes>(&mut self, conv: &Convolution) -> Lowered {
        let &Convolution { op, ref layer, ref shape, .. } = conv;
        let outputs = shape[layer.spatial + 1];
        // As PyTorch has them.
        let named = |weights: &View| match op {
            Op::DepthwiseConv2d => {
                let filters = weights.reshaped(&[weights.sizes[0], weights.sizes[1], outputs, 1])?;
                Ok(filters.permuted(&[2, 3, 0, 1, 4, 5, 6, 7]))
            }
            _ => Ok::<_, Problem>(
                channels_first(weights, layer.spatial)?.transposed(0, layer.transposed.into()),
            ),
        };
        let mut last = CONTIGUOUS;
        last[1..conv.input.rank].rotate_left(1);
        let (input, bias) = (conv.input.permuted(&last), self.input::<D>(2)?);
        if input.dtype.is_float() {
            let out = self.output(input.dtype, shape, &CONTIGUOUS)?;
            let bias = bias.broadcast_to(&View::new(bias.dtype, &[outputs], &CONTIGUOUS)?)?;
            let (weights, bias) = (
                self.call.arranged(&conv.weights, &CONTIGUOUS)?,
                self.call.prepared::<D>(&bias, F32, &CONTIGUOUS)?,
            );
            if op == Op::Conv2d && layer.axes.iter().all(Axis::is_identity) && input.is_dense_in(&CONTIGUOUS)
            {
                let [pixels, inputs] = [out.elements() / outputs, conv.input.sizes[1]];
                let weights = weights.reshaped(&[outputs, inputs])?.transposed(0, 1);
                let views = [input.reshaped(&[pixels, inputs])?, weights, out.reshaped(&[pixels, outputs])?];
                return multiply::<D>(self.call, views, Some(bias), [Int(1); 2]);
            }
            return convolve::<D>(
                self.call,
                layer,
                [conv.input, named(&weights)?, channels_first(&out, layer.spatial)?].each_ref(),
                Some(bias).as_ref(),
            );
        }
        let ([input, weights], dtype) = self.factors::<D>([&input, &conv.weights], conv.zero_points)?;
        let (sums, out) =
            (self.call.temporary(dtype, shape, &CONTIGUOUS)?, self.output(dtype, shape, &CONTIGUOUS)?);
        let images = |view: &View| layer.images(&channels_first(view, layer.spatial)?);
        self.correlate::<D>(
            [images(&input)?, layer.filters(&named(&weights)?)?, images(&sums)?],
            layer.axes,
            layer.transposed,
        )?;
        let bias = self.call.cast::<D>(&bias, dtype)?;
        self.call.map(choose(typed!(integer f::add), dtype)?, [0; 3], &[&sums, &bias], &out)
    }

    #[inline(never)]
    pub(super) fn matmul<const D: DTypes>(&mut self) -> Lowered {
        let (left, right) = (self.input::<D>(0)?, self.input::<D>(1)?);
        let ([batches, height, depth, ..], columns) = (left.sizes, right.sizes[2]);
        require(
            left.rank == 3 && right.shape() == [batches, depth, columns],
            "its matrices' shapes do not agree",
        )?;
        let (shape, zero_points) =
            ([batches, height, columns], [self.zero_point(2, &left)?, self.zero_point(3, &right)?]);
        if left.dtype.is_float() {
            let out = self.output(self.result_dtype()?, &shape, &CONTIGUOUS)?;
            return multiply::<D>(self.call, [left, right, out], None, [Int(1); 2]);
        }
        let right = right.transposed(1, 2);
        let suits = |ending: &Ending| ending.rescaling.channels == 1 && [left.dtype, right.dtype] == [I8; 2];
        if let Some(ending) = self.ending().filter(suits) {
            let (offsets, scale) =
                (zero_points.map(|zero_point| -i32::from(zero_point)), ending.rescaling.scale(0));
            let product =
                BatchMatMul { batches, height, columns, depth, offsets, scale, rescale: ending.rescale };
            let (right, out) =
                (self.call.arranged(&right, &CONTIGUOUS)?, self.fused_output(&ending, &shape, &CONTIGUOUS)?);
            return self.call.emit_in(&CONTIGUOUS, &product, &left, [right.buffer, Buffer::NONE], &out);
        }
        // Each matrix is a group, and each row an image of one pixel.
        let ([left, right], dtype) = self.factors::<D>([&left, &right], zero_points)?;
        let out = self.output(dtype, &shape, &CONTIGUOUS)?;
        self.correlate::<D>(
            [left.transposed(0, 1), right, out.transposed(0, 1)],
            [Axis::identity(1); 3],
            false,
        )
    }
}
