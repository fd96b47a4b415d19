//! TOSA 1.0.

use super::{Dialect, Version};

pub const DIALECT: Dialect = Dialect {
    version: Version { major: 1, minor: 0 },
    operators: &[],
    types: &[],
    has_window_operands: |_| false,
};
