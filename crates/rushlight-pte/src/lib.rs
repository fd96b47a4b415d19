//! Checked views of ExecuTorch program (`.pte`) files.
//!
//! [`Program::parse`] verifies the container once. The views borrow the file and copy nothing.
#![no_std]

mod error;
mod method;
mod program;
pub mod schema;
mod table;

pub use error::Error;
pub use method::{Instruction, Method, OperatorName, Storage, Tensor, Value};
pub use program::Program;

/// A list inside the file.
pub type List<'a, T> = flatbuffers::Vector<'a, T>;
