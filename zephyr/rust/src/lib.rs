//! Rushlight as Zephyr's build configures it: all of the `rushlight` crate, the models that
//! Kconfig names, and the C API.

#![no_std]

#[cfg(feature = "model")]
mod arena;
mod c_api;
#[cfg(feature = "heap")]
mod heap;
#[cfg(feature = "live")]
pub mod live;
#[cfg(feature = "load")]
pub mod load;
#[cfg(feature = "named-models")]
#[macro_use]
mod named;
#[cfg(feature = "self-test")]
mod boot_test;
#[cfg(feature = "ethos-u")]
pub mod npu;
#[cfg(feature = "simulated-npu")]
pub mod simulator;
#[cfg(feature = "update")]
pub mod update;

#[cfg(all(feature = "model", not(feature = "live")))]
pub use arena::{baked_model, take_arena};
#[cfg(feature = "live")]
pub use live::baked_model;
#[cfg(feature = "named-models")]
pub use named::NamedModel;
pub use rushlight::*;

/// The model that `CONFIG_EXECUTORCH_MODEL` names.
#[cfg(feature = "model")]
pub mod model {
    include!(concat!(env!("RUSHLIGHT_BAKED_DIR"), "/model.rs"));
}

/// The models that `CONFIG_EXECUTORCH_MODELS` names. Each has what [`model`] has, and `take`.
#[cfg(feature = "named-models")]
pub mod models {
    include!(concat!(env!("RUSHLIGHT_BAKED_DIR"), "/models.rs"));
}
