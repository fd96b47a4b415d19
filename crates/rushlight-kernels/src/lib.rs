//! Kernels: slices and parameters in, slices out.
//!
//! An [`Operation`] is plain data. It can compute any range of its output's rows, and says which
//! bytes it needs for them, so a planner can interleave layers without knowing what they do.
//! Its arithmetic is written once in plain Rust; [`Loops`] lets an instruction set replace the
//! inner loops.
#![no_std]

/// The compiler reckons a block's length from its lines, and would put a short branch across one that
/// the assembler's macros make longer. This adds to its reckoning, and assembles to nothing.
#[cfg(all(target_arch = "arm", any(feature = "helium", feature = "dsp")))]
macro_rules! expands_by {
    ($bytes:literal) => {
        concat!(".if 0\n.space ", $bytes, "\n.endif")
    };
}

mod approximate;
mod copy;
pub mod fixed;
pub mod float;
pub mod functions;
pub mod indexed;
pub mod int8;
mod loops;
pub mod map;
pub mod matrix;
mod npu;
pub mod number;
mod operation;
pub mod random;
pub mod reduce;
pub mod resample;
mod rescale;
mod routine;
pub mod rows;
mod strided;
pub mod tiling;
pub mod volume;
mod window;

#[cfg(all(target_arch = "arm", feature = "dsp"))]
pub mod dsp;
#[cfg(all(target_arch = "arm", feature = "helium"))]
pub mod helium;
#[cfg(all(target_arch = "arm", any(feature = "helium", feature = "dsp")))]
mod moves;

pub use copy::{DenseCopy, Fill, StridedCopy};
pub use loops::{Isa, Loops, Native, Plain};
pub use map::Map;
pub use npu::NpuJob;
pub use operation::{Done, Footprint, Io, Kernel, MAX_READS, Operation, Span};
pub use rescale::{BLOCK, Block, Clamp, Rescale, Rounding, Scale};
pub use routine::{Parameters, Routine};
pub use strided::{MAX_RANK, Strided};
pub use window::{Axis, Window};
