//! TOSA 1.1. Beyond its extensions, it adds pooling whose window is three more operands.

use super::{Dialect, Version};
use crate::Op::*;
use crate::Type;

pub const DIALECT: Dialect = Dialect {
    version: Version { major: 1, minor: 1 },
    operators: &[
        ("MATMUL_T_BLOCK_SCALED", Other),
        ("CAST_FROM_BLOCK_SCALED", Other),
        ("CAST_TO_BLOCK_SCALED", Other),
        ("DIM", Other),
        ("CONCAT_SHAPE", Other),
        ("ADD_SHAPE", Other),
        ("SUB_SHAPE", Other),
        ("MUL_SHAPE", Other),
        ("SLICE_SHAPE", Other),
        ("EXP2_SHAPE", Other),
        ("LOG2_CEIL_SHAPE", Other),
        ("LOG2_FLOOR_SHAPE", Other),
        ("MAX_SHAPE", Other),
        ("MIN_SHAPE", Other),
        ("MOD_SHAPE", Other),
        ("DIV_CEIL_SHAPE", Other),
        ("DIV_FLOOR_SHAPE", Other),
        ("ASSERT_EQUAL_SHAPE", Other),
        ("CONV2D_BLOCK_SCALED", Other),
        ("MAX_POOL2D_ADAPTIVE", MaxPool2d),
        ("AVG_POOL2D_ADAPTIVE", AvgPool2d),
    ],
    types: &[
        ("FP6E2M3", Type::Other),
        ("FP6E3M2", Type::Other),
        ("FP4E2M1", Type::Other),
        ("FP8UE8M0", Type::Other),
        ("INT64", Type::Other),
        ("MXINT8", Type::Other),
    ],
    has_window_operands: |name| name.ends_with("_ADAPTIVE"),
};
