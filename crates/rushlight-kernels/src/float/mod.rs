//! Kernels for 32-bit floats.

mod conv;
mod elementwise;
mod pool;
mod reduce;

pub use conv::{FloatConv, Lanes, Planes, Quad};
pub(crate) use conv::{gather_quads, multiply_quads};
pub use elementwise::{Arithmetic, BatchNorm, Binary, Function, Unary};
pub use pool::{FloatPool, Pooling};
pub use reduce::{FloatSoftmax, Mean};
