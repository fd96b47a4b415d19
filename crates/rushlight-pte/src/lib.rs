//! Checked views of ExecuTorch program (`.pte`) and data (`.ptd`) files.
//!
//! [`Program::parse`] verifies the container once. The views borrow the file and copy nothing.
#![no_std]

mod bundle;
mod data;
mod error;
mod method;
mod program;
pub mod schema;
mod segments;
#[doc(hidden)]
pub mod table;

pub use bundle::{Bundle, Bundled, Suite, TestCase, unbundled};
pub use data::{DataFile, Stored};
pub use error::Error;
pub use method::{Delegate, Instruction, Method, Needs, OperatorName, Storage, Tensor, Value};
pub use program::Program;

/// A list inside the file.
pub type List<'a, T> = flatbuffers::Vector<'a, T>;
