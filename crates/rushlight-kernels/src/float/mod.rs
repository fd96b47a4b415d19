//! Kernels for 32-bit floats.

mod conv;
mod elementwise;
mod pool;
mod reduce;

pub(crate) use conv::gather_quads;
pub use conv::{FloatConv, Lanes, Planes, Quad, QuadProduct};
pub use elementwise::{Arithmetic, BatchNorm, Binary, Function, Unary};
pub use pool::{FloatPool, Pooling};
pub use reduce::{FloatSoftmax, Mean};
