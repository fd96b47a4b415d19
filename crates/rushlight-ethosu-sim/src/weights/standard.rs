//! The standard decoder. A stream is slices of Golomb-Rice codes: indices of weights, with runs of zeros
//! between them if the slice says so.

use heapless::{Deque, Vec};

use super::bits::{Bits, unfolded};
use crate::Ran;
use crate::memory::Bytes;

const CORRUPT: &str = "the weights are not validly encoded";

const NO_RUNS: u32 = 6;
const END: u32 = 7;
const UNCOMPRESSED: u32 = 7;

/// One of a slice's two series of numbers. A chunk has some quotients, and the next their remainders.
#[derive(Clone, Default)]
struct Series {
    /// How many the slice has, and how many quotients are read.
    total: u32,
    started: u32,
    remainder_bits: u32,
    /// A quotient may go on in the next chunk.
    partial: u32,
    waiting: Vec<u32, 12>,
    ready: Deque<u32, 64>,
}

impl Series {
    fn end_quotient(&mut self, fresh: &mut Vec<u32, 12>) {
        if self.started < self.total && fresh.push(self.partial).is_ok() {
            self.started += 1;
        }
        self.partial = 0;
    }

    fn complete(&mut self, bits: &mut Bits, fresh: Vec<u32, 12>) -> Ran {
        for quotient in &self.waiting {
            let number = quotient << self.remainder_bits | bits.take(self.remainder_bits)?;
            self.ready.push_back(number).or(Err(CORRUPT))?;
        }
        self.waiting = fresh;
        Ok(())
    }

    fn is_spent(&self) -> bool {
        self.started == self.total && self.waiting.is_empty() && self.ready.is_empty()
    }
}

#[derive(Clone)]
pub struct Standard<'a> {
    bits: Bits<'a>,
    palette: Vec<u16, 32>,
    palette_bits: u32,
    /// What the first index past the palette stands for.
    first_direct: u32,
    is_compressed: bool,
    /// Quotients then stop at two.
    is_truncated: bool,
    indices: Series,
    runs: Series,
    /// Still to give before the next index.
    zeros: u32,
}

impl<'a> Standard<'a> {
    pub fn new(bytes: Bytes<'a>) -> Self {
        Self {
            bits: Bits::new(bytes),
            palette: Vec::new(),
            palette_bits: 2,
            first_direct: 0,
            is_compressed: false,
            is_truncated: false,
            indices: Series::default(),
            runs: Series::default(),
            zeros: 0,
        }
    }

    #[inline]
    pub fn next(&mut self) -> Ran<i16> {
        while self.zeros == 0 && self.indices.is_spent() {
            self.start_slice()?;
        }
        if self.zeros > 0 {
            self.zeros -= 1;
            return Ok(0);
        }
        let index = self.pop(|this| &mut this.indices)?;
        if self.runs.total > 0 {
            self.zeros = self.pop(|this| &mut this.runs)?;
        }
        let direct = || (index - self.palette.len() as u32).saturating_add(self.first_direct);
        let code = self.palette.get(index as usize).map_or_else(direct, |&code| code.into());
        if code < 512 { Ok(unfolded(code)) } else { Err(CORRUPT) }
    }

    #[inline]
    fn pop(&mut self, series: impl Fn(&mut Self) -> &mut Series) -> Ran<u32> {
        loop {
            match series(self).ready.pop_front() {
                Some(number) => return Ok(number),
                None => self.read_chunk()?,
            }
        }
    }

    fn start_slice(&mut self) -> Ran {
        let bits = &mut self.bits;
        let run_bits = match bits.take(3)? {
            END => return bits.skip_to_byte(),
            4 | 5 => return Err(CORRUPT),
            width => width,
        };
        let (total, index_bits) = (bits.take(15)? + 1, bits.take(3)?);
        (self.is_compressed, self.is_truncated) = (index_bits != UNCOMPRESSED, bits.take(1)? == 1);
        let has_palette = bits.take(1)? == 1;
        if has_palette {
            self.first_direct = bits.take(5)?;
            let size = bits.take(5)?;
            self.palette_bits = bits.take(3)? + 2;
            let entries = 0..size + size.min(1);
            self.palette = entries.map(|_| Ok(bits.take(self.palette_bits)? as u16)).collect::<Ran<_>>()?;
        }
        let remainder_bits = match self.palette.len() {
            _ if self.is_compressed => index_bits,
            0 => self.palette_bits,
            size => size.next_power_of_two().ilog2(),
        };
        self.indices = Series { total, remainder_bits, ..Series::default() };
        // A run follows each index, and one more follows a new palette.
        let runs = if run_bits == NO_RUNS { 0 } else { total + u32::from(has_palette) };
        self.runs = Series { total: runs, remainder_bits: run_bits, ..Series::default() };
        if runs > total {
            self.zeros = self.pop(|this| &mut this.runs)?;
        }
        Ok(())
    }

    fn read_chunk(&mut self) -> Ran {
        let Self { bits, indices, runs, .. } = self;
        // Neither series may get far ahead of the other.
        let has_indices =
            indices.started < indices.total && (runs.total == 0 || indices.started < runs.started + 8);
        let has_runs = runs.started < runs.total && runs.started <= indices.started;
        if !has_indices && !has_runs && indices.waiting.is_empty() && runs.waiting.is_empty() {
            return Err(CORRUPT);
        }
        let (mut fresh_indices, mut fresh_runs) = (Vec::new(), Vec::new());
        let nonzero = if has_indices && self.is_compressed { bits.take(12)? } else { 0 };
        if has_runs {
            let width = if runs.remainder_bits < 3 { 12 } else { 8 };
            let unary = bits.take(width)?;
            for bit in 0..width {
                match unary >> bit & 1 {
                    1 => runs.partial = runs.partial.saturating_add(1),
                    _ => runs.end_quotient(&mut fresh_runs),
                }
            }
        }
        if has_indices {
            // Each place adds 0, 1 or 2 to a quotient, and a 2 means that it goes on.
            let mut twos = bits.take(nonzero.count_ones())?;
            for place in 0..if !self.is_compressed && indices.remainder_bits > 5 { 8 } else { 12 } {
                let is_nonzero = nonzero >> place & 1;
                let is_two = is_nonzero & twos;
                (twos, indices.partial) =
                    (twos >> is_nonzero, indices.partial.saturating_add(is_nonzero + is_two));
                if is_two == 0 || self.is_truncated {
                    indices.end_quotient(&mut fresh_indices);
                }
            }
        }
        indices.complete(bits, fresh_indices)?;
        runs.complete(bits, fresh_runs)
    }
}
