//! Chooses the convolutions whose Helium inner loop is worth unrolling for its shape.

use std::collections::{BTreeMap, BTreeSet};

use rushlight::Op;

/// The code that unrolled loops may take in all.
const BUDGET_BYTES: usize = 6144;
/// A low-overhead loop reaches back 4 KiB.
const MOST_BYTES: usize = 3900;

/// The segments of a window, and the bytes in each.
pub type Shape = (usize, usize);

pub fn shape(op: &Op) -> Option<Shape> {
    if let Op::Conv(conv) = op { Some(conv.tiling.table_shape(conv)) } else { None }
}

fn vectors((segments, bytes): Shape) -> usize {
    segments * bytes.div_ceil(16)
}

/// At most.
fn code_bytes(shape: Shape) -> usize {
    120 + 46 * vectors(shape) + 24 * shape.0
}

/// Takes shapes in order of the instructions saved for each byte of code.
pub fn choose<'a>(ops: impl Iterator<Item = &'a Op>) -> BTreeSet<Shape> {
    let mut savings = BTreeMap::<Shape, f64>::new();
    for op in ops {
        if let (Op::Conv(conv), Some(shape)) =
            (op, shape(op).filter(|&shape| code_bytes(shape) <= MOST_BYTES))
        {
            let outputs = conv.window.output_pixels() as f64 * conv.output_channels() as f64;
            *savings.entry(shape).or_default() += outputs * (16 + 8 * shape.0 + vectors(shape)) as f64;
        }
    }
    let mut worth: Vec<_> =
        savings.into_iter().map(|(shape, saving)| (saving / code_bytes(shape) as f64, shape)).collect();
    worth.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut left = BUDGET_BYTES;
    let affordable = |shape: &Shape| left.checked_sub(code_bytes(*shape)).map(|rest| left = rest).is_some();
    worth.into_iter().map(|(_, shape)| shape).filter(affordable).collect()
}
