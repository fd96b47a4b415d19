//! Turns an operator's call into steps. Loading does this once, for a method whose shapes are all
//! known; a [script](crate::script) does it as it runs.
//!
//! What depends on dtypes takes `D`, the [`DTypes`] that an image has code for.

mod arguments;
mod call;
mod compose;
mod dtype;
mod ops;
mod registry;
mod usage;
mod view;

pub use self::arguments::{Arguments, Id, Ints, Value, Values};
pub use self::call::{Call, Emitted, Sink, reserve};
pub use self::dtype::{ALL_DTYPES, DTypes, Scalar, dtypes_for};
#[cfg(feature = "load")]
pub use self::ops::tosa::{TosaLowering, TosaRefusal, lower_tosa};
pub use self::ops::{Group, assign};
pub use self::registry::{Lowering, Operator, Operators, operator};
#[cfg(feature = "host")]
pub use self::usage::dtypes_used;
pub use self::view::{CONTIGUOUS, MAX_BYTES, Order, Shape, View, permutation, shape_of};
use crate::DType;

pub type Lowered = Result<(), Problem>;

/// Why an operator cannot be lowered or run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Problem {
    #[error("argument {index} is not {expected}")]
    Argument { index: u8, expected: &'static str },
    #[error("it is not supported for {0} in this build")]
    DType(DType),
    #[error("{0}")]
    Other(&'static str),
    #[error("the application's code for it returned {0}")]
    Extension(i32),
    /// Lowering must wait until the method runs.
    #[error("it needs control flow or dynamic shapes, which this build leaves out")]
    Dynamic,
    /// Ends a lowering early, and is no failure.
    #[error("its output is empty")]
    Empty,
}

impl From<&'static str> for Problem {
    fn from(text: &'static str) -> Self {
        Self::Other(text)
    }
}

pub(crate) fn require(condition: bool, otherwise: &'static str) -> Lowered {
    if condition { Ok(()) } else { Err(otherwise.into()) }
}
