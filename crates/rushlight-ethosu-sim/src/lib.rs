//! A functional model of the Ethos-U55, U65 and U85. It models results, not timing.
#![no_std]

pub mod device;

use rushlight_ethosu::stream::{Error, Stream};
use rushlight_ethosu::{REGIONS, Region};

/// Enough workspace for any stream on a U55 or U65. More is faster on large layers.
pub const LEAST_WORKSPACE_WORDS: usize = 32 * 1024;

/// The workspace with which the stream runs fastest.
pub fn workspace_words(_stream: &Stream) -> usize {
    LEAST_WORKSPACE_WORDS
}

/// Runs a stream up to its stop command.
pub fn execute(_stream: &Stream, _regions: &[Region; REGIONS], _workspace: &mut [u32]) -> Result<(), Error> {
    Err(Error { position: 0, reason: "a command is unknown" })
}
