//! Command streams: finding one among Vela's driver actions, and reading what it does.

use crate::{Product, REGIONS, Variant};

/// What is wrong with a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at byte {position} of the command stream, {reason}")]
pub struct Error {
    pub position: u32,
    pub reason: &'static str,
}

/// What a stream touches in one region.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// No byte from here on is touched.
    pub end: u64,
    pub is_written: bool,
}

#[derive(Clone, Copy)]
pub struct Stream<'a> {
    pub variant: Variant,
    pub commands: &'a [u8],
}

const CONFIGURATION: u8 = 1;
const COMMANDS: u8 = 2;
const PADDING: u8 = 5;

/// From the NPU's CONFIG register, or Vela's copy of it.
pub fn variant_of(config: u32) -> Option<Variant> {
    let product = *[Product::U55, Product::U65, Product::U85].get((config >> 28) as usize)?;
    Variant::new(product, 1 << (config & 15))
}

impl<'a> Stream<'a> {
    /// Reads a payload's `cmd_data` block.
    pub fn from_actions(actions: &'a [u8]) -> Result<Self, &'static str> {
        const CUT: &str = "the NPU's driver actions are cut short";
        let mut rest = actions.strip_prefix(b"COP1").ok_or("the NPU's driver actions are not Vela's")?;
        let mut variant = None;
        loop {
            match *rest.split_off(..4).ok_or(CUT)? {
                [CONFIGURATION, ..] => {
                    let config = rest.split_off(..8).and_then(<[u8]>::first_chunk).ok_or(CUT)?;
                    variant = variant_of(u32::from_le_bytes(*config));
                }
                [COMMANDS, high, low, middle] => {
                    // Arm's driver would go on to whatever followed, and nothing has checked that.
                    if rest.len() != 4 * u32::from_le_bytes([low, middle, high, 0]) as usize {
                        return Err("the command stream does not end where the NPU's driver actions do");
                    }
                    let variant = variant.ok_or("the command stream is for an unknown NPU")?;
                    return Ok(Self { variant, commands: rest });
                }
                [PADDING, ..] => {}
                _ => return Err("one of the NPU's driver actions is unknown"),
            }
        }
    }

    /// Walks the stream, without running it, for what it touches in each region.
    pub fn extents(&self) -> Result<[Extent; REGIONS], Error> {
        Err(Error { position: 0, reason: "a command is unknown" })
    }

    /// Each command as a line of text, with its position, name and operands.
    pub fn listing(&self) -> impl Iterator<Item = Result<impl core::fmt::Display, Error>> {
        core::iter::once(Err::<u8, _>(Error { position: 0, reason: "a command is unknown" }))
    }
}
