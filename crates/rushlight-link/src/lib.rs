//! A device's side of the link to its host: it answers requests, and sums up inferences. The platform
//! supplies the threads, the clock and whatever carries the bytes.
#![no_std]

mod results;
mod server;
pub mod tensor;
#[cfg(feature = "update")]
pub mod update;

pub use results::{Statistics, largest, top_of};
pub use server::{Device, Server};
