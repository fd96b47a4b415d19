//! Operators that only move data. Each is a strided view of its input or output, and a copy.

use crate::DType::I8;
use crate::lower::Scalar::Int;
use crate::lower::view::{
    CHANNELS_LAST, CONTIGUOUS, Shape, TOO_MANY_DIMENSIONS, View, dimension, permutation,
};
use crate::lower::{Call, DTypes, Lowered, Problem, Value, require};

/// An operator that copies what `view` makes of its input.
pub fn viewed(call: &mut Call, view: fn(&Call, View) -> Result<View, Problem>) -> Lowered {
    let from = view(call, call.tensor(0)?)?;
    let out = call.output(from.shape())?;
    call.copy(&from, &out)
}

/// To the output's dtype and dim order.
pub fn convert<const D: DTypes>(call: &mut Call) -> Lowered {
    overwrite::<D>(call, 0)
}

/// A tensor of the shape of argument 0, with the values of argument `source`.
pub fn overwrite<const D: DTypes>(call: &mut Call, source: usize) -> Lowered {
    let (like, source) = (call.tensor(0)?, call.tensor(source)?);
    let out = call.output(like.shape())?;
    call.convert::<D>(&source, &out)
}

/// Ends an operator that changed argument 0. Its result is the same memory, unless the exporter gave it other.
pub fn give_changed(call: &mut Call, changed: &View) -> Lowered {
    let result = call.output_at(call.count().wrapping_sub(1), changed.shape())?;
    call.copy(changed, &result)
}

pub fn copy_in_place<const D: DTypes>(call: &mut Call) -> Lowered {
    let (target, source) = (call.tensor(0)?, call.tensor(1)?);
    // A loop's carry takes its shape from its first value.
    let target =
        if call.values.is_unshaped(call.id(0)?) { call.output_at(0, source.shape())? } else { target };
    call.convert::<D>(&source, &target)?;
    give_changed(call, &target)
}

/// What a branch does with each of its results. Views of the target are at its address, so this copies.
pub fn assign(call: &mut Call) -> Lowered {
    match call.value(0)? {
        Value::Tensor(from) => {
            let to = call.output_at(1, from.shape())?;
            call.copy(&from, &to)
        }
        Value::Scalar(value) => super::numbers::give(call, value),
        _ => Ok(()),
    }
}

/// What a loop does with each of its results: argument 1 becomes the last slice of argument 0.
pub fn append(call: &mut Call) -> Lowered {
    let (stack, slice, index) = (call.tensor(0)?, call.tensor(1)?, call.int::<usize>(2)?);
    let shape = slice.unsqueezed(0)?.shape_with(0, index.saturating_add(1));
    let stack = call.output_at(0, &shape).or_else(|_| call.output_at(0, stack.shape()))?;
    // Only then do the earlier slices stay where they are as it grows.
    require(
        stack.sizes[0] == 1 || stack.strides[0] == slice.elements().max(1) || stack.elements() == 0,
        "its results are not outermost in memory",
    )?;
    call.copy_into(&slice, &stack.narrowed(0, index, 1)?.removed(0), &stack, true)
}

pub fn permute(call: &Call, input: View) -> Result<View, Problem> {
    Ok(input.permuted(&permutation(input.rank, call.ints(1)?.iter().copied())?))
}

pub fn transpose(call: &Call, input: View) -> Result<View, Problem> {
    Ok(input.transposed(call.dim(1, &input)?, call.dim(2, &input)?))
}

pub fn unsqueeze(call: &Call, input: View) -> Result<View, Problem> {
    input.unsqueezed(dimension(input.rank + 1, call.int(1)?)?)
}

pub fn squeeze(call: &Call, input: View) -> Result<View, Problem> {
    let dims = call.dims(1, &input)?;
    Ok((0..input.rank)
        .rev()
        .filter(|&dim| dims & 1 << dim != 0 && input.sizes[dim] == 1)
        .fold(input, View::removed))
}

pub fn expand(call: &Call, input: View) -> Result<View, Problem> {
    let sizes = call.ints(1)?;
    let padded = input.with_rank(sizes.len(), 0)?;
    let shape: Shape = sizes
        .iter()
        .zip(padded.shape())
        .map(|(&size, &old)| if size == -1 { old } else { size as usize })
        .collect();
    padded.broadcast_to(&View::new(input.dtype, &shape, &CONTIGUOUS)?)
}

/// An index that may count from the end.
fn from_start(index: i64, size: usize) -> i64 {
    if index < 0 { index.saturating_add(size as i64) } else { index }
}

fn position(index: i64, size: usize) -> usize {
    from_start(index, size).try_into().unwrap_or(usize::MAX)
}

pub fn narrow(call: &Call, input: View) -> Result<View, Problem> {
    let dim = call.dim(1, &input)?;
    input.narrowed(dim, position(call.int(2)?, input.sizes[dim]), call.int(3)?)
}

/// By the dimension in argument `first`, and the index after it.
pub fn select(call: &Call, input: View, first: usize) -> Result<View, Problem> {
    let dim = call.dim(first, &input)?;
    Ok(input.narrowed(dim, position(call.int(first + 1)?, input.sizes[dim]), 1)?.removed(dim))
}

/// By the dimension in argument `first`, and the start, end and step after it.
pub fn slice(call: &Call, input: View, first: usize) -> Result<View, Problem> {
    let dim = call.dim(first, &input)?;
    let size = input.sizes[dim];
    let bound = |index, absent| {
        Ok::<_, Problem>(
            call.optional(index, |call, index| call.int(index))?
                .map_or(absent, |at| from_start(at, size).clamp(0, size as i64) as usize),
        )
    };
    let (start, end, step) = (bound(first + 1, 0)?, bound(first + 2, size)?, call.int::<u64>(first + 3)?);
    require(step > 0, "its step is zero")?;
    let (mut view, step) =
        (input.narrowed(dim, start, end.saturating_sub(start))?, step.min(size.max(1) as u64) as usize);
    (view.sizes[dim], view.strides[dim]) = (view.sizes[dim].div_ceil(step), view.strides[dim] * step);
    Ok(view)
}

/// A copy of argument 0, with argument 1 in place of what `part` makes of it.
pub fn replace<const D: DTypes>(
    call: &mut Call,
    part: fn(&Call, View, usize) -> Result<View, Problem>,
) -> Lowered {
    let input = call.tensor(0)?;
    let out = call.output(input.shape())?;
    let source = call.cast::<D>(&call.tensor(1)?, out.dtype)?;
    let part = part(call, out, 2)?;
    call.copy(&input, &out)?;
    call.copy_into(&source, &part, &out, true)
}

pub fn diagonal(call: &Call, input: View) -> Result<View, Problem> {
    let (offset, rows, columns) = (call.int::<i64>(1)?, call.dim(2, &input)?, call.dim(3, &input)?);
    require(rows != columns, "its two dimensions are the same")?;
    let skipped = |dim: usize, by: i64| by.clamp(0, input.sizes[dim] as i64) as usize;
    let (down, right) = (skipped(rows, offset.saturating_neg()), skipped(columns, offset));
    let len = (input.sizes[rows] - down).min(input.sizes[columns] - right);
    let rest = input
        .narrowed(rows, down, len)?
        .narrowed(columns, right, len)?
        .removed(rows.max(columns))
        .removed(rows.min(columns));
    rest.inserted(rest.rank, len, input.strides[rows] + input.strides[columns])
}

pub fn unfold(call: &Call, mut input: View) -> Result<View, Problem> {
    let (dim, size, step) = (call.dim(1, &input)?, call.int::<usize>(2)?, call.int::<usize>(3)?);
    require(size <= input.sizes[dim] && step > 0, "its window does not fit its dimension")?;
    let (stride, step) = (input.strides[dim], step.min(input.sizes[dim] + 1));
    if input.rank > 0 {
        (input.sizes[dim], input.strides[dim]) = ((input.sizes[dim] - size) / step + 1, stride * step);
    }
    input.inserted(input.rank, size, stride)
}

/// Over the input's memory, whatever its dim order.
pub fn as_strided(call: &Call, input: View) -> Result<View, Problem> {
    let (mut view, strides) = (input.reshaped(&call.sizes(1)?)?, call.sizes(2)?);
    require(strides.len() == view.rank, "its sizes and strides differ in number")?;
    let mut last = call.optional(3, |call, index| call.int::<usize>(index))?.unwrap_or(0);
    view = view.advanced(last);
    for (dim, stride) in strides.into_iter().enumerate().filter(|&(dim, _)| view.sizes[dim] > 1) {
        (view.strides[dim], last) = (stride, last.saturating_add(stride.saturating_mul(view.sizes[dim] - 1)));
    }
    require(last < input.elements() || view.elements() == 0, "it reaches past its input")?;
    Ok(view)
}

/// With the output in argument 2.
pub fn reshape(call: &mut Call) -> Lowered {
    let (input, sizes) = (call.tensor(0)?, call.ints(1)?);
    let known = sizes
        .iter()
        .filter(|&&size| size != -1)
        .fold(1, |all: usize, &size| all.saturating_mul(size as usize));
    require(sizes.len() <= 8, TOO_MANY_DIMENSIONS)?;
    let shape: Shape = sizes
        .iter()
        .map(|&size| if size == -1 { input.elements() / known.max(1) } else { size as usize })
        .collect();
    let out = call.output_at(2, &shape)?;
    let is_flat = out.is_dense_in(&CONTIGUOUS);
    let input = if is_flat { input } else { call.arranged(&input, &CONTIGUOUS)? };
    require(out.elements() == input.elements(), "its input and output differ in size")?;
    if is_flat {
        call.copy(&input, &out.reshaped(input.shape())?)
    } else {
        call.copy(&input.reshaped(&shape)?, &out)
    }
}

/// Between `[.., c * r * r, y, x]` and `[.., c, y * r, x * r]`.
pub fn shuffle_pixels(call: &mut Call, to_space: bool) -> Lowered {
    let (input, factor) = (call.tensor(0)?, call.int::<u16>(1).map(usize::from)?);
    let (first, area) = (input.rank.wrapping_sub(3), factor * factor);
    require(input.rank >= 3 && factor > 0, "it needs three dimensions and a positive factor")?;
    let mut shape = input.shape_with(
        first,
        if to_space { input.sizes[first] / area } else { input.sizes[first].saturating_mul(area) },
    );
    shape[first + 1..]
        .iter_mut()
        .for_each(|size| *size = if to_space { size.saturating_mul(factor) } else { *size / factor });
    let out = call.output(&shape)?;
    // Both become `[.., c, r, r, y, x]`.
    let deep = |view: View| view.split(first, area)?.split(first + 1, factor);
    let wide = |view: View| {
        let view = view.split(first + 2, factor)?.split(first + 1, factor)?;
        Ok::<_, Problem>(
            view.transposed(first + 1, first + 2)
                .transposed(first + 2, first + 4)
                .transposed(first + 3, first + 4),
        )
    };
    let (from, to) = if to_space { (deep(input)?, wide(out)?) } else { (wide(input)?, deep(out)?) };
    call.copy_into(&from, &to, &out, false)
}

/// `cat`, or with `stacks` along a new dimension.
pub fn join<const D: DTypes>(call: &mut Call, stacks: bool) -> Lowered {
    let (count, dim) = (call.list_len(0)?, call.int(1)?);
    // PyTorch lets an empty vector stand among tensors of any shape.
    let part =
        |call: &Call, index| match call.tensor_item(0, index)?.ok_or("a tensor is missing from its list")? {
            part if stacks => part.unsqueezed(dimension(part.rank + 1, dim)?).map(Some),
            part => Ok(Some(part).filter(|part| part.shape() != [0])),
        };
    let mut whole = None;
    for index in 0..count {
        if let Some(part) = part(call, index)? {
            let (_, dim, total) = whole.get_or_insert((part, dimension(part.rank, dim)?, 0usize));
            *total = total.saturating_add(part.sizes[*dim]);
        }
    }
    let Some((first, dim, total)) = whole else { return call.output(&[0]).map(drop) };
    let (out, mut filled, temporaries) = (call.output(&first.shape_with(dim, total))?, 0, call.temporaries);
    for index in 0..count {
        if let Some(part) = part(call, index)? {
            call.temporaries = temporaries;
            let part = call.cast::<D>(&part, out.dtype)?;
            call.copy_into(&part, &out.narrowed(dim, filled, part.sizes[dim])?, &out, filled > 0)?;
            filled += part.sizes[dim];
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pieces {
    Equal,
    Listed,
    Slices,
}

pub fn split(call: &mut Call, pieces: Pieces) -> Lowered {
    let (input, outputs) = (call.tensor(0)?, if pieces == Pieces::Slices { 2 } else { 3 });
    let (dim, list, mut start) = (call.dim(outputs - 1, &input)?, call.id(outputs)?, 0);
    for index in 0..call.list_len(outputs)? {
        let len = match pieces {
            Pieces::Equal => call.int::<usize>(1)?.min(input.sizes[dim] - start),
            Pieces::Listed => call.scalar_item(1, index)?.get::<i64>().try_into().unwrap_or(usize::MAX),
            Pieces::Slices => 1,
        };
        let piece = input.narrowed(dim, start, len)?;
        let (piece, id) = (
            if pieces == Pieces::Slices { piece.removed(dim) } else { piece },
            call.values.item(list, index)?.0,
        );
        let out = call.values.resize(id, piece.shape())?;
        call.copy(&piece, &out)?;
        start += len;
    }
    require(start == input.sizes[dim], "its outputs do not add up to its input")
}

/// What goes before and after each dimension, which may be negative.
pub type Margins = [[i64; 2]; 8];

/// From a list that starts with the last dimension.
pub fn margins(call: &Call, input: &View) -> Result<Margins, Problem> {
    let (amounts, mut margins) = (call.ints(1)?, [[0; 2]; 8]);
    let (pairs, rest) = amounts.as_chunks::<2>();
    require(rest.is_empty() && pairs.len() <= input.rank, "its padding does not suit its input's rank")?;
    margins[..input.rank].iter_mut().rev().zip(pairs).for_each(|(margin, pair)| *margin = *pair);
    Ok(margins)
}

pub fn padded_shape(input: &View, margins: &Margins) -> Result<Shape, Problem> {
    require(
        margins.as_flattened().iter().all(|amount| amount.unsigned_abs() < 1 << 30),
        "its padding is too large",
    )?;
    let grown = |(&size, [before, after]): (&usize, &[i64; 2])| {
        (size as i64 + before + after).try_into().unwrap_or(usize::MAX)
    };
    Ok(input.shape().iter().zip(margins).map(grown).collect())
}

pub fn padded_output(call: &mut Call, input: &View, margins: &Margins) -> Result<View, Problem> {
    call.typed_output(input.dtype, &padded_shape(input, margins)?)
}

fn pad_with(call: &mut Call, input: View, margins: &Margins, value: crate::lower::Scalar) -> Lowered {
    let out = padded_output(call, &input, margins)?;
    pad_into(call, input, margins, value, &out)
}

pub fn pad_into(
    call: &mut Call,
    mut input: View,
    margins: &Margins,
    value: crate::lower::Scalar,
    out: &View,
) -> Lowered {
    let mut inside = *out;
    for (dim, &[before, after]) in margins.iter().enumerate() {
        let len = (input.sizes[dim] as i64 + before.min(0) + after.min(0)).max(0) as usize;
        let start = |amount: i64| if len == 0 { 0 } else { amount.max(0) as usize };
        (input, inside) =
            (input.narrowed(dim, start(-before), len)?, inside.narrowed(dim, start(before), len)?);
    }
    let grows = out.elements() > input.elements();
    if grows {
        call.fill(value, out)?;
    }
    call.copy_into(&input, &inside, out, grows)
}

pub fn pad(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    pad_with(call, input, &margins(call, &input)?, call.scalar(2)?)
}

/// The amounts are for four dimensions, in memory order when the exporter takes the input as channels-last.
pub fn pad_int8(call: &mut Call) -> Lowered {
    let (input, before, after) = (call.input(0, I8)?, call.ints(1)?, call.ints(2)?);
    require(
        input.rank <= 4 && before.len() == 4 && after.len() == 4,
        "its padding does not suit its input's rank",
    )?;
    let order = if input.rank == 4 && input.is_dense_in(&CHANNELS_LAST) { CHANNELS_LAST } else { CONTIGUOUS };
    let mut margins = [[0; 2]; 8];
    for (dim, (before, after)) in order.into_iter().zip(before.into_iter().zip(after).skip(4 - input.rank)) {
        margins[usize::from(dim)] = [before, after];
    }
    pad_with(call, input, &margins, Int(call.int::<i8>(3)?.into()))
}
