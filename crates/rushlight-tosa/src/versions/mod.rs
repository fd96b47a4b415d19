//! What differs between releases. To add one, write its module and list it in [`VERSIONS`].

mod base;
mod v1_0;
mod v1_1;

use core::fmt;

use crate::{Op, Type};

pub const VERSIONS: &[Dialect] = &[v1_0::DIALECT, v1_1::DIALECT];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    pub major: i32,
    pub minor: i32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

pub struct Dialect {
    pub version: Version,
    /// Those whose numbers follow the base's.
    operators: &'static [(&'static str, Op)],
    types: &'static [(&'static str, Type)],
    /// Whether the pooling of this name ends its operands with its kernel, stride and padding.
    pub(crate) has_window_operands: fn(&str) -> bool,
}

fn numbered<T: Copy>(base: &[T], more: &[T], number: u32) -> Option<T> {
    let index = (number as usize).checked_sub(1)?;
    base.get(index).or_else(|| more.get(index - base.len())).copied()
}

impl Dialect {
    /// With its name in the specification.
    pub fn operator(&self, number: u32) -> Option<(&'static str, Op)> {
        numbered(base::OPERATORS, self.operators, number)
    }

    pub fn element(&self, number: u32) -> Option<(&'static str, Type)> {
        numbered(base::TYPES, self.types, number)
    }
}
