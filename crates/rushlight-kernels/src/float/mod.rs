//! Kernels for 32-bit floats.

mod conv;
mod convert;
mod elementwise;
mod pool;
mod reduce;

pub use conv::{FloatConv, Pixels, Planes, Quad, QuadProduct};
pub use convert::{Number, ToFloat};
pub use elementwise::{Arithmetic, BatchNorm, Binary, Function, Unary};
pub use pool::{FloatPool, Pooling};
pub use reduce::{FloatSoftmax, Mean};
