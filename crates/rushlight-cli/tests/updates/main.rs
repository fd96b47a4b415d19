//! Model updates on the host, with the device's own code over flash in memory.

#[path = "../common/mod.rs"]
mod common;
mod plans;
mod slots;
mod upload;
