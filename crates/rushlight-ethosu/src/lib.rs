//! Arm's Ethos-U55, U65 and U85: what Vela compiles for them, and how a job reaches one.
#![no_std]

pub mod buffers;
pub mod driver;
mod installed;
mod job;
pub mod payload;
pub mod pmu;
pub mod registers;
pub mod stream;

pub use installed::{install, installed};
pub use job::{Fault, Job, Npu, REGIONS, Region};
/// A product and its MAC count.
pub use rushlight_spec::{Npu as Variant, Product};
