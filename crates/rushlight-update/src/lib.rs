//! Model updates. An *image* is a baked plan under a signed header. A device keeps two flash slots, runs the
//! image in one where it lies, and receives the next in the other.
//!
//! `docs/slots.md` specifies the format.
#![no_std]

#[cfg(feature = "host")]
extern crate alloc;

mod body;
mod field;
mod firmware;
mod header;
mod kernels;
#[cfg(feature = "ethos-u")]
mod npu;
#[cfg(feature = "host")]
mod pack;
mod refusal;
mod slots;
mod soundness;
mod verify;

pub use body::{Summary, Verified};
pub use field::MOST;
pub use firmware::{Firmware, Manifest};
pub use header::{FORMAT, HEADER_BYTES, Header};
pub use kernels::{Inner, Kind, MAX_KINDS, Record};
#[cfg(feature = "host")]
pub use pack::{pack, sign};
pub use refusal::Refusal;
pub use slots::{BLOCK_BYTES, Committed, Current, Page, Slot, Updater, boot, checksum};
