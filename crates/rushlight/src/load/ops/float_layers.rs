//! Float convolution, matrix products and pooling.

use rushlight_kernels::float::{FloatConv, FloatPool, Planes, Pooling};
use rushlight_kernels::{Axis, Window};

use super::window::{Fit, Sliding, pair};
use crate::Buffer;
use crate::DType::{F32, I64};
use crate::load::call::{Call, Lowered, same_shape};
use crate::load::error::{Problem, require};
use crate::load::view::{CHANNELS_LAST, CONTIGUOUS, View};

const CHANNELS: &str = "its weights do not agree with its channel counts";
const MATRICES: &str = "its matrices' shapes do not agree";

/// Transposed weights, `[input, output, y, x]`, as the dense filters of an ordinary layer.
fn filters_of_transposed(call: &mut Call, weights: &View, groups: usize) -> Result<View, Problem> {
    require(weights.sizes[0].is_multiple_of(groups), CHANNELS)?;
    let mut grouped = weights.unsqueezed(0);
    grouped.sizes[..2].copy_from_slice(&[groups, weights.sizes[0] / groups]);
    grouped.strides[0] = grouped.sizes[1] * grouped.strides[1];
    let buffer = call.arranged(&grouped.permuted(&[0, 2, 1, 3, 4, 5, 6, 7]), &CONTIGUOUS)?.buffer;
    let mut filters = *weights;
    filters.sizes[..2].copy_from_slice(&[groups * weights.sizes[1], weights.sizes[0] / groups]);
    Ok(View { buffer, ..filters.laid_out(&CONTIGUOUS) })
}

pub fn convolution(call: &mut Call) -> Lowered {
    let views = [call.input(0, F32)?, call.input(1, F32)?, call.output(F32)?];
    let flat = views.iter().all(|view| view.rank == 3);
    let [input, weights, out] = views.map(|view| if flat { view.unsqueezed(2) } else { view });
    require(weights.rank == 4, "only one and two spatial dimensions are supported")?;
    let (transposed, groups) = (call.flag(6)?, call.int::<usize>(8)?);
    require(groups > 0, CHANNELS)?;
    let (filters, fit) = if transposed {
        let output_padding = pair(call, 7, flat.then_some(0))?;
        (filters_of_transposed(call, &weights, groups)?, Fit::Transposed { output_padding })
    } else {
        let order = if weights.is_dense_in(&CHANNELS_LAST) { CHANNELS_LAST } else { CONTIGUOUS };
        (call.arranged(&weights, &order)?, Fit::Floor)
    };
    let [channels, inputs, height, width, ..] = filters.sizes;
    let agree = groups.checked_mul(inputs) == Some(input.sizes[1]) && channels == out.sizes[1];
    require(agree && channels.is_multiple_of(groups), CHANNELS)?;
    let bias = call.optional_input(2, F32)?;
    require(bias.is_none_or(|bias| bias.shape() == [channels]), CHANNELS)?;
    let conv = FloatConv {
        window: Sliding::convolution(call, [height, width], [3, 5], flat)?.over(&input, &out, fit)?,
        transposed,
        groups,
        inputs,
        outputs: channels / groups,
        input: input.planes(),
        filter: Planes { batch: 0, ..filters.planes() },
        bias: bias.map(|_| Planes { channel: 1, ..Planes::default() }),
        output: out.planes(),
        alpha: 1.0,
        beta: 1.0,
    };
    let reads = [input.buffer, filters.buffer, bias.map_or(Buffer::NONE, |bias| bias.buffer)];
    call.builder.emit(conv.into(), &reads, out.buffer)
}

/// `out = alpha * left * right + beta * bias`, for matrices or batches of them.
fn multiply(call: &mut Call, views: [View; 3], bias: Option<View>, [beta, alpha]: [f32; 2]) -> Lowered {
    require(views.iter().all(|view| view.rank == views[0].rank && matches!(view.rank, 2 | 3)), MATRICES)?;
    let batched = |view: View| if view.rank == 2 { view.unsqueezed(0) } else { view };
    let [left, right, out] = views.map(batched);
    let ([batches, rows, depth, ..], columns) = (left.sizes, right.sizes[2]);
    require(right.shape() == [batches, depth, columns] && out.shape() == [batches, rows, columns], MATRICES)?;
    // PyTorch ignores the bias then, even its NaNs.
    let bias = bias.filter(|_| beta != 0.0).map(|bias| bias.broadcast_to(&out)).transpose()?;
    let left = call.arranged(&left, &CONTIGUOUS)?;
    let planes = |view: View| view.unsqueezed(2).planes();
    let conv = FloatConv {
        window: Window { batches, y: Axis::identity(1), x: Axis::identity(columns) },
        transposed: false,
        groups: 1,
        inputs: depth,
        outputs: rows,
        input: planes(right),
        filter: Planes { batch: rows * depth, channel: 1, y: 0, x: 0 },
        bias: bias.map(planes),
        output: planes(out),
        alpha,
        beta,
    };
    call.builder.emit(
        conv.into(),
        &[right.buffer, left.buffer, bias.map_or(Buffer::NONE, |bias| bias.buffer)],
        out.buffer,
    )
}

pub fn matrix_product(call: &mut Call) -> Lowered {
    multiply(call, [call.input(0, F32)?, call.input(1, F32)?, call.output(F32)?], None, [1.0, 1.0])
}

pub fn addmm(call: &mut Call) -> Lowered {
    let (views, factors) =
        ([call.input(1, F32)?, call.input(2, F32)?, call.output(F32)?], [call.number(3)?, call.number(4)?]);
    multiply(call, views, Some(call.input(0, F32)?), factors)
}

/// A tensor as a matrix that keeps its last dimension.
fn flattened(view: &View) -> View {
    let mut matrix = View { rank: 2, sizes: [1; 8], ..*view };
    matrix.sizes[1] = view.shape().last().copied().unwrap_or(1);
    matrix.sizes[0] = view.elements() / matrix.sizes[1];
    View { buffer: view.buffer, ..matrix.laid_out(&CONTIGUOUS) }
}

pub fn linear(call: &mut Call) -> Lowered {
    let (input, weights, out) = (call.input(0, F32)?, call.input(1, F32)?, call.output(F32)?);
    let (input, bias) = (call.arranged(&input, &CONTIGUOUS)?, call.optional_input(2, F32)?);
    let dense = out.is_dense_in(&CONTIGUOUS);
    let target = if dense { out } else { call.builder.temporary(&out, &CONTIGUOUS)? };
    require(weights.rank == 2, MATRICES)?;
    let views = [flattened(&input), weights.permuted(&[1, 0, 2, 3, 4, 5, 6, 7]), flattened(&target)];
    multiply(call, views, bias, [1.0, 1.0])?;
    if dense { Ok(()) } else { call.builder.copy(&target, &out) }
}

fn pool(call: &mut Call, sliding: &Sliding, fit: Fit, out: View, pooling: Pooling) -> Lowered {
    let [input, out] =
        [call.input(0, F32)?, out].map(|view| if view.rank == 3 { view.unsqueezed(0) } else { view });
    require(input.sizes[1] == out.sizes[1], "its input and output differ in channels")?;
    let window = sliding.over(&input, &out, fit)?;
    let pool =
        FloatPool { window, channels: out.sizes[1], input: input.planes(), output: out.planes(), pooling };
    call.builder.emit(pool.into(), &[input.buffer], out.buffer)
}

pub fn average_pool(call: &mut Call) -> Lowered {
    let divisor = if call.is_none(6)? { None } else { Some(call.int(6)?) };
    let pooling = Pooling::Average { counts_padding: call.flag(5)?, divisor };
    pool(call, &Sliding::pooling(call, [1, 1])?, Fit::pooling(call, 4)?, call.output(F32)?, pooling)
}

pub fn max_pool(call: &mut Call) -> Lowered {
    let (sliding, fit) = (Sliding::pooling(call, pair(call, 4, None)?)?, Fit::pooling(call, 5)?);
    let (values, indices) = (call.output_at(6, F32)?, call.output_at(7, I64)?);
    same_shape(&values, &indices)?;
    pool(call, &sliding, fit, indices, Pooling::LargestIndex)?;
    pool(call, &sliding, fit, values, Pooling::Largest)
}
