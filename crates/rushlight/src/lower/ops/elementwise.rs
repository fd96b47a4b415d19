//! Operators whose every output element comes from the same element of each operand.

use rushlight_kernels::map::Function;
use rushlight_kernels::{functions as f, routine};

use crate::DType::{self, Bool, F32, F64, I32};
use crate::lower::Scalar::{self, Double, Int};
use crate::lower::compose::{Typed, choose, parameters};
use crate::lower::dtype::typed;
use crate::lower::view::{Shape, View, broadcast};
use crate::lower::{Call, DTypes, Lowered, Problem, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The operands are taken to the output's dtype.
    Plain,
    /// The same, but a lone number keeps its precision beside a 16-bit float.
    Scaling,
    /// They are taken to a dtype that they share, and the result is a bool.
    Comparison,
    /// As `Plain`, and bytes need no widening.
    Bitwise,
    Logical,
}

/// PyTorch's: tensors with dimensions decide, unless one without, or a number, is of a higher category.
pub fn result_type(operands: &[Value]) -> DType {
    let mut tiers = [None::<DType>; 3];
    for operand in operands {
        let (tier, dtype) = match operand {
            Value::Tensor(view) => (usize::from(view.rank == 0), view.dtype),
            Value::Scalar(Double(_)) => (2, F32),
            Value::Scalar(scalar) => (2, scalar.dtype()),
            _ => continue,
        };
        tiers[tier] = Some(tiers[tier].map_or(dtype, |other| other.promoted(dtype)));
    }
    let decide = |first: DType, later: DType| if later.category() > first.category() { later } else { first };
    tiers.into_iter().flatten().reduce(decide).unwrap_or(F32)
}

fn broadcast_output(call: &mut Call, operands: &[Value]) -> Result<View, Problem> {
    let mut shape = Shape::new();
    for operand in operands {
        if let Value::Tensor(view) = operand {
            broadcast(&mut shape, view.shape())?;
        }
    }
    call.output(&shape)
}

/// A tensor or a number, rounded to `common` and then held in `compute`.
#[inline(never)]
pub fn operand<const D: DTypes>(
    call: &mut Call,
    value: &Value,
    common: DType,
    compute: DType,
) -> Result<View, Problem> {
    match value {
        Value::Scalar(scalar) => call.literal(Scalar::from_bits(scalar.bits(common), common), compute),
        Value::Tensor(view) => {
            let rounded = call.cast::<D>(view, common)?;
            call.cast::<D>(&rounded, compute)
        }
        _ => Err("an operand is neither a tensor nor a number".into()),
    }
}

/// A function of one or two of the arguments.
#[inline(never)]
pub fn apply<const D: DTypes>(
    call: &mut Call,
    kind: Kind,
    function: Typed<Function>,
    arguments: &[usize],
    numbers: &[Scalar],
) -> Lowered {
    let last = arguments.len() - 1;
    let values = [call.value(arguments[0])?, call.value(arguments[last])?];
    let out = broadcast_output(call, &values)?;
    let common = match kind {
        Kind::Comparison => result_type(&values),
        Kind::Logical => Bool,
        _ => out.dtype,
    };
    let compute = if matches!(kind, Kind::Bitwise | Kind::Logical) && common.size() == 1 {
        common
    } else {
        common.wide()
    };
    let function = function(compute).ok_or(Problem::DType(common))?;
    let mut views = [out; 2];
    for (index, (view, value)) in views.iter_mut().zip(&values).enumerate().take(arguments.len()) {
        let is_lone = !matches!(value, Value::Tensor(view) if view.rank > 0);
        let is_exact = kind == Kind::Scaling && index == 1 && is_lone && common.is_float();
        *view = operand::<D>(call, value, if is_exact { compute } else { common }, compute)?;
    }
    let result = if kind == Kind::Comparison { Bool } else { compute };
    call.map_as::<D>(function, parameters(numbers, compute), &views.each_ref()[..=last], result, &out)
}

pub fn unary<const D: DTypes>(call: &mut Call, function: Typed<Function>) -> Lowered {
    apply::<D>(call, Kind::Plain, function, &[0], &[])
}

pub fn binary<const D: DTypes>(call: &mut Call, kind: Kind, function: Typed<Function>) -> Lowered {
    apply::<D>(call, kind, function, &[0, 1], &[])
}

/// Integers are whole already.
pub fn rounding<const D: DTypes>(call: &mut Call, function: Typed<Function>) -> Lowered {
    if call.tensor(0)?.dtype.is_float() {
        unary::<D>(call, function)
    } else {
        super::movement::convert::<D>(call)
    }
}

pub fn round_decimals<const D: DTypes>(call: &mut Call) -> Lowered {
    let decimals = call.int::<i16>(1)?;
    let power = Double((0..decimals.unsigned_abs()).fold(1.0, |power, _| power * 10.0));
    let factors = if decimals < 0 { [Int(1), power] } else { [power, Int(1)] };
    apply::<D>(call, Kind::Plain, typed!(real f::round_to), &[0], &factors)
}

/// No integer is NaN or infinite.
pub fn classify<const D: DTypes>(call: &mut Call, function: Typed<Function>) -> Lowered {
    if call.tensor(0)?.dtype.is_float() {
        apply::<D>(call, Kind::Comparison, function, &[0], &[])
    } else {
        super::creation::like(call, Int(0))
    }
}

pub fn abs<const D: DTypes>(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    if !input.dtype.is_complex() {
        return unary::<D>(call, typed!(wide f::abs));
    }
    let (out, parts) = (call.typed_output(input.dtype.wide(), input.shape())?, input.real()?);
    call.map(choose(typed!(real f::hypot), out.dtype)?, [0; 3], &[&parts, &parts.advanced(1)], &out)
}

pub fn conjugate<const D: DTypes>(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    if !input.dtype.is_complex() {
        return super::movement::convert::<D>(call);
    }
    let out = call.typed_output(input.dtype, input.shape())?.parts()?;
    let signs = call.table(out.dtype, 2, &|part| Int([1, -1][part]).bits(out.dtype))?;
    call.map(choose(typed!(real f::mul), out.dtype)?, [0; 3], &[&input.parts()?, &signs], &out)
}

/// `first + sign * alpha * second`, of the arguments in `order`.
pub fn sum<const D: DTypes>(call: &mut Call, order: [usize; 2], sign: i64) -> Lowered {
    let alpha = match call.scalar(2)? {
        Double(alpha) => Double(alpha * sign as f64),
        alpha => Int(alpha.get::<i64>().wrapping_mul(sign)),
    };
    match (alpha.get::<f64>() == 1.0, order) {
        (true, _) => apply::<D>(call, Kind::Plain, typed!(wide f::add), &order, &[]),
        // The tensor stays first, where the fast loop wants it.
        (_, [1, 0]) => apply::<D>(call, Kind::Plain, typed!(wide f::blend), &[0, 1], &[alpha, Int(1)]),
        _ => apply::<D>(call, Kind::Plain, typed!(wide f::blend), &order, &[Int(1), alpha]),
    }
}

/// PyTorch rounds each step to a 16-bit dtype, unless the divisor is one element.
fn whole_quotient<const D: DTypes>(call: &mut Call, function: Typed<Function>) -> Lowered {
    let rounding = match (call.tensor(call.count().wrapping_sub(2))?.dtype, call.value(1)?) {
        (DType::F16, Value::Tensor(divisor)) if divisor.elements() > 1 => 1,
        (DType::BF16, Value::Tensor(divisor)) if divisor.elements() > 1 => 2,
        _ => 0,
    };
    apply::<D>(call, Kind::Scaling, function, &[0, 1], &[Int(rounding)])
}

pub fn floor_divide<const D: DTypes>(call: &mut Call) -> Lowered {
    whole_quotient::<D>(call, typed!(real f::div_floor, integer f::integer_div_floor))
}

pub fn divide_rounding<const D: DTypes>(call: &mut Call) -> Lowered {
    match call.optional(2, |call, index| call.text(index))? {
        None => binary::<D>(call, Kind::Scaling, typed!(real f::div)),
        Some(b"trunc") => whole_quotient::<D>(call, typed!(real f::div_trunc, integer f::integer_div_trunc)),
        Some(b"floor") => floor_divide::<D>(call),
        Some(_) => Err(Problem::Argument { index: 2, expected: "a rounding mode" }),
    }
}

pub fn pow<const D: DTypes>(call: &mut Call) -> Lowered {
    let exponent = call.scalar(1).map_or(0.0, Scalar::get::<f64>);
    match exponent {
        2.0 => apply::<D>(call, Kind::Plain, typed!(wide f::mul), &[0, 0], &[]),
        0.5 => unary::<D>(call, typed!(real f::sqrt)),
        -0.5 => unary::<D>(call, typed!(real f::rsqrt)),
        _ => binary::<D>(call, Kind::Plain, typed!(real f::pow, integer f::integer_pow)),
    }
}

pub fn limit<const D: DTypes>(call: &mut Call, [min, max]: [Option<Scalar>; 2]) -> Lowered {
    let is_narrow = call.tensor(call.count().wrapping_sub(2))?.dtype.wide() == I32;
    // A double saturates, where an integer would wrap.
    let bound = |bound: Option<Scalar>, absent| {
        bound.map_or(Double(absent), |bound| if is_narrow { Double(bound.get()) } else { bound })
    };
    let bounds = [bound(min, f64::NEG_INFINITY), bound(max, f64::INFINITY)];
    if bounds.iter().any(|bound| bound.get::<f64>().is_nan()) {
        return super::creation::like(call, Double(f64::NAN));
    }
    apply::<D>(call, Kind::Plain, typed!(wide f::clamp), &[0], &bounds)
}

pub fn clamp<const D: DTypes>(call: &mut Call) -> Lowered {
    let [min, max] = [1, 2].map(|index| call.optional(index, |call, index| call.scalar(index)));
    limit::<D>(call, [min?, max?])
}

pub fn clamp_by_tensors<const D: DTypes>(call: &mut Call) -> Lowered {
    let values = [call.value(0)?, call.value(1)?, call.value(2)?];
    let out = broadcast_output(call, &values)?;
    let (compute, functions): (_, [Typed<Function>; 2]) =
        (out.dtype.wide(), [typed!(wide f::maximum), typed!(wide f::minimum)]);
    let mut result = operand::<D>(call, &values[0], out.dtype, compute)?;
    for (bound, function) in
        values[1..].iter().zip(functions).filter(|(bound, _)| !matches!(bound, Value::None))
    {
        let (bound, next) = (
            operand::<D>(call, bound, out.dtype, compute)?,
            call.temporary(compute, out.shape(), &out.order())?,
        );
        call.map(choose(function, compute)?, [0; 3], &[&result, &bound], &next)?;
        result = next;
    }
    call.convert::<D>(&result, &out)
}

pub fn gelu<const D: DTypes>(call: &mut Call) -> Lowered {
    if call.text(1)? == b"tanh" {
        unary::<D>(call, typed!(real f::gelu_tanh))
    } else {
        unary::<D>(call, typed!(real f::gelu))
    }
}

pub fn elu<const D: DTypes>(call: &mut Call) -> Lowered {
    let numbers = [call.number(1)? * call.number(2)?, call.number(2)?, call.number(3)?];
    apply::<D>(call, Kind::Plain, typed!(real f::elu), &[0], &numbers.map(Double))
}

pub fn leaky_relu<const D: DTypes>(call: &mut Call) -> Lowered {
    apply::<D>(call, Kind::Plain, typed!(real f::leaky_relu), &[0], &[call.scalar(1)?])
}

pub fn logit<const D: DTypes>(call: &mut Call) -> Lowered {
    let margin = call
        .optional(1, |call, index| call.number(index))?
        .filter(|&margin| margin >= 0.0)
        .unwrap_or(f64::NEG_INFINITY);
    let is_single = call.tensor(0)?.dtype != F64;
    let max = if is_single { (1.0 - margin as f32).into() } else { 1.0 - margin };
    apply::<D>(call, Kind::Plain, typed!(real f::logit), &[0], &[Double(margin), Double(max)])
}

pub fn glu<const D: DTypes>(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    let dim = call.dim(1, &input)?;
    let (half, compute) = (input.sizes[dim] / 2, input.dtype.wide());
    let (out, input) = (call.output(&input.shape_with(dim, half))?, call.cast::<D>(&input, compute)?);
    let halves = [input.narrowed(dim, 0, half)?, input.narrowed(dim, half, half)?];
    call.map_as::<D>(choose(typed!(real f::gate), compute)?, [0; 3], &halves.each_ref(), compute, &out)
}

/// Flips each bit, or each truth value.
pub fn not<const D: DTypes>(call: &mut Call, is_logical: bool) -> Lowered {
    let input = call.tensor(0)?;
    let (out, common) = (call.output(input.shape())?, if is_logical { Bool } else { input.dtype });
    let compute = if common.size() == 1 { common } else { common.wide() };
    let operands =
        [operand::<D>(call, &Value::Tensor(input), common, compute)?, call.literal(Int(-1), compute)?];
    call.map_as::<D>(choose(typed!(bits f::xor), compute)?, [0; 3], &operands.each_ref(), compute, &out)
}

/// Takes `a` where the condition holds, and otherwise `b`. They have the dtype of `out`.
pub fn select(call: &mut Call, operands: [&View; 3], out: &View) -> Lowered {
    let function = match out.dtype.size() {
        1 => routine!(f::select::<u8>),
        2 => routine!(f::select::<u16>),
        4 => routine!(f::select::<i32>),
        8 => routine!(f::select::<i64>),
        _ => return Err(Problem::DType(out.dtype)),
    };
    call.map(function, [0; 3], &operands, out)
}

/// From the arguments that hold the condition and the two choices.
pub fn choose_between<const D: DTypes>(call: &mut Call, arguments: [usize; 3]) -> Lowered {
    let values = [call.value(arguments[0])?, call.value(arguments[1])?, call.value(arguments[2])?];
    let out = broadcast_output(call, &values)?;
    let mut views = [out; 3];
    for ((view, value), dtype) in views.iter_mut().zip(&values).zip([Bool, out.dtype, out.dtype]) {
        *view = operand::<D>(call, value, dtype, dtype)?;
    }
    select(call, views.each_ref(), &out)
}

/// Keeps what is on or below a diagonal of the last two dimensions.
pub fn lower_triangle(call: &mut Call) -> Lowered {
    let input = call.tensor(0)?;
    let (out, diagonal) =
        (call.typed_output(input.dtype, input.shape())?, call.int::<i64>(1)?.clamp(-1 << 30, 1 << 30));
    let &[.., height, width] = input.shape() else { return Err("its input is not a matrix".into()) };
    let rows = call.table(I32, height, &|row| (row as i64 + diagonal) as u64)?.unsqueezed(1)?;
    let (columns, zero) =
        (call.table(I32, width, &|column| column as u64)?, call.literal(Int(0), out.dtype)?);
    let kept = call.temporary(Bool, &[height, width], &crate::lower::CONTIGUOUS)?;
    call.map(routine!(f::at_most::<i32>), [0; 3], &[&columns, &rows], &kept)?;
    select(call, [&kept, &input, &zero], &out)
}
