//! The messages that a device streams to its host, and the frames that carry them.
//!
//! `docs/wire.md` specifies the format.

#![no_std]

mod frame;
mod message;

pub use frame::{Decoder, Encoder, Error, Frame, MAX_FRAME_BYTES, VERSION};
pub use message::{Hello, Inference, Message, Summary};
