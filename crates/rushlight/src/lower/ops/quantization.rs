//! PyTorch's `quantized_decomposed` operators, which compute in float32.

use rushlight_kernels::rows::statistics;
use rushlight_kernels::{functions as f, routine};

use super::elementwise::operand;
use super::indexing::{look_up, pick};
use super::products::project;
use super::reduction::{Along, EVERY};
use crate::DType::{self, F32, F64, I8, I32, U8};
use crate::lower::Scalar::{self, Double, Int};
use crate::lower::compose::{RowWork, choose, parameters};
use crate::lower::dtype::typed;
use crate::lower::view::{CONTIGUOUS, View};
use crate::lower::{Call, DTypes, Lowered, Problem, Value, require};

/// What the scales and zero points are spread over.
#[derive(Clone, Copy, PartialEq)]
pub enum Granularity {
    Tensor,
    /// The dimension in argument 3.
    Channel,
    /// All dimensions but the last.
    Token,
}

/// The scales in argument `first` and the zero points after them, in `dtype`.
#[inline(never)]
fn factors<const D: DTypes>(call: &mut Call, first: usize, dtype: DType) -> Result<[View; 2], Problem> {
    let zero_points = if call.is_none(first + 1)? { Value::Scalar(Int(0)) } else { call.value(first + 1)? };
    Ok([
        operand::<D>(call, &call.value(first)?, dtype, dtype)?,
        operand::<D>(call, &zero_points, dtype, dtype)?,
    ])
}

/// Those of arguments 1 and 2, ready to broadcast over `input`.
#[inline(never)]
fn spread<const D: DTypes>(
    call: &mut Call,
    input: &View,
    granularity: Granularity,
    dtype: DType,
) -> Result<[View; 2], Problem> {
    let mut factors = factors::<D>(call, 1, dtype)?;
    for factor in &mut factors {
        *factor = match granularity {
            _ if factor.elements() == 1 => factor.reshaped(&[])?,
            Granularity::Channel => factor.with_rank(input.rank - call.dim(3, input)?, 1)?,
            _ => call
                .arranged(factor, &CONTIGUOUS)?
                .reshaped(&input.shape_with(input.rank.wrapping_sub(1), 1))?,
        };
    }
    Ok(factors)
}

/// The range is at argument `range`. With `early`, the zero point is added before rounding.
#[inline(never)]
fn to_integers<const D: DTypes>(
    call: &mut Call,
    input: &View,
    [scale, zero_point]: [View; 2],
    range: usize,
    early: bool,
    out: &View,
) -> Lowered {
    let (input, numbers) = (
        call.cast::<D>(input, scale.dtype)?,
        [call.scalar(range)?, call.scalar(range + 1)?, Scalar::Bool(early)],
    );
    call.map_as::<D>(
        choose(typed!(real f::quantize), scale.dtype)?,
        parameters(&numbers, I32),
        &[&input, &scale, &zero_point],
        I32,
        out,
    )
}

#[inline(never)]
fn to_floats<const D: DTypes>(
    call: &mut Call,
    input: &View,
    [scale, zero_point]: [View; 2],
    out: &View,
) -> Lowered {
    let input = if input.dtype == I8 { *input } else { call.cast::<D>(input, F32)? };
    call.map_as::<D>(
        choose(typed!([I8 F32] f::dequantize), input.dtype)?,
        [0; 3],
        &[&input, &scale, &zero_point],
        F32,
        out,
    )
}

fn floats<const D: DTypes>(call: &mut Call, input: &View, factors: [View; 2]) -> Result<View, Problem> {
    let floats = call.temporary(F32, input.shape(), &input.order())?;
    to_floats::<D>(call, input, factors, &floats)?;
    Ok(floats)
}

pub fn quantize<const D: DTypes>(call: &mut Call, granularity: Granularity) -> Lowered {
    if super::int8::suits_quantize(call)? {
        return super::int8::quantize(call);
    }
    let input = call.tensor(0)?;
    let out = call.output(input.shape())?;
    // PyTorch computes in the scales' dtype. Doubles are slow on a device, and only wider integers show the difference.
    let is_double =
        granularity != Granularity::Tensor && call.tensor(1)?.dtype == F64 && out.dtype.size() > 1;
    let factors = spread::<D>(call, &input, granularity, if is_double { F64 } else { F32 })?;
    to_integers::<D>(
        call,
        &input,
        factors,
        3 + usize::from(granularity == Granularity::Channel),
        granularity == Granularity::Token,
        &out,
    )
}

pub fn dequantize<const D: DTypes>(call: &mut Call, granularity: Granularity) -> Lowered {
    if super::int8::suits_dequantize(call)? {
        return super::int8::dequantize(call);
    }
    let input = call.tensor(0)?;
    let (out, factors) = (call.output(input.shape())?, spread::<D>(call, &input, granularity, F32)?);
    to_floats::<D>(call, &input, factors, &out)
}

pub fn add<const D: DTypes>(call: &mut Call) -> Lowered {
    let mut terms = [call.tensor(0)?, call.tensor(5)?];
    let out = call.output(terms[0].shape())?;
    for (term, first) in terms.iter_mut().zip([1, 6]) {
        let factors = factors::<D>(call, first, F32)?;
        *term = floats::<D>(call, term, factors)?;
    }
    let (sum, factors) = (call.temporary(F32, out.shape(), &out.order())?, factors::<D>(call, 10, F32)?);
    call.map(routine!(f::add::<f32>), [0; 3], &terms.each_ref(), &sum)?;
    to_integers::<D>(call, &sum, factors, 12, false, &out)
}

/// Finds a scale and a zero point for the tensor, or for each of its tokens.
pub fn choose_parameters<const D: DTypes>(call: &mut Call, by_token: bool) -> Lowered {
    let input = call.tensor(0)?;
    let along = Along { input, dims: if by_token { 1 << input.rank.saturating_sub(1) } else { EVERY } };
    let (numbers, first) = match by_token {
        true => ([Int(-128), Int(127), Double(f32::EPSILON.into())], 2),
        false => ([call.scalar(1)?, call.scalar(2)?, call.scalar(3)?], 5),
    };
    let lines = along.lines::<D>(call, F32)?;
    for index in 0..2 {
        // The one value of a whole tensor may be declared with or without a dimension.
        let out = if by_token {
            along.output(call, first + index, true)?
        } else {
            call.output_at(first + index, &[1]).or_else(|_| call.output_at(first + index, &[]))?
        };
        let work = RowWork {
            sizes: [index, by_token.into(), 0, 0],
            parameters: parameters(&numbers, F32),
            ..RowWork::new(routine!(statistics::quantization))
        };
        call.rows_as::<D>(work, lines.count, &[&lines.view], F32, &lines.order, &out)?;
    }
    Ok(())
}

/// `rows` as floats. Their factors have a value for each row, or for each group of its columns.
fn ungrouped<const D: DTypes>(call: &mut Call, rows: &View, mut factors: [View; 2]) -> Result<View, Problem> {
    let last = rows.rank.saturating_sub(1);
    for factor in factors.iter_mut().filter(|factor| factor.rank > 0) {
        *factor = factor.with_rank(rows.rank, rows.rank)?;
        if factor.sizes[last] > 1 && rows.elements() > 0 {
            let (group, each) = (
                rows.sizes[last].div_ceil(factor.sizes[last]),
                call.temporary(F32, rows.shape(), &CONTIGUOUS)?,
            );
            require(factor.sizes[..last] == rows.sizes[..last], "its scales do not agree with its weights")?;
            pick(call, factor, 1 << last, &|_, column| column / group, &each)?;
            *factor = each;
        }
    }
    floats::<D>(call, rows, factors)
}

/// Of weights with this many bits each.
pub fn embedding<const D: DTypes>(call: &mut Call, bits: usize) -> Lowered {
    let (index, mut factors) = (
        call.tensor(5)?,
        [call.tensor(1)?, call.optional_tensor(2)?.map_or_else(|| call.literal(Int(0), F32), Ok)?],
    );
    let mut rows = look_up::<D>(call, &call.tensor(0)?, &index)?;
    if bits < 8 {
        // The upper of two nibbles comes first, but the lowest of four pairs.
        let (fields, last) = (8 / bits, rows.rank.saturating_sub(1));
        let shifts =
            call.table(I32, fields, &|field| if bits == 4 { 4 - 4 * field } else { 2 * field } as u64)?;
        require(rows.dtype.size() == 1, "its weights are not bytes")?;
        let bytes = View { dtype: U8, ..rows.inserted(rows.rank, fields, 0)? };
        let unpacked = call.temporary(I8, bytes.shape(), &CONTIGUOUS)?;
        call.map(routine!(f::unpack), [(1 << bits) - 1, 1 << (bits - 1), 0], &[&bytes, &shifts], &unpacked)?;
        rows = unpacked.reshaped(&rows.shape_with(last, rows.sizes[last] * fields))?;
    }
    let out = call.output(rows.shape())?;
    for factor in factors.iter_mut().filter(|factor| factor.rank > 0) {
        let chosen = look_up::<D>(call, factor, &index)?;
        *factor = call.cast::<D>(&chosen, F32)?;
    }
    let values = ungrouped::<D>(call, &rows, factors)?;
    call.convert::<D>(&values, &out)
}

/// Floats times int8 weights, which are `[input, output]` with `transposed`.
pub fn mixed_product<const D: DTypes>(call: &mut Call, transposed: bool) -> Lowered {
    let factors = factors::<D>(call, 2, F32)?;
    let weights = ungrouped::<D>(call, &call.tensor(1)?, factors)?;
    project::<D>(call, &if transposed { weights.transposed(0, 1) } else { weights }, None)
}
