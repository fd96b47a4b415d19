//! Reads bit fields, lowest bit first.

use crate::Ran;
use crate::memory::Bytes;

pub const CUT_SHORT: &str = "the weights end before the operation has all that it needs";

#[derive(Clone)]
pub struct Bits<'a> {
    bytes: Bytes<'a>,
    /// Of the first byte that is not yet in `held`.
    next: usize,
    held: u64,
    count: u32,
}

impl<'a> Bits<'a> {
    pub fn new(bytes: Bytes<'a>) -> Self {
        Self { bytes, next: 0, held: 0, count: 0 }
    }

    /// Up to 32 bits. Vela pads a stream to 16 bytes, so it is whole words.
    #[inline]
    pub fn take(&mut self, width: u32) -> Ran<u32> {
        if self.count < width {
            let word = u32::from_le_bytes(self.bytes.array(self.next as i64).or(Err(CUT_SHORT))?);
            (self.held, self.count, self.next) =
                (self.held | u64::from(word) << self.count, self.count + 32, self.next + 4);
        }
        let value = self.held & ((1 << width) - 1);
        (self.held, self.count) = (self.held >> width, self.count - width);
        Ok(value as u32)
    }

    pub fn skip_to_byte(&mut self) -> Ran {
        self.take(self.count % 8).map(drop)
    }
}

/// The lowest bit is the sign, and the rest the size.
pub fn unfolded(code: u32) -> i16 {
    let size = (code >> 1) as i16;
    if code & 1 == 1 { -size } else { size }
}
