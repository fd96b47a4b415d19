use core::fmt;

use rushlight_pte::{Instruction, Method, OperatorName};

use super::ops;
use crate::DType;

/// Why a method could not be loaded.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum LoadError<'a> {
    #[error(transparent)]
    Format(#[from] rushlight_pte::Error),
    #[error("the program has no method of that name")]
    NoSuchMethod,
    #[error("{0}")]
    Missing(Missing<'a>),
    #[error("{operator} (instruction {instruction}) cannot run: {problem}")]
    Operator { instruction: usize, operator: OperatorName<'a>, problem: Problem },
    #[error("the method cannot run: {0}")]
    Method(Problem),
    #[error("loading needs {needed} bytes of memory, and was given {given}")]
    Memory { needed: usize, given: usize },
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Problem {
    #[error(transparent)]
    Format(#[from] rushlight_pte::Error),
    #[error("argument {index} is not {expected}")]
    Argument { index: usize, expected: &'static str },
    #[error("argument {index} is {given}, and only {expected} is supported")]
    DType { index: usize, expected: DType, given: DType },
    #[error("{0}")]
    Other(&'static str),
}

impl From<&'static str> for Problem {
    fn from(text: &'static str) -> Self {
        Self::Other(text)
    }
}

pub(super) fn require(condition: bool, otherwise: &'static str) -> Result<(), Problem> {
    if condition { Ok(()) } else { Err(otherwise.into()) }
}

/// A method that needs something we lack. Displays all of it.
#[derive(Clone, Copy)]
pub struct Missing<'a>(Method<'a>);

impl<'a> Missing<'a> {
    pub fn of(method: Method<'a>) -> Option<Self> {
        let missing = Self(method);
        let any = missing.operators().next().is_some() || method.delegates().next().is_some();
        (any || missing.control_flow()).then_some(missing)
    }

    pub fn operators(&self) -> impl Iterator<Item = OperatorName<'a>> + use<'a> {
        self.0.operators().filter(|&operator| ops::find(operator).is_none())
    }

    fn control_flow(&self) -> bool {
        self.0
            .instructions()
            .any(|instruction| matches!(instruction, Ok(Instruction::Move | Instruction::JumpIfFalse)))
    }
}

impl fmt::Display for Missing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "method {:?} needs what Rushlight does not have:", self.0.name())?;
        self.operators().try_for_each(|operator| write!(f, "\n  operator {operator}"))?;
        self.0.delegates().try_for_each(|backend| write!(f, "\n  delegate {}", backend.escape_debug()))?;
        if self.control_flow() {
            f.write_str("\n  control flow")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Missing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
