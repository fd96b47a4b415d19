//! What lowering promises each kernel of its parameters, for those that come from a file instead.

use rushlight::kernels::float::{FloatConv, Planes};
use rushlight::kernels::indexed::Indexed;
use rushlight::kernels::int8::*;
use rushlight::kernels::matrix::MatMul;
use rushlight::kernels::random::Random;
use rushlight::kernels::reduce::Reduce;
use rushlight::kernels::resample::Resample;
use rushlight::kernels::rows::Rows;
use rushlight::kernels::tiling::ConvTiling;
use rushlight::kernels::volume::{Correlation, Pool};
use rushlight::kernels::{Axis, Clamp, DenseCopy, Fill, Map, NpuJob, Scale, Strided, StridedCopy, Window};

use crate::field::MOST;

pub trait Sound {
    /// Whether no size that follows from it is zero where it divides, or overflows. Nothing else of the
    /// kernel may be asked before this.
    fn is_sound(&self) -> bool;
}

/// Whether their product, and that of any few of them, is in range.
#[inline(never)]
fn small(factors: &[usize]) -> bool {
    factors.iter().fold(1, |product: usize, &factor| product.saturating_mul(factor.max(1))) <= MOST
}

/// The same, and none is zero.
#[inline(never)]
fn counts(factors: &[usize]) -> bool {
    !factors.contains(&0) && small(factors)
}

/// Beyond any position that a window's arithmetic reaches along an axis.
#[inline(never)]
fn reach(axis: &Axis) -> usize {
    let Axis { input, output, kernel, stride, dilation, padding } = *axis;
    match counts(&[input.max(output), stride]) && counts(&[kernel, dilation]) && input.min(output) > 0 {
        true => (output * stride).max(input) + kernel * dilation + 2 * padding,
        false => usize::MAX,
    }
}

#[inline(never)]
fn slides(Window { batches, y, x }: &Window, [groups, inputs, outputs]: [usize; 3]) -> bool {
    counts(&[*batches, reach(y), reach(x), groups, inputs.max(outputs)])
        && counts(&[y.kernel, x.kernel, groups, inputs, outputs])
}

#[inline(never)]
fn strides_fit(shape: &[usize], strides: &[usize], element_bytes: usize) -> bool {
    small(shape) && shape.iter().zip(strides).all(|(&size, &stride)| small(&[size, stride, element_bytes]))
}

fn walks<const N: usize>(walk: &Strided<N>, element_bytes: [usize; N]) -> bool {
    (0..N).all(|operand| {
        strides_fit(&walk.shape, &walk.strides.map(|strides| strides[operand]), element_bytes[operand])
    })
}

fn planes_fit(planes: &Planes, shape: [usize; 4]) -> bool {
    strides_fit(&shape, &[planes.batch, planes.channel, planes.y, planes.x], 4)
}

fn shifts(scale: &Scale) -> bool {
    (-31..=31).contains(&scale.shift)
}

fn is_ordered(clamp: &Clamp) -> bool {
    clamp.min <= clamp.max
}

fn pairs(&Pairing { elements, period }: &Pairing) -> bool {
    counts(&[elements, 4]) && period > 0 && elements.is_multiple_of(period)
}

fn multiplies(matrix: &Matrix) -> bool {
    counts(&[matrix.inputs.max(Channels::BYTES), matrix.outputs])
        && matrix.inputs > 0
        && matrix.outputs >= Matrix::LEAST_OUTPUTS
}

fn pools(window: &Window, channels: usize) -> bool {
    slides(window, [channels, 1, 1]) && window.y.dilation == 1 && window.x.dilation == 1
}

fn convolves(conv: &Conv) -> bool {
    let Conv { window, groups, inputs, outputs, rescale, tiling, .. } = conv;
    slides(window, [*groups, *inputs, *outputs])
        && counts(&[tiling.pixels, conv.depth(), 4])
        && tiling.pixels.is_multiple_of(3)
        && is_ordered(&rescale.clamp)
}

macro_rules! rules {
    ($($kernel:ident { $($field:ident),* } => $rule:expr;)*) => {$(
        impl Sound for $kernel {
            fn is_sound(&self) -> bool {
                let Self { $($field,)* .. } = *self;
                $rule
            }
        }
    )*};
}

impl Sound for Conv {
    fn is_sound(&self) -> bool {
        let Self { window, tiling, .. } = *self;
        convolves(self)
            && (!window.is_pointwise() || window == Window::pointwise(window.rows() * window.x.output))
            && tiling == ConvTiling::with_pixels(self, tiling.gathered, tiling.pixels)
    }
}

rules! {
    Add { pairing, addends, scale, clamp } =>
        pairs(&pairing) && is_ordered(&clamp) && [addends[0].scale, addends[1].scale, scale].iter().all(shifts);
    AveragePool { window, channels } => pools(&window, channels);
    BatchMatMul { batches, height, columns, depth, scale, rescale } =>
        counts(&[batches, height.max(columns), depth.max(Channels::BYTES)])
            && counts(&[batches, height, columns]) && depth > 0 && shifts(&scale) && is_ordered(&rescale.clamp);
    ChannelLinear { matrix, clamp } => multiplies(&matrix) && is_ordered(&clamp);
    Correlation { batches, groups, inputs, outputs, axes, input, output, filter, element_bytes } => {
        let shape = |[a, b, c]: [usize; 3], size: fn(&Axis) -> usize| [a, b, c, size(&axes[0]), size(&axes[1]), size(&axes[2])];
        axes.iter().all(|axis| small(&[reach(axis)]) && small(&[axis.input, axis.stride]))
            && strides_fit(&shape([batches, groups, inputs], |axis| axis.input), &input, element_bytes[0])
            && strides_fit(&shape([groups, outputs, inputs], |axis| axis.kernel), &filter, element_bytes[1])
            && strides_fit(&shape([batches, groups, outputs], |axis| axis.output), &output, element_bytes[2])
    };
    DenseCopy {} => true;
    Depthwise { window, channels, rescale } => slides(&window, [channels, 1, 1]) && is_ordered(&rescale.clamp);
    Dequantize {} => true;
    Div { pairing } => pairs(&pairing);
    Extremum { pairing } => pairs(&pairing);
    Fill {} => true;
    FloatConv { window, groups, inputs, outputs, input, filter, bias, output } => {
        let Window { batches, y, x } = window;
        slides(&window, [groups, inputs, outputs])
            && small(&[y.input.max(x.input), y.stride.max(x.stride)])
            && planes_fit(&input, [batches, groups * inputs, y.input, x.input])
            && planes_fit(&filter, [batches, inputs, y.kernel, x.kernel])
            && bias.iter().chain([&output]).all(|planes| planes_fit(planes, [batches, groups * outputs, y.output, x.output]))
    };
    Indexed { walk, element_bytes } => element_bytes > 0 && walks(&walk, [element_bytes, element_bytes, 4]);
    Linear { matrix, scale, clamp } => multiplies(&matrix) && Linear::suits(matrix.outputs, scale) && is_ordered(&clamp);
    Lookup {} => true;
    Map { walk, element_bytes } => !walk.shape.contains(&0) && walks(&walk, element_bytes.map(usize::from));
    MatMul { batches, height, depth, width, bias_step } =>
        counts(&[batches, height, depth.max(width), 4]) && counts(&[batches, depth, width, 4])
            && width >= MatMul::LEAST_WIDTH && bias_step.is_none_or(|step| step == 0 || step == width);
    MaxPool { window, channels, clamp } => pools(&window, channels) && is_ordered(&clamp);
    Mul { pairing, input_zero_points, scale } =>
        pairs(&pairing) && shifts(&scale) && input_zero_points.iter().all(|zero| zero.unsigned_abs() <= 32_000);
    NpuJob {} => true;
    Pairwise { rows, width, widenings, scale, clamp } =>
        counts(&[rows, width]) && shifts(&scale) && is_ordered(&clamp)
            && widenings.iter().all(|widening| Widening::SHIFTS.contains(&widening.scale.shift));
    Pool { planes, axes, adaptive, input, output, element_bytes } => {
        let shape = |size: fn(&Axis) -> usize| [planes[0], planes[1], size(&axes[0]), size(&axes[1]), size(&axes[2])];
        let starts_inside = |axis: &Axis| (axis.output - 1) * axis.stride <= axis.input + 2 * axis.padding;
        axes.iter().all(|axis| small(&[reach(axis)]) && (adaptive || starts_inside(axis)))
            && strides_fit(&shape(|axis| axis.input), &input, element_bytes[0])
            && strides_fit(&shape(|axis| axis.output), &output, element_bytes[1])
    };
    Quantize { min, max } => min <= max;
    QuantizePlanes { quantize, planes } => quantize.is_sound() && !quantize.wide && counts(&[quantize.elements, planes, 4]);
    Random { bits } => bits < 32;
    Reduce { walk, element_bytes } => element_bytes > 0 && walks(&walk, [element_bytes; 2]);
    Requantize { element_bytes, scale } => shifts(&scale) && element_bytes.iter().all(|bytes| matches!(bytes, 1 | 2 | 4));
    Resample { walk, sizes, strides, element_bytes } =>
        walks(&walk, [element_bytes; 2]) && (0..2).all(|side| sizes[side] > 0 && small(&[sizes[side], strides[side], element_bytes]));
    Rows { rows, reads, write_bytes } => counts(&[rows, write_bytes.max(1)]) && reads.iter().all(|&[_, step]| small(&[rows, step]));
    Softmax { rows, width, scale, least_difference } =>
        counts(&[rows, width, 4]) && scale.multiplier > 0 && (0..=31).contains(&scale.shift)
            && least_difference <= 0 && i64::from(least_difference.max(-255)) << scale.shift >= i32::MIN.into();
    StridedCopy { walk, element_bytes, offset } => counts(&[offset + 1, element_bytes]) && walks(&walk, [element_bytes; 2]);
    TransposedConv { conv, pointwise } => {
        let Window { y, x, .. } = conv.window;
        convolves(&conv)
            && small(&[y.input.max(x.input), y.stride.max(x.stride), conv.groups, conv.depth()])
            && pointwise.is_sound()
            && pointwise.window.is_pointwise()
            && [pointwise.groups, pointwise.inputs, pointwise.outputs] == [conv.groups, conv.depth(), conv.outputs]
    };
}
