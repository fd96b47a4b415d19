//! PyTorch's rules for dtypes, and numbers that are not tensors.

use rushlight_kernels::number::{BFloat, Half, Number};

use crate::DType::{self, *};

/// A bit for each dtype, by its code.
pub type DTypes = u32;

pub const ALL_DTYPES: DTypes = !0;

/// What operators need for tensors of one dtype: that, what it is computed in, and those that any may use.
pub const fn dtypes_for(dtype: DType) -> DTypes {
    dtype.bit() | dtype.wide().bit() | F32.bit() | I32.bit() | Bool.bit()
}

/// Gives `Some($then)`, with `$type` as the Rust type of `$dtype`, if that is listed and among `$dtypes`.
macro_rules! with_type {
    (D, $dtype:expr, $list:tt, $type:ident => $then:expr) => {
        $crate::lower::dtype::with_type!((D), $dtype, $list, $type => $then)
            .inspect(|_| $crate::lower::usage::note($dtype))
    };
    ($dtypes:expr, $dtype:expr, [$($name:ident)*], $type:ident => $then:expr) => {
        match $dtype {
            $($crate::DType::$name if const { $dtypes & $crate::DType::$name.bit() != 0 } => {
                type $type = $crate::lower::dtype::types::$name;
                Some($then)
            })*
            _ => None,
        }
    };
    ($dtypes:expr, $dtype:expr, any, $type:ident => $then:expr) => {
        $crate::lower::dtype::with_type!($dtypes, $dtype, [U8 I8 U16 I16 U32 I32 I64 F16 BF16 F32 F64 Bool], $type => $then)
    };
}
pub(super) use with_type;

/// A function from a dtype to the routine for it, out of generic functions that each serve some.
macro_rules! typed {
    ($($kind:tt $($path:ident)::+),+) => {
        |dtype: $crate::DType| None$(.or(typed!(@ $kind dtype $($path)::+)))+
    };
    (@ real $($rest:tt)*) => { typed!(@ [F32 F64] $($rest)*) };
    (@ integer $($rest:tt)*) => { typed!(@ [I32 I64] $($rest)*) };
    (@ bits $dtype:ident $($path:ident)::+) => {
        typed!(@ integer $dtype $($path)::+).or(($dtype.size() == 1).then(|| rushlight_kernels::routine!($($path)::+::<u8>)))
    };
    (@ wide $($rest:tt)*) => { typed!(@ [F32 F64 I32 I64] $($rest)*) };
    (@ $list:tt $dtype:ident $($path:ident)::+) => {
        $crate::lower::dtype::with_type!(D, $dtype, $list, T => rushlight_kernels::routine!($($path)::+::<T>))
    };
}
pub(super) use typed;

pub(super) mod types {
    pub type U8 = u8;
    pub type I8 = i8;
    pub type U16 = u16;
    pub type I16 = i16;
    pub type U32 = u32;
    pub type I32 = i32;
    pub type I64 = i64;
    pub type F16 = super::Half;
    pub type BF16 = super::BFloat;
    pub type F32 = f32;
    pub type F64 = f64;
    pub type Bool = bool;
}

impl DType {
    pub const fn bit(self) -> DTypes {
        1 << self as u32
    }

    /// What it is computed in.
    pub(crate) const fn wide(self) -> Self {
        match self {
            Bool | U8 | I8 | U16 | I16 | I32 => I32,
            U32 | I64 => I64,
            F16 | BF16 | F32 | C64 => F32,
            F64 | C128 => F64,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self.wide(), F32 | F64)
    }

    pub(crate) fn is_complex(self) -> bool {
        matches!(self, C64 | C128)
    }

    pub(super) fn category(self) -> u8 {
        u8::from(self != Bool) + u8::from(self.is_float())
    }

    /// The least dtype that holds both.
    pub(super) fn promoted(self, other: Self) -> Self {
        let [less, more] = if (self.category(), self.size()) <= (other.category(), other.size()) {
            [self, other]
        } else {
            [other, self]
        };
        match [less, more] {
            [U8, I8] | [I8, U8] => I16,
            [F16, BF16] | [BF16, F16] => F32,
            _ => more,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    Int(i64),
    Bool(bool),
    Double(f64),
}

impl Scalar {
    pub fn dtype(self) -> DType {
        match self {
            Self::Int(_) => I64,
            Self::Bool(_) => Bool,
            Self::Double(_) => F64,
        }
    }

    pub fn get<T: Number>(self) -> T {
        match self {
            Self::Int(value) => value.cast(),
            Self::Bool(value) => value.cast(),
            Self::Double(value) => value.cast(),
        }
    }

    /// As an element of `dtype`, in the low bytes. A complex one has only its real part.
    #[inline(never)]
    pub fn bits(self, dtype: DType) -> u64 {
        let dtype = if dtype.is_complex() { dtype.wide() } else { dtype };
        with_type!(ALL_DTYPES, dtype, any, T => self.get::<T>().parameter()).unwrap_or(0)
    }

    #[inline(never)]
    pub fn from_bits(bits: u64, dtype: DType) -> Self {
        let scalar = match dtype.category() {
            0 => Some(Self::Bool(bool::from_parameter(bits))),
            1 => {
                with_type!(ALL_DTYPES, dtype, [U8 I8 U16 I16 U32 I32 I64], T => Self::Int(T::from_parameter(bits).cast()))
            }
            _ => {
                with_type!(ALL_DTYPES, dtype, [F16 BF16 F32 F64], T => Self::Double(T::from_parameter(bits).cast()))
            }
        };
        scalar.unwrap_or(Self::Double(f64::NAN))
    }

    /// From the first element of `bytes`.
    pub fn read(bytes: &[u8], dtype: DType) -> Self {
        let bits = bytes.iter().take(dtype.size()).rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Self::from_bits(bits, dtype)
    }
}
