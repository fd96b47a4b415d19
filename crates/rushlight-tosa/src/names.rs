//! Operators and types, whatever a version numbers them.

/// Those of the integer and float profiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Op {
    Argmax,
    AvgPool2d,
    Conv2d,
    Conv3d,
    DepthwiseConv2d,
    Matmul,
    MaxPool2d,
    TransposeConv2d,
    Clamp,
    Erf,
    Sigmoid,
    Tanh,
    Add,
    ArithmeticRightShift,
    BitwiseAnd,
    BitwiseOr,
    BitwiseXor,
    Intdiv,
    LogicalAnd,
    LogicalLeftShift,
    LogicalRightShift,
    LogicalOr,
    LogicalXor,
    Maximum,
    Minimum,
    Mul,
    Pow,
    Sub,
    Table,
    Abs,
    BitwiseNot,
    Ceil,
    Clz,
    Cos,
    Exp,
    Floor,
    Log,
    LogicalNot,
    Negate,
    Reciprocal,
    Rsqrt,
    Sin,
    Select,
    Equal,
    Greater,
    GreaterEqual,
    ReduceAll,
    ReduceAny,
    ReduceMax,
    ReduceMin,
    ReduceProduct,
    ReduceSum,
    Concat,
    Pad,
    Reshape,
    Reverse,
    Slice,
    Tile,
    Transpose,
    Gather,
    Scatter,
    Resize,
    Cast,
    Rescale,
    Const,
    Identity,
    ConstShape,
    /// One that belongs to an extension other than int16 and int4.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    /// Constants hold two to a byte, the first in the low bits.
    Int4,
    Int8,
    Int16,
    Int32,
    /// Constants take six bytes each.
    Int48,
    Fp16,
    Fp32,
    /// As [`Op::Other`].
    Other,
}

impl Type {
    /// Of an element of a constant.
    pub fn bits(self) -> usize {
        match self {
            Self::Int4 => 4,
            Self::Bool | Self::Int8 | Self::Other => 8,
            Self::Int16 | Self::Fp16 => 16,
            Self::Int32 | Self::Fp32 => 32,
            Self::Int48 => 48,
        }
    }
}
