//! Runs ExecuTorch models on Arm microcontrollers.
//!
//! A [`Plan`] is a model's method as a list of steps. The build bakes one into constants, or, with
//! the `load` feature, the device makes one from a `.pte` file. A [`Model`] runs either:
//!
//! ```
//! use rushlight::{Error, Input, Model, Output, Plan};
//!
//! fn classify(plan: &Plan, arena: &mut [u8], image: &[f32]) -> Result<[f32; 10], Error> {
//!     let mut scores = [0.0; 10];
//!     Model::new(plan, arena)?.run(&[Input::new(image)], &mut [Output::new(&mut scores)])?;
//!     Ok(scores)
//! }
//! ```
#![no_std]

#[cfg(feature = "load")]
extern crate alloc;

mod error;
#[cfg(feature = "load")]
pub mod load;
pub mod lower;
mod memory;
mod model;
#[cfg(feature = "ethos-u")]
mod npu;
mod plan;
pub mod script;
pub mod self_test;
mod state;
mod tensor;
mod trace;

pub use error::{Error, Role};
pub use lower::Problem;
pub use model::{Arena, Model};
#[cfg(feature = "stored")]
pub use plan::StoredKernels;
pub use plan::{Buffer, MAX_TENSORS, Origin, Plan, Space, Step};
#[cfg(feature = "ethos-u")]
pub use rushlight_ethosu as ethosu;
pub use rushlight_kernels::{self as kernels, Isa};
#[cfg(feature = "load")]
pub use rushlight_pte::{Bundle, DataFile, Program};
pub use script::{Extension, Invocation};
pub use state::{State, StateTensor};
pub use tensor::{DType, Element, Input, Output, Quantization, TensorInfo};
pub use trace::{Snapshot, Tracer};

/// The instruction set of this build's kernels.
pub const ISA: Isa = <kernels::Native as kernels::Loops>::ISA;

/// Every name that a baked plan's source may use.
#[doc(hidden)]
#[allow(non_upper_case_globals)]
pub mod baked {
    pub use rushlight_kernels::float::*;
    #[cfg(all(target_arch = "arm", feature = "helium"))]
    pub use rushlight_kernels::helium::{Sliding, Unrolled};
    pub use rushlight_kernels::int8::{Combine::*, Second::*, WeightLayout::*, *};
    pub use rushlight_kernels::resample::{Filter::*, Resample};
    pub use rushlight_kernels::volume::{Correlation, Pool};
    pub use rushlight_kernels::{
        self, Axis, Clamp, DenseCopy, Fill, Kernel, Map, NpuJob, Rescale, Rounding::*, Routine, Scale,
        Strided, StridedCopy, Window, indexed::Indexed, matrix::MatMul, random::Random, reduce::Reduce,
        rows::Rows, tiling::ConvTiling,
    };

    pub use crate::lower::{Operator, Operators, Scalar, assign, operator};
    pub use crate::model::Aligned;
    pub use crate::script::{self, Entry, Instruction, Placed, Script};
    pub use crate::{
        Buffer, DType::*, Extension, Invocation, Origin, Plan, Quantization, Space::*, State, StateTensor,
        Step, TensorInfo,
    };

    pub const HAS_ETHOS_U: bool = cfg!(feature = "ethos-u");
    pub const NaN: f32 = f32::NAN;
    pub const inf: f32 = f32::INFINITY;
}
