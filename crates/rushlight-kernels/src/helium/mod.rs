//! Inner loops for Helium (MVE with floats), on Cortex-M55 and M85.
//!
//! Word loads and stores must be aligned, which emulators do not check: they touch only `i32`,
//! `u32` and `f32` slices here. Loads and multiplies alternate where they can, because the core
//! overlaps them. The compiler cannot be told that a block changes the predicate register, so
//! blocks that use it put it back.
#![allow(unsafe_code)]

mod bytes;
mod conv;
mod depthwise;
mod elementwise;
mod float;
mod linear;
mod matrix;
mod pairwise;
mod pointers;
mod pool;
mod requantize;
mod sliding;
mod softmax;
mod tile;

pub use conv::Unrolled;
pub use sliding::Sliding;

use crate::float::{FloatConv, Pixels, Quad, QuadProduct};
use crate::int8::{
    Add, ChannelLinear, Channels, Conv, Depthwise, Dequantize, Layer, Linear, Mul, Narrow, Pairwise, Patches,
    Quantize, Requantize, Softmax,
};
use crate::matrix::{MatMul, Product};
use crate::{Done, Isa, Loops, Span};

/// A block of instructions that may use the loop register and the vector registers listed.
macro_rules! vector_asm {
    ([$($vector:tt)*] $($arguments:tt)*) => {
        core::arch::asm!($($arguments)* out("lr") _, $(out($vector) _,)*)
    };
}
use vector_asm;

macro_rules! save_predicate {
    () => {
        "vstr p0, [sp, #-8]!"
    };
}
use save_predicate;

macro_rules! restore_predicate {
    () => {
        "vldr p0, [sp], #8"
    };
}
use restore_predicate;

pub struct Helium;

impl Loops for Helium {
    const ISA: Isa = Isa::Helium;

    fn conv(conv: &Conv, rows: Span, layer: Layer) -> Done {
        conv::run(conv, rows, layer, tile::Multiply::any_shape(conv))
    }

    fn depthwise(depthwise: &Depthwise, rows: Span, layer: Layer) -> Done {
        depthwise::run(depthwise, rows, layer)
    }

    fn linear(
        linear: &Linear,
        input: &[i8],
        weights: &[i8],
        bias: &[i32],
        out: &mut [i8],
        scratch: &mut [u8],
    ) -> Done {
        linear::run(linear, input, weights, bias, out, scratch)
    }

    fn channel_linear(
        linear: &ChannelLinear,
        input: &[i8],
        weights: &[i8],
        channels: Channels,
        out: &mut [i8],
        scratch: &mut [u8],
    ) -> Done {
        linear::run_channels(linear, input, weights, channels, out, scratch)
    }

    fn pairwise(pairwise: &Pairwise, width: usize, a: &[i8], b: &[i8], out: &mut [i8]) -> Done {
        pairwise::run(pairwise, width, a, b, out)
    }

    fn add(add: &Add, a: &[i8], b: &[i8], out: &mut [i8]) {
        elementwise::add(add, a, b, out);
    }

    fn mul(mul: &Mul, a: &[i8], b: &[i8], out: &mut [i8]) {
        elementwise::mul(mul, a, b, out);
    }

    fn lookup(table: &[i8; 256], input: &[i8], out: &mut [i8]) {
        bytes::lookup(table, input, out);
    }

    fn exponentials(softmax: &Softmax, row: &[i8], max: i8, out: &mut [i32]) {
        softmax::exponentials(softmax, row, max, out);
    }

    fn average(patches: Patches, zero_point: i8) {
        pool::average(patches, zero_point);
    }

    fn maximum(patches: Patches) {
        pool::maximum(patches);
    }

    fn quantize(quantize: &Quantize, input: &[f32], out: &mut [i8]) {
        elementwise::quantize(quantize, input, out);
    }

    fn requantize<A: Narrow, O: Narrow>(requantize: &Requantize, input: &[A], out: &mut [O]) {
        elementwise::requantize(requantize, input, out);
    }

    fn dequantize(dequantize: &Dequantize, input: &[i8], out: &mut [f32]) {
        elementwise::dequantize(dequantize, input, out);
    }

    #[inline(always)]
    fn copy_pieces(from: (&[i8], usize), to: (&mut [i8], usize), count: usize, bytes: usize) -> Done {
        bytes::copy_pieces(from, to, count, bytes)
    }

    #[inline(always)]
    fn copy_words(from: (&[i8], usize), to: (&mut [i8], usize), count: usize) -> Done {
        bytes::copy_items::<4>(from, to, count)
    }

    #[inline(always)]
    fn copy_bytes(from: (&[i8], usize), to: (&mut [i8], usize), count: usize) -> Done {
        bytes::copy_items::<1>(from, to, count)
    }

    #[inline(always)]
    fn copy(from: &[i8], to: &mut [i8]) -> Done {
        bytes::copy(from, to)
    }

    #[inline(always)]
    fn fill(value: i8, to: &mut [i8]) {
        bytes::fill(value, to);
    }

    fn multiply_matrices(matrix: &MatMul, rows: usize, product: Product) -> Done {
        matrix::multiply(matrix, rows, product)
    }

    fn gather_quads(conv: &FloatConv, tile: &Pixels, input: &[f32], quads: &mut [Quad]) -> Done {
        if conv.transposed {
            conv.gather(tile, input, quads)
        } else {
            float::gather_quads(conv, tile, input, quads)
        }
    }

    fn multiply_quads(product: &QuadProduct, sums: &mut [Quad]) -> Done {
        float::multiply_quads(product, sums)
    }
}
