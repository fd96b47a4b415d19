//! Checked views of TOSA graphs. [`Graph::parse`] verifies a file once, and chooses the module for its
//! version, so that what it hands out means the same for all of them.
#![no_std]

mod attributes;
mod graph;
mod names;
pub mod schema;
mod versions;

pub use attributes::{Attributes, RoundingMode};
pub use graph::{Error, Graph, Names, Operator, Shape, Tensor, is_graph};
pub use names::{Op, Type};
pub use versions::{Dialect, VERSIONS, Version};

/// The delegate whose payload is such a graph.
pub const BACKEND: &str = "TOSABackend";
