//! Any kernel's parameters, as one type.

use rushlight_kernels::float::*;
use rushlight_kernels::int8::*;
use rushlight_kernels::{DenseCopy, Done, Fill, Footprint, Io, Isa, Loops, Operation, Span, StridedCopy};

macro_rules! ops {
    ($($kernel:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum Op { $($kernel($kernel),)* }

        $(impl From<$kernel> for Op {
            fn from(kernel: $kernel) -> Self { Self::$kernel(kernel) }
        })*

        impl Op {
            pub fn name(&self) -> &'static str {
                match self { $(Self::$kernel(_) => stringify!($kernel),)* }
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

            fn updates(&self) -> bool {
                match self { $(Self::$kernel(kernel) => kernel.updates(),)* }
            }

            fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
                match self { $(Self::$kernel(kernel) => compute::<L>(kernel, rows, io),)* }
            }
        }
    };
}

/// Keeps each kernel's stack frame its own.
#[inline(never)]
fn compute<L: Loops>(kernel: &impl Operation, rows: Span, io: Io) -> Done {
    kernel.compute::<L>(rows, io)
}

ops! {
    Conv, Depthwise, TransposedConv, Linear, BatchMatMul, AveragePool, MaxPool, Softmax,
    Add, Mul, Div, Extremum, Lookup, Quantize, Dequantize,
    FloatConv, FloatPool, FloatSoftmax, BatchNorm, Binary, Unary, Mean, ToFloat,
    DenseCopy, StridedCopy, Fill,
}

impl Op {
    /// The loops that do this kernel's work in a build for `isa`. The compiler may still vectorise plain ones.
    pub fn loops(&self, isa: Isa) -> Isa {
        let tuned = match self {
            Self::Conv(_) | Self::Depthwise(_) | Self::TransposedConv(_) | Self::Linear(_) => true,
            Self::Add(add) => add.halved_first([(); 2]).is_some(),
            Self::Mul(mul) => isa == Isa::Helium && mul.scale.shift < 0,
            Self::Quantize(quantize) => !quantize.wide,
            Self::Dequantize(dequantize) => isa == Isa::Helium && !dequantize.wide,
            Self::AveragePool(_)
            | Self::MaxPool(_)
            | Self::Lookup(_)
            | Self::Softmax(_)
            | Self::FloatConv(_)
            | Self::DenseCopy(_) => isa == Isa::Helium,
            Self::StridedCopy(copy) => copy.element_bytes == 1,
            _ => false,
        };
        if tuned { isa } else { Isa::Plain }
    }
}
