//! Chooses the convolutions that get a Helium inner loop of their own shape.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use rushlight::kernels::int8::Conv;

use crate::Op;

/// The code that such loops may take in all, and each: a low-overhead loop reaches back 4 KiB.
const BUDGET_BYTES: usize = 6144;
const MOST_BYTES: usize = 3900;

/// An inner loop, with the constants of its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shape {
    Unrolled { segments: usize, bytes: usize },
    Sliding { rows: usize, inputs: usize },
}

/// Prints as the kernel's type.
impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, [a, b]) = self.kernel();
        write!(f, "{name}<{a}, {b}>")
    }
}

impl Shape {
    /// The fastest for an operation.
    pub fn of(op: &Op) -> Option<Self> {
        let Op::Conv(conv) = op else { return None };
        let (segments, bytes) = conv.tiling.table_shape(conv);
        let sliding = conv
            .tiling
            .sliding_fours(conv)
            .map(|_| Self::Sliding { rows: conv.window.y.kernel, inputs: conv.inputs });
        let shapes = sliding
            .into_iter()
            .chain([Self::Unrolled { segments, bytes }])
            .filter(|shape| shape.code_bytes() <= MOST_BYTES);
        shapes.min_by(|a, b| a.instructions(conv).total_cmp(&b.instructions(conv)))
    }

    /// The kernel's type and its constants.
    pub fn kernel(self) -> (&'static str, [usize; 2]) {
        match self {
            Self::Unrolled { segments, bytes } => ("Unrolled", [segments, bytes]),
            Self::Sliding { rows, inputs } => ("Sliding", [rows, inputs]),
        }
    }

    /// At most.
    fn code_bytes(self) -> usize {
        match self {
            Self::Unrolled { segments, bytes } => 120 + segments * (46 * bytes.div_ceil(16) + 24),
            Self::Sliding { rows, inputs } => 120 + rows * (144 * inputs.div_ceil(16) + 36),
        }
    }

    /// For each output, with its share of finding the pixel in the image.
    fn instructions(self, conv: &Conv) -> f64 {
        let (width, outputs) = (conv.window.x.output, conv.outputs as f64);
        match self {
            Self::Unrolled { segments, bytes } => {
                let finding = if conv.window.is_padded() { 20.0 + 500.0 / width as f64 } else { 10.0 };
                (segments * (11 * bytes.div_ceil(16) + 1) + 5) as f64 / 6.0 + finding / outputs
            }
            Self::Sliding { rows, inputs } => {
                let masks = if inputs.is_multiple_of(16) { 0 } else { 6 };
                let each = (rows * (36 * inputs.div_ceil(16) + masks + 3) + 12) as f64 / 8.0 + 25.0 / outputs;
                each * width.next_multiple_of(4) as f64 / width as f64
            }
        }
    }
}

/// Takes shapes in order of the instructions saved for each byte of code.
pub fn choose<'a>(ops: impl Iterator<Item = &'a Op>) -> BTreeSet<Shape> {
    let mut savings = BTreeMap::<Shape, f64>::new();
    for op in ops {
        if let (Op::Conv(conv), Some(shape)) = (op, Shape::of(op)) {
            let (segments, bytes) = conv.tiling.table_shape(conv);
            let looping = (16 + segments * (8 + bytes.div_ceil(16))) as f64 / 6.0;
            let saving =
                Shape::Unrolled { segments, bytes }.instructions(conv) + looping - shape.instructions(conv);
            *savings.entry(shape).or_default() +=
                saving * conv.window.output_pixels() as f64 * conv.output_channels() as f64;
        }
    }
    let mut worth: Vec<_> =
        savings.into_iter().map(|(shape, saving)| (saving / shape.code_bytes() as f64, shape)).collect();
    worth.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut left = BUDGET_BYTES;
    let affordable = |shape: &Shape| left.checked_sub(shape.code_bytes()).map(|rest| left = rest).is_some();
    worth.into_iter().map(|(_, shape)| shape).filter(affordable).collect()
}
