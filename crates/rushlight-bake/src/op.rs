//! Any kernel's parameters, as one type.

use rushlight::kernels::float::FloatConv;
use rushlight::kernels::indexed::Indexed;
use rushlight::kernels::int8::*;
use rushlight::kernels::matrix::MatMul;
use rushlight::kernels::random::Random;
use rushlight::kernels::reduce::Reduce;
use rushlight::kernels::resample::Resample;
use rushlight::kernels::rows::Rows;
use rushlight::kernels::volume::{Correlation, Pool};
use rushlight::kernels::{
    DenseCopy, Done, Fill, Footprint, Io, Isa, Kernel, Loops, Map, NpuJob, Operation, Span, StridedCopy,
};
use rushlight_update::Record;

macro_rules! ops {
    ($($kernel:ident,)*) => {
        #[derive(Clone, Copy, Debug)]
        pub enum Op { $($kernel($kernel),)* }

        $(impl From<$kernel> for Op {
            fn from(kernel: $kernel) -> Self { Self::$kernel(kernel) }
        })*

        impl Op {
            /// # Panics
            /// If the kernel's type is missing from the list below.
            pub fn of(kernel: &dyn Kernel) -> Self {
                let kernel = kernel.as_any();
                let op = kernel.downcast_ref().copied()$(.or_else(|| kernel.downcast_ref().copied().map(Self::$kernel)))*;
                op.expect("every kernel is listed")
            }

            pub fn name(&self) -> &'static str {
                match self { $(Self::$kernel(_) => stringify!($kernel),)* }
            }

            pub fn record(&self) -> &dyn Record {
                match self { $(Self::$kernel(kernel) => kernel,)* }
            }

            /// Prints as the Rust expression for the kernel.
            pub fn parameters(&self) -> &dyn core::fmt::Debug {
                match self { $(Self::$kernel(kernel) => kernel,)* }
            }
        }

        impl Operation for Op {
            fn rows(&self) -> usize {
                match self { $(Self::$kernel(kernel) => kernel.rows(),)* }
            }

            fn footprint(&self, rows: Span) -> Footprint {
                match self { $(Self::$kernel(kernel) => kernel.footprint(rows),)* }
            }

            fn scratch_bytes(&self, isa: Isa) -> usize {
                match self { $(Self::$kernel(kernel) => kernel.scratch_bytes(isa),)* }
            }

            fn macs(&self) -> u64 {
                match self { $(Self::$kernel(kernel) => kernel.macs(),)* }
            }

            fn work(&self) -> u64 {
                match self { $(Self::$kernel(kernel) => kernel.work(),)* }
            }

            fn updates(&self) -> bool {
                match self { $(Self::$kernel(kernel) => kernel.updates(),)* }
            }

            fn as_npu_job(&self) -> Option<&NpuJob> {
                match self { $(Self::$kernel(kernel) => kernel.as_npu_job(),)* }
            }

            fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
                match self { $(Self::$kernel(kernel) => kernel.compute::<L>(rows, io),)* }
            }
        }
    };
}

ops! {
    Conv, Depthwise, TransposedConv, Linear, ChannelLinear, BatchMatMul, AveragePool, MaxPool, Softmax,
    Add, Mul, Pairwise, Div, Extremum, Lookup, Quantize, QuantizePlanes, Requantize, Dequantize,
    FloatConv, MatMul, Map, Reduce, Rows, Indexed, Pool, Correlation, Resample, Random,
    DenseCopy, StridedCopy, Fill, NpuJob,
}

impl Op {
    /// Its name, or its routine's if it is an engine.
    pub fn label(&self) -> String {
        let routine = match self {
            Self::Map(map) => map.function.name(),
            Self::Rows(rows) => rows.function.name(),
            Self::Reduce(reduce) => reduce.reduction.name(),
            Self::Pool(pool) => pool.pooling.name(),
            _ => self.name(),
        };
        routine.replace("rushlight_kernels::", "")
    }

    /// The loops that do this kernel's work in a build for `isa`. The compiler may still vectorise plain ones.
    pub fn loops(&self, isa: Isa) -> Isa {
        let tuned = match self {
            Self::Conv(_)
            | Self::Depthwise(_)
            | Self::TransposedConv(_)
            | Self::Linear(_)
            | Self::ChannelLinear(_) => true,
            Self::BatchMatMul(product) => product.is_tuned(),
            Self::Pairwise(pairwise) => isa == Isa::Helium && pairwise.scale.shift < 0,
            Self::Add(add) => add.halved_first([(); 2]).is_some(),
            Self::Mul(mul) => isa == Isa::Helium && mul.scale.shift < 0,
            Self::Quantize(quantize) => !quantize.wide,
            Self::QuantizePlanes(_) => true,
            Self::Dequantize(dequantize) => isa == Isa::Helium && !dequantize.wide,
            Self::AveragePool(_)
            | Self::MaxPool(_)
            | Self::Lookup(_)
            | Self::Requantize(_)
            | Self::Softmax(_)
            | Self::FloatConv(_)
            | Self::MatMul(_)
            | Self::DenseCopy(_) => isa == Isa::Helium,
            Self::StridedCopy(copy) => copy.element_bytes == 1 || isa == Isa::Helium,
            _ => false,
        };
        if tuned { isa } else { Isa::Plain }
    }
}
