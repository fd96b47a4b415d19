//! Checked views of ExecuTorch program (`.pte`) and data (`.ptd`) files.
//!
//! [`Program::parse`] verifies the container once, and each instruction and value is checked as it is read. The views
//! borrow the file and copy nothing.
#![no_std]

mod bundle;
mod data;
mod error;
mod lazy;
mod method;
mod program;
pub mod schema;
mod segments;
#[doc(hidden)]
pub mod table;
mod value;

pub use bundle::{Bundle, Bundled, Suite, TestCase, unbundled};
pub use data::{DataFile, Stored};
pub use error::Error;
pub use method::{Delegate, Instruction, Method, Needs, OperatorName};
pub use program::Program;
pub use value::{Storage, Tensor, Value};

/// A list inside the file.
pub type List<'a, T> = flatbuffers::Vector<'a, T>;
