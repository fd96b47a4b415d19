use core::fmt;

use crate::{DType, Problem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Input,
    Output,
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Input => "input",
            Self::Output => "output",
        })
    }
}

/// Why a model could not be set up or run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the arena has {given} bytes, and the model needs {needed}")]
    ArenaTooSmall { needed: usize, given: usize },
    #[error("the arena is not aligned to four bytes")]
    ArenaMisaligned,
    #[error("the model has {expected} {role}(s), and was given {given}")]
    Count { role: Role, expected: usize, given: usize },
    #[error("{role} {index} is {given}, and the model needs {expected}")]
    DType { role: Role, index: usize, expected: DType, given: DType },
    #[error("{role} {index} has {given} bytes, and its shape needs {expected}")]
    Size { role: Role, index: usize, expected: usize, given: usize },
    #[error("{role} {index} is not aligned for its dtype")]
    Misaligned { role: Role, index: usize },
    #[error("the shape of input {0} is not one that the model takes")]
    Shape(usize),
    #[error("input {0} is a number that the export fixed, and was given another")]
    Fixed(usize),
    #[error("step {0} failed: {KERNEL_FAILED}")]
    Step(usize),
    #[error("instruction {index} failed: {problem}")]
    Instruction { index: usize, problem: Problem },
    #[error("the inference was cancelled")]
    Cancelled,
    #[cfg(feature = "ethos-u")]
    #[error(transparent)]
    Npu(rushlight_ethosu::Fault),
}

pub(crate) const KERNEL_FAILED: &str = "its data has an index out of range or an integer divisor of zero";
