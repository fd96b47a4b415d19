//! The types of elements. Kernels compute in the four [`Wide`] ones; the rest are only stored.

use core::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Shl, Shr, Sub};

use bytemuck::Pod;

pub trait Number: Copy + 'static {
    /// In memory, where nothing is aligned to more than a word.
    type Stored: Pod;
    /// The same as unsigned words, so that types of one size can share code.
    type Raw: Pod;

    fn load(stored: Self::Stored) -> Self;
    fn store(self) -> Self::Stored;
    /// As PyTorch converts.
    fn cast<T: Number>(self) -> T;
    fn from_i32(value: i32) -> Self;
    fn from_i64(value: i64) -> Self;
    fn from_f32(value: f32) -> Self;
    fn from_f64(value: f64) -> Self;

    /// From the low bytes of a parameter.
    #[inline(always)]
    fn from_parameter(bits: u64) -> Self {
        Self::load(bytemuck::pod_read_unaligned(&bits.to_le_bytes()[..size_of::<Self::Stored>()]))
    }

    #[inline(always)]
    fn parameter(self) -> u64 {
        let mut bytes = [0; 8];
        bytes[..size_of::<Self::Stored>()].copy_from_slice(bytemuck::bytes_of(&self.store()));
        u64::from_le_bytes(bytes)
    }
}

pub trait Width {
    type Raw: Pod;
}

macro_rules! widths {
    ($($bytes:literal $raw:ty),*) => { $(impl Width for [(); $bytes] { type Raw = $raw; })* };
}

widths!(1 u8, 2 u16, 4 u32, 8 [u32; 2]);

macro_rules! number {
    ($type:ty, $stored:ty, $load:expr, $store:expr, $from:ident($widen:expr), $integer:expr, $real:expr) => {
        #[allow(clippy::redundant_closure_call)]
        impl Number for $type {
            type Stored = $stored;
            type Raw = <[(); size_of::<$stored>()] as Width>::Raw;

            #[inline(always)]
            fn load(stored: $stored) -> Self {
                $load(stored)
            }

            #[inline(always)]
            fn store(self) -> $stored {
                $store(self)
            }

            #[inline(always)]
            fn cast<T: Number>(self) -> T {
                T::$from($widen(self))
            }

            number!(from from_i32 i32, $integer);
            number!(from from_i64 i64, $integer);
            number!(from from_f32 f32, $real);
            number!(from from_f64 f64, $real);
        }
    };
    (from $name:ident $source:ty, $convert:expr) => {
        #[inline(always)]
        fn $name(value: $source) -> Self {
            let convert: fn($source) -> Self = $convert;
            convert(value)
        }
    };
    // A float goes through a wider integer, so that it wraps as it does in PyTorch.
    ($type:ty, $stored:ty, $from:ident, $through:ty) => {
        number!($type, $stored, bytemuck::cast, bytemuck::cast, $from(Into::into), |v| v as $type, |v| v as $through as $type);
    };
}

number!(u8, u8, from_i32, i32);
number!(i8, i8, from_i32, i32);
number!(u16, u16, from_i32, i32);
number!(i16, i16, from_i32, i32);
number!(u32, u32, from_i64, i64);
number!(i32, i32, from_i32, i32);
number!(i64, [u32; 2], from_i64, i64);
number!(f32, f32, from_f32, f32);
number!(f64, [u32; 2], from_f64, f64);
number!(bool, u8, |byte| byte != 0, u8::from, from_i32(i32::from), |v| v != 0, |v| v != 0.0);

macro_rules! short_float {
    ($name:ident, $half:ty) => {
        #[derive(Clone, Copy)]
        pub struct $name($half);

        number!(
            $name,
            u16,
            |bits| Self(<$half>::from_bits(bits)),
            |value: Self| value.0.to_bits(),
            from_f32(|value: Self| value.0.to_f32_const()),
            |v| Self(<$half>::from_f32_const(v as f32)),
            |v| Self(<$half>::from_f32_const(v as f32))
        );
    };
}

short_float!(Half, half::f16);
short_float!(BFloat, half::bf16);

/// Integers wrap.
pub trait Wide: Number + PartialOrd {
    const ZERO: Self;
    const ONE: Self;
    const LOWEST: Self;
    const HIGHEST: Self;
    /// Loops over it are worth the code of a vectorised version.
    const HOT: bool;

    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn negated(self) -> Self;
    fn magnitude(self) -> Self;
    /// From the bits. For Helium, LLVM turns `constant > x` into a comparison that NaN passes, which also breaks
    /// its own `is_nan`. So where a loop may be vectorised, only this decides what becomes of NaN.
    fn is_nan(self) -> bool;
    /// An integer that orders as the values do, NaN aside.
    fn ordinal(self) -> i64;
    /// `None` for an integer and zero. Integers round towards zero.
    fn over(self, divisor: Self) -> Option<Self>;
    /// With the sign of `self`.
    fn modulo(self, divisor: Self) -> Option<Self>;

    /// Either's NaN wins.
    #[inline(always)]
    fn larger(self, other: Self) -> Self {
        if ((other > self) | other.is_nan()) & !self.is_nan() { other } else { self }
    }

    #[inline(always)]
    fn smaller(self, other: Self) -> Self {
        if ((other < self) | other.is_nan()) & !self.is_nan() { other } else { self }
    }

    /// What `choose` makes of the two, unless either is NaN, and then the other.
    #[inline(always)]
    fn or_number(self, other: Self, choose: fn(Self, Self) -> Self) -> Self {
        match (self.is_nan(), other.is_nan()) {
            (true, _) => other,
            (_, true) => self,
            _ => choose(self, other),
        }
    }
}

macro_rules! wide {
    ($type:ty, $lowest:ident..$highest:ident, $hot:literal, $($name:ident($($argument:ident)?) -> $result:ty = $body:expr;)*) => {
        #[allow(clippy::redundant_closure_call)]
        impl Wide for $type {
            const ZERO: Self = 0 as $type;
            const ONE: Self = 1 as $type;
            const LOWEST: Self = <$type>::$lowest;
            const HIGHEST: Self = <$type>::$highest;
            const HOT: bool = $hot;

            $(#[inline(always)] fn $name(self $(, $argument: Self)?) -> $result { $body(self $(, $argument)?) })*
        }
    };
}

pub trait Bits:
    Number + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Not<Output = Self>
{
}
impl Bits for u8 {}

pub trait Integer: Wide + Bits + Shl<u32, Output = Self> + Shr<u32, Output = Self> {}

macro_rules! integer {
    ($type:ty) => {
        wide!($type, MIN..MAX, false,
            plus(other) -> Self = Self::wrapping_add;
            times(other) -> Self = Self::wrapping_mul;
            negated() -> Self = Self::wrapping_neg;
            magnitude() -> Self = Self::wrapping_abs;
            is_nan() -> bool = |_| false;
            ordinal() -> i64 = i64::from;
            over(divisor) -> Option<Self> = |a: Self, b: Self| (b != 0).then(|| a.wrapping_div(b));
            modulo(divisor) -> Option<Self> = |a: Self, b: Self| (b != 0).then(|| a.wrapping_rem(b));
        );
        impl Bits for $type {}
        impl Integer for $type {}
    };
}

integer!(i32);
integer!(i64);

macro_rules! reals {
    ($($name:ident($($argument:ident)?): $single:path, $double:path;)*) => {
        pub trait Real:
            Wide + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self> + Neg<Output = Self>
        {
            $(fn $name(self $(, $argument: Self)?) -> Self;)*

            #[inline(always)]
            fn of(value: f64) -> Self {
                Self::from_f64(value)
            }

            #[inline(always)]
            fn count(value: usize) -> Self {
                Self::from_i32(value as i32)
            }
        }

        reals!(f32, libm::fmodf, true, $($name($($argument)?) $single;)*);
        reals!(f64, libm::fmod, false, $($name($($argument)?) $double;)*);
    };
    ($type:ty, $modulo:path, $hot:literal, $($name:ident($($argument:ident)?) $function:path;)*) => {
        wide!($type, NEG_INFINITY..INFINITY, $hot,
            plus(other) -> Self = Add::add;
            times(other) -> Self = Mul::mul;
            negated() -> Self = Neg::neg;
            magnitude() -> Self = Self::abs;
            is_nan() -> bool = |x: Self| x.to_bits() << 1 > Self::INFINITY.to_bits() << 1;
            ordinal() -> i64 = |x: Self| x.abs().parameter() as i64 * if x < 0.0 { -1 } else { 1 };
            over(divisor) -> Option<Self> = |a: Self, b: Self| Some(a / b);
            modulo(divisor) -> Option<Self> = |a, b| Some($modulo(a, b));
        );

        impl Real for $type {
            $(#[inline(always)] fn $name(self $(, $argument: Self)?) -> Self { $function(self $(, $argument)?) })*
        }
    };
}

use crate::approximate;

reals! {
    acos(): libm::acosf, libm::acos;
    acosh(): libm::acoshf, libm::acosh;
    asin(): libm::asinf, libm::asin;
    asinh(): libm::asinhf, libm::asinh;
    atan(): libm::atanf, libm::atan;
    atan2(other): libm::atan2f, libm::atan2;
    atanh(): libm::atanhf, libm::atanh;
    ceil(): libm::ceilf, libm::ceil;
    copysign(sign): f32::copysign, f64::copysign;
    cos(): libm::cosf, libm::cos;
    cosh(): libm::coshf, libm::cosh;
    erf(): libm::erff, libm::erf;
    exp(): libm::expf, libm::exp;
    exp_of_negative(): approximate::exp_of_negative, libm::exp;
    expm1(): libm::expm1f, libm::expm1;
    floor(): libm::floorf, libm::floor;
    hypot(other): libm::hypotf, libm::hypot;
    log(): libm::logf, libm::log;
    log10(): libm::log10f, libm::log10;
    log1p(): libm::log1pf, libm::log1p;
    log2(): libm::log2f, libm::log2;
    normal_cdf(): approximate::normal_cdf, approximate::exact_normal_cdf;
    pow(exponent): libm::powf, libm::pow;
    round(): libm::rintf, libm::rint;
    sin(): libm::sinf, libm::sin;
    sinh(): libm::sinhf, libm::sinh;
    sqrt(): libm::sqrtf, libm::sqrt;
    tan(): libm::tanf, libm::tan;
    tanh(): approximate::tanh, libm::tanh;
    trunc(): libm::truncf, libm::trunc;
}
