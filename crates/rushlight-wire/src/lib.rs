//! The messages between a device and its host, and the frames that carry them.
//!
//! `docs/wire.md` specifies the format.

#![no_std]

mod frame;
mod message;
mod request;

pub use frame::{Decoder, Encoder, Error, Frame, MAX_FRAME_BYTES, VERSION, serialize};
pub use message::{Hello, Inference, Message, Summary};
pub use request::{Answer, Description, MAX_CHUNK_BYTES, NpuCounts, Request, Running, Tensor};
