//! What a [`Map`](crate::Map) can compute. Each follows PyTorch, NaN and infinity included.

use crate::Done;
use crate::map::{BROADCAST, DENSE, Fast, NEVER, Run, STEADY_FIRST};
use crate::number::{BFloat, Bits, Half, Integer, Number, Real, Wide};

const fn if_hot<T: Wide>(fast: Fast) -> Fast {
    if T::HOT { fast } else { NEVER }
}

const fn if_bytes<T>(fast: Fast) -> Fast {
    if size_of::<T>() == 1 { fast } else { NEVER }
}

/// Each line is a function of one or two operands of a type, with its parameters in brackets.
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident<$bound:ident> $fast:expr, $([$($parameter:pat),*])? |$($operand:ident),*| $body:expr;)*) => {$(
        $(#[$doc])*
        pub fn $name<T: $bound>(run: &mut Run) -> Done {
            $(let [$($parameter,)* ..] = run.parameters::<T>();)?
            functions!(run, $fast, |$($operand),*| $body)
        }
    )*};
    ($run:ident, $fast:expr, |$a:ident| $body:expr) => { $run.unary($fast, #[inline(always)] |$a: T| $body) };
    ($run:ident, $fast:expr, |$a:ident, $b:ident| $body:expr) => { $run.binary($fast, #[inline(always)] |$a: T, $b: T| $body) };
}

macro_rules! library_functions {
    ($($name:ident)*) => { functions! { $($name<Real> NEVER, |x| x.$name();)* } };
}

library_functions!(acos asin asinh atan atanh ceil cos cosh erf exp expm1 floor log log10 log1p log2);
library_functions!(round sin sinh sqrt tan trunc);

#[inline(always)]
fn logistic<T: Real>(x: T) -> T {
    let small = (-x.magnitude()).exp_of_negative();
    (if x < T::ZERO { small } else { T::ONE }) / (T::ONE + small)
}

/// A shift by this much leaves something of a value.
fn shift_in_range<T: Integer>(by: T) -> Option<u32> {
    u32::try_from(by.cast::<i64>()).ok().filter(|&by| by < 8 * size_of::<T>() as u32)
}

functions! {
    abs<Wide> if_hot::<T>(DENSE), |x| x.magnitude();
    neg<Wide> if_hot::<T>(DENSE), |x| x.negated();
    sign<Wide> NEVER, |x| T::from_i32(i32::from(x > T::ZERO) - i32::from(x < T::ZERO));
    is_nan<Real> NEVER, |x| x.is_nan();
    is_inf<Real> NEVER, |x| x.magnitude() == T::HIGHEST;
    /// NaN stays NaN.
    clamp<Wide> if_hot::<T>(DENSE), [min, max] |x| {
        let x = if x < min { min } else { x };
        if x > max { max } else { x }
    };
    acosh<Real> NEVER, |x| if x < T::ONE { T::of(f64::NAN) } else { x.acosh() };
    reciprocal<Real> NEVER, |x| T::ONE / x;
    rsqrt<Real> NEVER, |x| T::ONE / x.sqrt();
    round_to<Real> NEVER, [up, down] |x| (x * up / down).round() / up * down;
    sigmoid<Real> if_hot::<T>(DENSE), |x| logistic(x);
    tanh<Real> if_hot::<T>(DENSE), |x| x.tanh();
    gelu<Real> if_hot::<T>(DENSE), |x| x * x.normal_cdf();
    gelu_tanh<Real> if_hot::<T>(DENSE), |x| x * logistic(T::of(1.595_769_121_605_731) * (x + T::of(0.044_715) * x * x * x));
    elu<Real> NEVER, [negative, positive, rate] |x| if x > T::ZERO { x * positive } else { (x * rate).expm1() * negative };
    hardsigmoid<Real> if_hot::<T>(DENSE), |x| (x + T::of(3.0)).larger(T::ZERO).smaller(T::of(6.0)) / T::of(6.0);
    leaky_relu<Real> if_hot::<T>(DENSE), [slope] |x| if x > T::ZERO { x } else { x * slope };
    logit<Real> NEVER, [min, max] |x| {
        let x = if x < min { min } else if x > max { max } else { x };
        (x / (T::ONE - x)).log()
    };

    add<Wide> if_hot::<T>(BROADCAST), |a, b| a.plus(b);
    blend<Wide> if_hot::<T>(BROADCAST), [first, second] |a, b| a.times(first).plus(b.times(second));
    subtract<Wide> if_hot::<T>(BROADCAST), |a, b| a.plus(b.negated());
    mul<Wide> if_hot::<T>(BROADCAST), |a, b| a.times(b);
    div<Real> if_hot::<T>(BROADCAST), |a, b| a / b;
    maximum<Wide> if_hot::<T>(BROADCAST), |a, b| a.larger(b);
    minimum<Wide> if_hot::<T>(BROADCAST), |a, b| a.smaller(b);
    maximum_number<Real> NEVER, |a, b| a.or_number(b, T::larger);
    minimum_number<Real> NEVER, |a, b| a.or_number(b, T::smaller);
    atan2<Real> NEVER, |a, b| a.atan2(b);
    hypot<Real> NEVER, |a, b| a.hypot(b);
    pow<Real> NEVER, |a, b| a.pow(b);
    gate<Real> if_hot::<T>(DENSE), |a, b| a * logistic(b);
    /// What turns a normalised value into the output, from the weight and the variance.
    over_deviation<Real> NEVER, [epsilon] |weight, variance| weight / (variance + epsilon).sqrt();

    equal<Wide> if_hot::<T>(BROADCAST), |a, b| a == b;
    unequal<Wide> if_hot::<T>(BROADCAST), |a, b| a != b;
    less<Wide> if_hot::<T>(BROADCAST), |a, b| (a < b) & !a.is_nan() & !b.is_nan();
    at_most<Wide> if_hot::<T>(BROADCAST), |a, b| (a <= b) & !a.is_nan() & !b.is_nan();

    and<Bits> if_bytes::<T>(BROADCAST), |a, b| a & b;
    or<Bits> if_bytes::<T>(BROADCAST), |a, b| a | b;
    xor<Bits> if_bytes::<T>(BROADCAST), |a, b| a ^ b;
    shift_left<Integer> NEVER, |a, by| shift_in_range(by).map_or(T::ZERO, |by| a << by);
    shift_right<Integer> NEVER, |a, by| a >> shift_in_range(by).unwrap_or(8 * size_of::<T>() as u32 - 1);
    integer_pow<Integer> NEVER, |base, exponent| {
        let (mut base, mut bits, mut power) = (base, exponent.cast::<i64>(), T::ONE);
        if bits < 0 {
            // Only 1 and -1 have a whole reciprocal.
            (bits, power) = (bits & 1, T::from_i32((base.magnitude() == T::ONE).into()));
        }
        while bits > 0 {
            power = if bits & 1 == 1 { power.times(base) } else { power };
            (base, bits) = (base.times(base), bits >> 1);
        }
        power
    };
}

/// Whether a remainder's sign is not its divisor's.
fn is_opposed<T: Wide>(rest: T, divisor: T) -> bool {
    rest != T::ZERO && (rest < T::ZERO) != (divisor < T::ZERO)
}

pub fn fmod<T: Wide>(run: &mut Run) -> Done {
    run.try_binary(T::modulo)
}

pub fn remainder<T: Wide>(run: &mut Run) -> Done {
    run.try_binary(|a: T, b| a.modulo(b).map(|rest| if is_opposed(rest, b) { rest.plus(b) } else { rest }))
}

pub fn integer_div_trunc<T: Integer>(run: &mut Run) -> Done {
    run.try_binary(T::over)
}

pub fn integer_div_floor<T: Integer>(run: &mut Run) -> Done {
    run.try_binary(|a: T, b| Some(a.over(b)?.plus(T::from_i32(-i32::from(is_opposed(a.modulo(b)?, b))))))
}

/// Python's `//`, which agrees with the remainder where `floor(a / b)` would not. Each step is rounded by `round`.
pub fn floor_quotient<T: Real>(a: T, b: T, round: impl Fn(T) -> T) -> Option<T> {
    let rest = a.modulo(b)?;
    let quotient = round(round(round(a - rest) / b) - T::from_i32(is_opposed(rest, b).into()));
    Some(match () {
        _ if b == T::ZERO => a / b,
        _ if quotient == T::ZERO => T::ZERO.copysign(a / b),
        _ => quotient.floor() + T::from_i32((quotient - quotient.floor() > T::of(0.5)).into()),
    })
}

/// Rounds to float16 if the parameter is 1, and to bfloat16 if it is 2. A whole quotient shows that last bit.
fn narrowing<T: Real>(run: &Run) -> impl Fn(T) -> T + use<T> {
    let [kind, ..] = run.parameters::<T>();
    move |x| match kind.cast::<i32>() {
        1 => x.cast::<Half>().cast(),
        2 => x.cast::<BFloat>().cast(),
        _ => x,
    }
}

pub fn div_floor<T: Real>(run: &mut Run) -> Done {
    let round = narrowing::<T>(run);
    run.try_binary(|a, b| floor_quotient::<T>(a, b, &round))
}

pub fn div_trunc<T: Real>(run: &mut Run) -> Done {
    let round = narrowing::<T>(run);
    run.binary(NEVER, |a: T, b| round(a / b).trunc())
}

pub fn multiply_add<T: Real>(run: &mut Run) -> Done {
    run.ternary(if_hot::<T>(BROADCAST), |x: T, scale: T, shift| x * scale + shift)
}

/// Camera and microphone samples arrive as these, so they get a loop of their own.
pub fn widen<A: Number>(run: &mut Run) -> Done {
    run.unary(DENSE, A::cast::<f32>)
}

pub fn select<T: Number>(run: &mut Run) -> Done {
    run.ternary(
        if size_of::<T>() == 4 { STEADY_FIRST } else { NEVER },
        |condition: bool, a: T, b| if condition { a } else { b },
    )
}

pub fn convert<A: Number, B: Number>(run: &mut Run) -> Done {
    run.unary(NEVER, A::cast::<B>)
}

/// Adds an index, times its stride, to an offset. The parameters are that stride, the dimension's
/// size, and the least index, which is negative where such indices count from the end.
pub fn offset<I: Integer>(run: &mut Run) -> Done {
    let [stride, size, least] = run.parameters::<i32>();
    run.try_binary(|index: I, offset: i32| {
        let index = i32::try_from(index.cast::<i64>()).ok().filter(|index| (least..size).contains(index))?;
        Some(offset.wrapping_add((if index < 0 { index + size } else { index }).wrapping_mul(stride)))
    })
}

/// From a value, a scale and a zero point, which is added before rounding if the last parameter is 1.
pub fn quantize<T: Real>(run: &mut Run) -> Done {
    let [min, max, early] = run.parameters::<i32>();
    run.ternary(NEVER, |x: T, scale: T, zero_point: T| {
        let before = if early == 1 { zero_point } else { T::ZERO };
        let rounded = (x * (T::ONE / scale) + before).round().cast::<i32>();
        rounded.saturating_add((zero_point - before).cast()).max(min).min(max)
    })
}

pub fn dequantize<T: Number>(run: &mut Run) -> Done {
    run.ternary(BROADCAST, |value: T, scale: f32, zero_point: f32| (value.cast::<f32>() - zero_point) * scale)
}

/// A field of a byte, from its shift. The parameters are its mask and its bias.
pub fn unpack(run: &mut Run) -> Done {
    let [mask, bias, _] = run.parameters::<i32>();
    run.try_binary(|byte: u8, shift: i32| {
        Some((i32::from(byte).checked_shr(shift as u32)? & mask) as i8 - bias as i8)
    })
}
