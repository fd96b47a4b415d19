//! Rushlight as Zephyr's build configures it: all of the `rushlight` crate, the model that
//! `CONFIG_EXECUTORCH_MODEL` names, and the C API.

#![no_std]

#[cfg(feature = "model")]
mod arena;
mod c_api;
#[cfg(feature = "heap")]
mod heap;

#[cfg(feature = "model")]
pub use arena::{baked_model, take_arena};
pub use rushlight::*;

/// The model that `CONFIG_EXECUTORCH_MODEL` names.
#[cfg(feature = "model")]
pub mod model {
    include!(concat!(env!("RUSHLIGHT_BAKED_DIR"), "/model.rs"));
}
