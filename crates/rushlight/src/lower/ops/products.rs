//! Convolution and matrix products. Float32 in up to two spatial dimensions has a kernel of its own.

use rushlight_kernels::float::{FloatConv, Planes};
use rushlight_kernels::matrix::MatMul;
use rushlight_kernels::volume::{self, Correlating, Correlation};
use rushlight_kernels::{Axis, Window, functions as f, reduce};

use super::reduction::{Along, EVERY};
use super::window::{Fit, Sliding, extents, flat, output_shape, triple, volume};
use crate::Buffer;
use crate::DType::F32;
use crate::lower::Scalar::{self, Int};
use crate::lower::compose::{choose, parameters};
use crate::lower::dtype::typed;
use crate::lower::view::{CONTIGUOUS, View};
use crate::lower::{Call, DTypes, Lowered, Problem, require};

const CHANNELS: &str = "its weights do not agree with its channel counts";
const MATRICES: &str = "its matrices' shapes do not agree";

/// With `dim` as the groups, then what is in each.
fn grouped(view: View, dim: usize, groups: usize) -> Result<View, Problem> {
    require(groups > 0 && view.sizes[dim].is_multiple_of(groups), CHANNELS)?;
    let mut view = view.inserted(dim, 1, view.strides[dim] * (view.sizes[dim] / groups))?;
    (view.sizes[dim], view.sizes[dim + 1]) = (groups, view.sizes[dim + 1] / groups);
    Ok(view)
}

fn correlate<const D: DTypes>(
    call: &mut Call,
    views: [View; 3],
    axes: [Axis; 3],
    transposed: bool,
) -> Lowered {
    correlate_with(call, choose(typed!(wide volume::correlate), views[2].dtype)?, views, axes, transposed)
}

/// Of views in the forms that [`Correlation`] names.
#[inline(never)]
pub fn correlate_with(
    call: &mut Call,
    routine: Correlating,
    [input, filter, out]: [View; 3],
    axes: [Axis; 3],
    transposed: bool,
) -> Lowered {
    let ([batches, groups, inputs, ..], outputs) = (input.sizes, out.sizes[2]);
    require(filter.sizes[..3] == [groups, outputs, inputs] && out.sizes[..2] == [batches, groups], CHANNELS)?;
    let strides = |view: &View| core::array::from_fn(|dim| view.strides[dim]);
    let correlation = Correlation {
        batches,
        groups,
        inputs,
        outputs,
        axes,
        transposed,
        input: strides(&input),
        output: strides(&out),
        filter: strides(&filter),
        element_bytes: [input, filter, out].map(|view| view.dtype.size()),
        routine,
    };
    call.emit(&correlation, &[input.buffer, filter.buffer], out.buffer)
}

/// `out = alpha * product + beta * bias`, where the product may be `out` itself if that changes nothing.
#[inline(never)]
fn add_bias<const D: DTypes>(
    call: &mut Call,
    product: &View,
    bias: Option<View>,
    [beta, alpha]: [Scalar; 2],
    out: &View,
) -> Lowered {
    if bias.is_none() && alpha.get::<f64>() == 1.0 {
        return call.convert::<D>(product, out);
    }
    let (dtype, bias) = (product.dtype, bias.map_or_else(|| call.literal(Int(0), product.dtype), Ok)?);
    call.map_as::<D>(
        choose(typed!(wide f::blend), dtype)?,
        parameters(&[alpha, beta], dtype),
        &[product, &bias],
        dtype,
        out,
    )
}

/// A layer's arguments from its stride on, which is at `first`.
pub struct Layer {
    pub axes: [Axis; 3],
    pub spatial: usize,
    pub transposed: bool,
    pub groups: usize,
}

impl Layer {
    #[inline(never)]
    fn new(call: &Call, first: usize, input: &View, weights: &View) -> Result<Self, Problem> {
        let (spatial, transposed, groups) =
            (weights.rank.wrapping_sub(2), call.flag(first + 3)?, call.int(first + 5)?);
        let fit = if transposed {
            Fit::Transposed { output_padding: triple(call, first + 4, spatial, 0)? }
        } else {
            Fit::Floor
        };
        let sliding =
            Sliding::convolution(call, extents(&volume(weights, spatial)?), [first, first + 2], spatial)?;
        Ok(Self { axes: sliding.over(&volume(input, spatial)?, fit)?, spatial, transposed, groups })
    }

    pub fn images(&self, view: &View) -> Result<View, Problem> {
        grouped(volume(view, self.spatial)?, 1, self.groups)
    }

    /// As `[group, output, input, z, y, x]`.
    pub fn filters(&self, weights: &View) -> Result<View, Problem> {
        let filters = grouped(volume(weights, self.spatial)?, 0, self.groups)?;
        Ok(if self.transposed { filters.transposed(1, 2) } else { filters })
    }
}

fn convolve_floats(
    call: &mut Call,
    layer: &Layer,
    [input, filters, out]: [&View; 3],
    bias: Option<&View>,
) -> Lowered {
    let [groups, outputs, inputs, ..] = filters.sizes;
    let (input, out) = (volume(input, layer.spatial)?.removed(2), volume(out, layer.spatial)?.removed(2));
    require(
        input.sizes[1] == groups * inputs && bias.is_none_or(|bias| bias.elements() == groups * outputs),
        CHANNELS,
    )?;
    let channels_last = [0, 1, 3, 4, 5, 2, 6, 7];
    let filters = call
        .arranged(filters, &if filters.is_dense_in(&channels_last) { channels_last } else { CONTIGUOUS })?;
    let conv = FloatConv {
        window: flat(&input, layer.axes),
        transposed: layer.transposed,
        groups,
        inputs,
        outputs,
        input: input.planes(),
        filter: Planes { batch: 0, ..filters.removed(3).removed(0).planes() },
        bias: bias.map(|_| Planes { channel: 1, ..Planes::default() }),
        output: out.planes(),
        alpha: 1.0,
        beta: 1.0,
    };
    call.emit(
        &conv,
        &[input.buffer, filters.buffer, bias.map_or(Buffer::NONE, |bias| bias.buffer)],
        out.buffer,
    )
}

fn bias<const D: DTypes>(call: &mut Call, index: usize, out: &View) -> Result<Option<View>, Problem> {
    call.optional_tensor(index)?.map(|bias| call.cast::<D>(&bias, out.dtype.wide())).transpose()
}

pub fn convolution<const D: DTypes>(call: &mut Call) -> Lowered {
    let (input, weights) = (call.tensor(0)?, call.tensor(1)?);
    let layer = Layer::new(call, 3, &input, &weights)?;
    let channels = layer.groups.saturating_mul(layer.filters(&weights)?.sizes[1]);
    let out = call.output(&output_shape(&input, layer.spatial, channels, &layer.axes))?;
    let bias = bias::<D>(call, 2, &out)?;
    convolve::<D>(call, &layer, [&input, &weights, &out], bias.as_ref())
}

/// The bias is dense, and in the dtype that `out` is computed in.
pub fn convolve<const D: DTypes>(
    call: &mut Call,
    layer: &Layer,
    [input, weights, out]: [&View; 3],
    bias: Option<&View>,
) -> Lowered {
    let dtype = out.dtype.wide();
    let (input, filters) = (call.cast::<D>(input, dtype)?, layer.filters(&call.cast::<D>(weights, dtype)?)?);
    if dtype != F32 || layer.axes[0] != Axis::identity(1) || input.elements() == 0 {
        return convolve_generally::<D>(call, layer, [&input, &filters, out], bias);
    }
    let result = call.staged(out, F32, &out.order())?;
    convolve_floats(call, layer, [&input, &filters, &result], bias)?;
    call.convert::<D>(&result, out)
}

#[inline(never)]
fn convolve_generally<const D: DTypes>(
    call: &mut Call,
    layer: &Layer,
    [input, filters, out]: [&View; 3],
    bias: Option<&View>,
) -> Lowered {
    let product = call.temporary(out.dtype.wide(), out.shape(), &out.order())?;
    correlate::<D>(
        call,
        [layer.images(input)?, *filters, layer.images(&product)?],
        layer.axes,
        layer.transposed,
    )?;
    let bias = bias.map(|bias| bias.with_rank(1 + layer.spatial, 1)).transpose()?;
    add_bias::<D>(call, &product, bias, [Int(1); 2], out)
}

/// Each gradient of a convolution is another convolution, or a sum.
pub fn convolution_backward<const D: DTypes>(call: &mut Call) -> Lowered {
    let (dtype, mut views) =
        (call.tensor(1)?.dtype.wide(), [call.tensor(0)?, call.tensor(1)?, call.tensor(2)?]);
    for view in &mut views {
        *view = call.cast::<D>(view, dtype)?;
    }
    let ([gradient, input, weights], layer) = (views, Layer::new(call, 4, &views[1], &views[2])?);
    require(
        gradient.shape() == &*output_shape(&input, layer.spatial, gradient.sizes[1], &layer.axes),
        "its tensors' shapes do not agree",
    )?;
    let is_wanted = |call: &Call, index| call.scalar_item(10, index).map(Scalar::get::<bool>);
    for (index, like) in [input, weights].iter().enumerate() {
        if !is_wanted(call, index)? {
            continue;
        }
        let out = call.output_at(11 + index, like.shape())?;
        let result = call.staged(&out, dtype, &out.order())?;
        let reversed = layer.axes.map(|axis| Axis { input: axis.output, output: axis.input, ..axis });
        if index == 0 {
            let views =
                [layer.images(&gradient)?, layer.filters(&weights)?.transposed(1, 2), layer.images(&result)?];
            correlate::<D>(call, views, reversed, !layer.transposed)?;
        } else {
            // The smaller image is the filter, and the batch is what is summed over.
            let (large, small, axes) =
                if layer.transposed { (gradient, input, reversed) } else { (input, gradient, layer.axes) };
            let axes = axes.map(|axis| Axis {
                output: axis.kernel,
                kernel: axis.output,
                stride: axis.dilation,
                dilation: axis.stride,
                ..axis
            });
            let target = grouped(volume(&result, layer.spatial)?, 0, layer.groups)?
                .permuted(&[2, 0, 1, 3, 4, 5, 6, 7]);
            let filter = layer.images(&small)?.permuted(&[1, 2, 0, 3, 4, 5, 6, 7]);
            correlate::<D>(call, [layer.images(&large)?.transposed(0, 2), filter, target], axes, false)?;
        }
        call.convert::<D>(&result, &out)?;
    }
    if is_wanted(call, 2)? {
        let out = Along { input: gradient, dims: EVERY & !2 }.output(call, 13, false)?;
        call.reduce::<D>(typed!(real reduce::sum), 1, &gradient, &out)?;
    }
    Ok(())
}

/// Of batches of matrices.
fn multiply_floats(
    call: &mut Call,
    [left, right, out]: [&View; 3],
    bias: Option<&View>,
    [beta, alpha]: [f32; 2],
) -> Lowered {
    let ([batches, rows, depth, ..], columns) = (left.sizes, right.sizes[2]);
    let left = call.arranged(left, &CONTIGUOUS)?;
    let bias = bias.map(|bias| bias.broadcast_to(out)).transpose()?;
    let is_one_row = |bias: &View| bias.strides[..3] == [0, 0, 1];
    let is_dense = |view: &View| view.is_dense_in(&CONTIGUOUS);
    if [beta, alpha] == [1.0; 2]
        && columns >= MatMul::LEAST_WIDTH
        && is_dense(right)
        && is_dense(out)
        && bias.is_none_or(|bias| is_one_row(&bias) || is_dense(&bias))
    {
        // A narrower product is a convolution, which needs scratch.
        call.allow(depth.saturating_add(rows).saturating_mul(16));
        let product = MatMul {
            batches,
            height: rows,
            depth,
            width: columns,
            bias_step: bias.map(|bias| if is_one_row(&bias) { 0 } else { columns }),
        };
        return call.emit(
            &product,
            &[left.buffer, right.buffer, bias.map_or(Buffer::NONE, |bias| bias.buffer)],
            out.buffer,
        );
    }
    let planes = |view: &View| view.unsqueezed(2).map(|view| view.planes());
    let conv = FloatConv {
        window: Window { batches, y: Axis::identity(1), x: Axis::identity(columns) },
        transposed: false,
        groups: 1,
        inputs: depth,
        outputs: rows,
        input: planes(right)?,
        filter: Planes { batch: rows * depth, channel: 1, y: 0, x: 0 },
        bias: bias.as_ref().map(planes).transpose()?,
        output: planes(out)?,
        alpha,
        beta,
    };
    call.emit(&conv, &[right.buffer, left.buffer, bias.map_or(Buffer::NONE, |bias| bias.buffer)], out.buffer)
}

/// `out = alpha * left * right + beta * bias`, for matrices or batches of them.
#[inline(never)]
pub fn multiply<const D: DTypes>(
    call: &mut Call,
    [left, right, out]: [View; 3],
    bias: Option<View>,
    factors: [Scalar; 2],
) -> Lowered {
    require(left.rank == right.rank && matches!(left.rank, 2 | 3), MATRICES)?;
    let (dtype, out) = (out.dtype.wide(), out.with_rank(3, 0)?);
    let (left, right) =
        (call.cast::<D>(&left, dtype)?.with_rank(3, 0)?, call.cast::<D>(&right, dtype)?.with_rank(3, 0)?);
    let ([batches, rows, depth, ..], columns) = (left.sizes, right.sizes[2]);
    require(right.shape() == [batches, depth, columns] && out.shape() == [batches, rows, columns], MATRICES)?;
    // PyTorch ignores the bias then, even its NaNs.
    let bias = bias.filter(|_| factors[0].get::<f64>() != 0.0);
    if dtype == F32 && depth > 0 {
        let result = call.staged(&out, F32, &out.order())?;
        multiply_floats(call, [&left, &right, &result], bias.as_ref(), factors.map(Scalar::get))?;
        return call.convert::<D>(&result, &out);
    }
    // Each matrix is a group, and each row an image of one pixel.
    let product = call.temporary(dtype, out.shape(), &out.order())?;
    correlate::<D>(
        call,
        [left.transposed(0, 1), right.transposed(1, 2), product.transposed(0, 1)],
        [Axis::identity(1); 3],
        false,
    )?;
    add_bias::<D>(call, &product, bias, factors, &out)
}

/// Of the arguments from `first`. If that is 1, argument 0 is a bias and the factors follow.
pub fn matrix_product<const D: DTypes>(call: &mut Call, first: usize) -> Lowered {
    let (left, right) = (call.tensor(first)?, call.tensor(first + 1)?);
    let last = left.rank.saturating_sub(1);
    let out = call.output(&left.shape_with(last, right.size(last)))?;
    let (bias, factors) = if first == 1 {
        (bias::<D>(call, 0, &out)?, [call.scalar(3)?, call.scalar(4)?])
    } else {
        (None, [Int(1); 2])
    };
    multiply::<D>(call, [left, right, out], bias, factors)
}

/// Argument 0, times weights of `[output, input]`.
pub fn project<const D: DTypes>(call: &mut Call, weights: &View, bias_at: Option<usize>) -> Lowered {
    let (input, outputs) = (call.tensor(0)?, weights.sizes[0]);
    require(weights.rank == 2 && input.rank > 0, MATRICES)?;
    let out = call.output(&input.shape_with(input.rank - 1, outputs))?;
    let (rows, bias) =
        (out.elements() / outputs, bias_at.map_or(Ok(None), |index| bias::<D>(call, index, &out))?);
    let (input, result) = (call.arranged(&input, &CONTIGUOUS)?, call.staged(&out, out.dtype, &CONTIGUOUS)?);
    let views = [
        input.reshaped(&[rows, input.sizes[input.rank - 1]])?,
        weights.transposed(0, 1),
        result.reshaped(&[rows, outputs])?,
    ];
    multiply::<D>(call, views, bias, [Int(1); 2])?;
    call.copy(&result, &out)
}
