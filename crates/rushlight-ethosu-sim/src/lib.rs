//! A functional model of the Ethos-U55, U65 and U85. It models results, not timing: each operation
//! finishes before the next starts.
#![no_std]

mod convolution;
pub mod device;
mod elementwise;
mod machine;
mod memory;
mod output;
mod pool;
mod resize;
mod rounding;
mod transfer;
mod weights;
mod window;
mod workspace;

pub use machine::{execute, execute_turns};
pub use memory::OUTSIDE;
pub use workspace::{LEAST_WORKSPACE_WORDS, workspace_words};

/// An operation's result, or why the NPU stops.
type Ran<T = ()> = Result<T, &'static str>;
