//! The U85's fast decoder: a header, then weights of two, four or eight bits each.

use super::bits::{Bits, CUT_SHORT, unfolded};
use crate::Ran;
use crate::memory::Bytes;

const HEADER_BYTES: u64 = 32;

#[derive(Clone)]
pub struct Fast<'a> {
    bytes: Bytes<'a>,
    /// Below eight, each is an index into the table.
    width: u64,
    table: [i16; 16],
    /// What was added to fit each weight in a byte.
    added: i8,
}

impl<'a> Fast<'a> {
    pub fn new(bytes: Bytes<'a>) -> Ran<Self> {
        let mut header = Bits::new(bytes);
        let width = [4, 8, 2, 8][header.take(2)? as usize];
        [32, 32, 32, 6].into_iter().try_for_each(|unused| header.take(unused).map(drop))?;
        let mut fast = Self { bytes, width, table: [0; 16], added: header.take(8)? as i8 };
        fast.table.iter_mut().try_for_each(|entry| header.take(9).map(|code| *entry = unfolded(code)))?;
        Ok(fast)
    }

    #[inline]
    pub fn get(&self, index: u64) -> Ran<i16> {
        let bit = index * self.width;
        let [byte] = self.bytes.array((HEADER_BYTES + bit / 8) as i64).or(Err(CUT_SHORT))?;
        Ok(match self.width {
            8 => i16::from(byte as i8) - i16::from(self.added),
            _ => self.table[usize::from(byte >> (bit % 8)) & ((1 << self.width) - 1)],
        })
    }
}
