//! Each kernel as a record, and the kinds of record that a firmware can run.

use rushlight::kernels::float::FloatConv;
use rushlight::kernels::indexed::{Indexed, Transfer};
use rushlight::kernels::int8::*;
use rushlight::kernels::matrix::MatMul;
use rushlight::kernels::random::Random;
use rushlight::kernels::reduce::{Reduce, Reduction};
use rushlight::kernels::resample::Resample;
use rushlight::kernels::rows::{RowFunction, Rows};
use rushlight::kernels::volume::{Correlating, Correlation, Pool, Pooling};
use rushlight::kernels::{
    DenseCopy, Done, Fill, Io, Kernel, Map, NpuJob, Operation, Routine, StridedCopy, map,
};

use crate::field::{Field, structures};
use crate::soundness::Sound;

/// The most kinds that one image can name.
pub const MAX_KINDS: usize = 64;

pub trait Record: Operation + Sound {
    fn read(words: &[u32], inner: Inner) -> Option<Self>
    where
        Self: Sized;

    #[cfg(feature = "host")]
    fn write(&self, put: &mut dyn FnMut(u32));

    /// An engine's routine and its Rust path. It is not in the record, but in the name of its kind.
    #[cfg(feature = "host")]
    fn routine(&self) -> Option<(Inner, &'static str)> {
        None
    }
}

macro_rules! records {
    (
        $($plain:ident { $($field:ident),* })*;
        $($engine:ident { $($part:ident),* } $routine:ident: $type:ty = $absent:expr,)*
    ) => {
        structures! { $($plain { $($field),* })* }

        $(impl Record for $plain {
            #[inline(never)]
            fn read(mut words: &[u32], _: Inner) -> Option<Self> {
                Field::read(&mut words)
            }

            #[cfg(feature = "host")]
            fn write(&self, put: &mut dyn FnMut(u32)) {
                Field::write(self, put)
            }
        })*

        /// The routine of an engine.
        #[derive(Clone, Copy, Debug)]
        pub enum Inner { None, $($engine($type),)* }

        $(impl Record for $engine {
            #[inline(never)]
            fn read(mut words: &[u32], inner: Inner) -> Option<Self> {
                let $routine = if let Inner::$engine(routine) = inner { routine } else { Routine::new($absent as _) };
                Some(Self { $($part: Field::read(&mut words)?,)* $routine })
            }

            #[cfg(feature = "host")]
            fn write(&self, put: &mut dyn FnMut(u32)) {
                $(self.$part.write(put);)*
            }

            #[cfg(feature = "host")]
            fn routine(&self) -> Option<(Inner, &'static str)> {
                Some((Inner::$engine(self.$routine), self.$routine.name()))
            }
        })*

        impl Kind {
            /// From its name alone, which is enough to verify a plan. An engine's steps then fail.
            #[cfg(feature = "host")]
            pub fn named(name: &str, inner: Inner) -> Option<Self> {
                match name.split('/').next()? {
                    $(stringify!($plain) => Some(Self::new::<$plain>(inner)),)*
                    $(stringify!($engine) => Some(Self::new::<$engine>(inner)),)*
                    _ => None,
                }
            }
        }
    };
}

fn absent<Engine>(_: &Engine, _: Io) -> Done {
    None
}

fn absent_function(_: &mut map::Run) -> Done {
    None
}

records! {
    Add { pairing, addends, scale, zero_point, clamp }
    AveragePool { window, channels, zero_point }
    BatchMatMul { batches, height, columns, depth, offsets, scale, rescale }
    ChannelLinear { matrix, zero_point, clamp }
    Conv { window, groups, inputs, outputs, padding_value, rescale, tiling }
    DenseCopy { bytes }
    Depthwise { window, channels, padding_value, rescale }
    Dequantize { elements, scale, zero_point, wide }
    Div { pairing, input_zero_points, scale, zero_point, wide }
    Extremum { pairing, maximum, wide }
    Fill { bytes, value }
    FloatConv { window, transposed, groups, inputs, outputs, input, filter, bias, output, alpha, beta }
    Linear { matrix, scale, zero_point, clamp }
    Lookup { elements }
    MatMul { batches, height, depth, width, bias_step }
    MaxPool { window, channels, clamp }
    Mul { pairing, input_zero_points, scale, zero_point }
    NpuJob { action_bytes, weight_bytes, scratch_bytes, fast_scratch_bytes }
    Pairwise { rows, width, second, widenings, combine, scale, zero_point, clamp }
    Quantize { elements, scale, zero_point, min, max, wide }
    QuantizePlanes { quantize, planes }
    Random { elements, normal, bits }
    Requantize { elements, element_bytes, zero_points, scale }
    Softmax { rows, width, scale, least_difference }
    StridedCopy { walk, element_bytes, offset, output_len, updates }
    TransposedConv { conv, pointwise };

    Correlation { batches, groups, inputs, outputs, axes, transposed, input, output, filter, element_bytes }
        routine: Correlating = absent::<Correlation>,
    Indexed { walk, element_bytes, displaced_len, scatters } transfer: Transfer = absent::<Indexed>,
    Map { walk, element_bytes, parameters } function: map::Function = absent_function,
    Pool { planes, axes, adaptive, input, output, element_bytes, divisor, counts_padding }
        pooling: Pooling = absent::<Pool>,
    Reduce { walk, element_bytes, outputs, divisor } reduction: Reduction = absent::<Reduce>,
    Resample { walk, sizes, strides, element_bytes, filter, aligns_corners, scale }
        routine: Routine<fn(&Resample, Io) -> Done> = absent::<Resample>,
    Rows { rows, reads, write_bytes, scratch_bytes, sizes, parameters } function: RowFunction = absent::<Rows>,
}

/// Is given the parameters, and the kernel that computes with them.
pub type Work<'a> = &'a mut dyn FnMut(&dyn Record, &dyn Kernel);

/// A kernel with one routine or inner loop. A firmware links those that it lists.
#[derive(Clone, Copy)]
pub struct Kind {
    lend: fn(&[u32], Inner, Work),
    inner: Inner,
}

impl Kind {
    pub const fn new<K: Record>(inner: Inner) -> Self {
        Self {
            lend: |words, inner, work| K::read(words, inner).iter().for_each(|kernel| work(kernel, kernel)),
            inner,
        }
    }

    /// A convolution with an inner loop of its own shape.
    pub const fn tuned<Tuned: Kernel + From<Conv>>() -> Self {
        let lend = |words: &[u32], inner, work: Work| {
            <Conv as Record>::read(words, inner).iter().for_each(|conv| work(conv, &Tuned::from(*conv)))
        };
        Self { lend, inner: Inner::None }
    }

    /// Does nothing unless `words` start with a record of this kind.
    pub(crate) fn lend(&self, words: &[u32], work: Work) {
        (self.lend)(words, self.inner, work)
    }
}
