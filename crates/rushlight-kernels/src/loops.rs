//! The inner loops that an instruction set may replace.

use crate::float::{FloatConv, Pixels, Quad, QuadProduct};
use crate::int8::{
    Add, AveragePool, ChannelLinear, Channels, Conv, Depthwise, Dequantize, Layer, Linear, MaxPool, Mul,
    Narrow, Pairwise, Patches, Quantize, Requantize, Softmax,
};
use crate::matrix::{MatMul, Product};
use crate::{Done, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isa {
    Plain,
    Dsp,
    Helium,
}

impl Isa {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Helium, Self::Dsp, Self::Plain].into_iter().find(|isa| isa.name() == name)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Dsp => "DSP",
            Self::Helium => "Helium",
        }
    }
}

/// Each default is the reference. A replacement gives the same integers, bit for bit.
pub trait Loops: Sized {
    const ISA: Isa;

    fn conv(conv: &Conv, rows: Span, layer: Layer) -> Done {
        conv.reference(rows, layer)
    }

    fn depthwise(depthwise: &Depthwise, rows: Span, layer: Layer) -> Done {
        depthwise.reference(rows, layer)
    }

    fn linear(
        linear: &Linear,
        input: &[i8],
        weights: &[i8],
        bias: &[i32],
        out: &mut [i8],
        _: &mut [u8],
    ) -> Done {
        linear.reference(input, weights, bias, out)
    }

    fn channel_linear(
        linear: &ChannelLinear,
        input: &[i8],
        weights: &[i8],
        channels: Channels,
        out: &mut [i8],
        _: &mut [u8],
    ) -> Done {
        linear.reference(input, weights, channels, out)
    }

    /// `a` and `out` are whole rows of `width`.
    fn pairwise(pairwise: &Pairwise, width: usize, a: &[i8], b: &[i8], out: &mut [i8]) -> Done {
        pairwise.reference(width, a, b, out)
    }

    fn add(add: &Add, a: &[i8], b: &[i8], out: &mut [i8]) {
        add.reference(a, b, out);
    }

    fn mul(mul: &Mul, a: &[i8], b: &[i8], out: &mut [i8]) {
        mul.reference(a, b, out);
    }

    /// `table` is indexed by the input plus 128.
    fn lookup(table: &[i8; 256], input: &[i8], out: &mut [i8]) {
        for (out, &value) in out.iter_mut().zip(input) {
            *out = table[usize::from(value as u8 ^ 0x80)];
        }
    }

    /// e to the power of each value's scaled distance below `max`, in Q0.31.
    fn exponentials(softmax: &Softmax, row: &[i8], max: i8, out: &mut [i32]) {
        softmax.exponentials(row, max, out);
    }

    fn average(patches: Patches, zero_point: i8) {
        AveragePool::reference(patches, zero_point);
    }

    fn maximum(patches: Patches) {
        MaxPool::reference(patches);
    }

    fn quantize(quantize: &Quantize, input: &[f32], out: &mut [i8]) {
        quantize.reference(input, out, |value| value as i8);
    }

    fn requantize<A: Narrow, O: Narrow>(requantize: &Requantize, input: &[A], out: &mut [O]) {
        requantize.reference(input, out);
    }

    fn dequantize(dequantize: &Dequantize, input: &[i8], out: &mut [f32]) {
        dequantize.reference(input, out);
    }

    /// Copies all of `from` to the start of `to`.
    fn copy(from: &[i8], to: &mut [i8]) -> Done {
        to.get_mut(..from.len())?.copy_from_slice(from);
        Some(())
    }

    /// Copies `count` pieces of `bytes`; each buffer comes with the step between its pieces.
    fn copy_pieces(from: (&[i8], usize), to: (&mut [i8], usize), count: usize, bytes: usize) -> Done {
        (0..count).try_for_each(|piece| {
            Self::copy(from.0.get(piece * from.1..)?.get(..bytes)?, to.0.get_mut(piece * to.1..)?)
        })
    }

    /// The same for aligned pieces of four bytes.
    fn copy_words(from: (&[i8], usize), to: (&mut [i8], usize), count: usize) -> Done {
        (0..count).try_for_each(|piece| {
            *to.0.get_mut(piece * to.1..)?.first_chunk_mut::<4>()? =
                *from.0.get(piece * from.1..)?.first_chunk()?;
            Some(())
        })
    }

    /// And for single bytes.
    fn copy_bytes(from: (&[i8], usize), to: (&mut [i8], usize), count: usize) -> Done {
        Self::copy_pieces(from, to, count, 1)
    }

    fn fill(value: i8, to: &mut [i8]) {
        to.fill(value);
    }

    fn multiply_matrices(matrix: &MatMul, _rows: usize, product: Product) -> Done {
        matrix.reference(product)
    }

    fn gather_quads(conv: &FloatConv, tile: &Pixels, input: &[f32], quads: &mut [Quad]) -> Done {
        conv.gather(tile, input, quads)
    }

    fn multiply_quads(product: &QuadProduct, sums: &mut [Quad]) -> Done {
        product.reference(sums)
    }
}

/// The reference loops.
pub struct Plain;

impl Loops for Plain {
    const ISA: Isa = Isa::Plain;
}

/// The loops that this build runs.
#[cfg(all(target_arch = "arm", feature = "helium"))]
pub type Native = crate::helium::Helium;
#[cfg(all(target_arch = "arm", feature = "dsp", not(feature = "helium")))]
pub type Native = crate::dsp::Dsp;
#[cfg(not(all(target_arch = "arm", any(feature = "helium", feature = "dsp"))))]
pub type Native = Plain;
