//! Quantised kernels. Images are channels-last.

mod conv;
mod depthwise;
mod elementwise;
mod linear;
mod matmul;
mod pairwise;
mod patches;
mod pool;
mod quantize;
mod requantize;
pub(crate) mod softmax;
mod transposed;

pub use conv::{Conv, Layer};
pub use depthwise::Depthwise;
pub use elementwise::{Add, Addend, Div, Extremum, Lookup, Mul, Pairing};
pub use linear::{ChannelLinear, Channels, Linear, Matrix, WeightLayout};
pub use matmul::BatchMatMul;
pub use pairwise::{Combine, Pairwise, Second, Widening};
pub use patches::{Region, Segments, Tile};
pub use pool::{AveragePool, MaxPool, Patches};
pub use quantize::{Dequantize, Quantize, QuantizePlanes};
pub use requantize::{Narrow, Requantize};
pub use softmax::Softmax;
pub use transposed::TransposedConv;

#[inline]
pub(crate) fn dot(a: &[i8], b: &[i8]) -> i32 {
    a.iter().zip(b).fold(0, |sum: i32, (&a, &b)| sum.wrapping_add(i32::from(a) * i32::from(b)))
}

#[inline]
pub fn sum(values: &[i8]) -> i32 {
    values.iter().fold(0, |sum: i32, &value| sum.wrapping_add(value.into()))
}
