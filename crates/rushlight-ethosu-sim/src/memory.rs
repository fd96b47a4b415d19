//! Checked access to bytes and tensors.

use core::cell::Cell;
use core::ops::Range;

use rushlight_ethosu::stream::operation::{BRICK, FeatureMap, Memory, Shape, Span};
use rushlight_ethosu::{REGIONS, Region};

use crate::Ran;
use crate::workspace::{INTERNAL, internal_index};

/// Why it stops where a real NPU would touch what is not the job's.
pub const OUTSIDE: &str = "an operation reaches outside its memory";
/// A real NPU fetches only the length that it was given.
const SHORT: &str = "an operation needs more weights, scales or table than it was given";

/// The channels of one pixel that lie together in either layout.
pub type Run = [i64; BRICK as usize];

/// Cuts channels where a brick ends.
pub fn runs(channels: Range<u32>) -> impl Iterator<Item = (u32, usize)> {
    (channels.start / BRICK..channels.end.div_ceil(BRICK)).map(move |brick| {
        let first = channels.start.max(brick * BRICK);
        (first, (channels.end.min((brick + 1) * BRICK) - first) as usize)
    })
}

pub struct Memories<'a> {
    pub regions: &'a [Region<'a>; REGIONS],
    pub internal: [&'a [Cell<u8>]; INTERNAL],
}

impl<'a> Memories<'a> {
    pub fn whole(&self, memory: Memory) -> Bytes<'a> {
        Bytes(
            internal_index(memory)
                .map_or_else(|region| self.regions[region], |own| Region::Writable(self.internal[own])),
        )
    }

    pub fn span(&self, span: &Span) -> Ran<Bytes<'a>> {
        let start = if span.len == 0 { 0 } else { span.start };
        self.whole(span.memory).part(start, span.len as usize).or(Err(OUTSIDE))
    }

    pub fn tensor(&self, map: &'a FeatureMap) -> Tensor<'a> {
        Tensor { bytes: self.whole(map.memory), map }
    }
}

#[derive(Clone, Copy)]
pub struct Bytes<'a>(Region<'a>);

impl<'a> Bytes<'a> {
    pub fn size(self) -> usize {
        self.0.size()
    }

    #[inline]
    pub fn part(self, start: i64, len: usize) -> Ran<Self> {
        let start = usize::try_from(start).or(Err(SHORT))?;
        let range = start..start.checked_add(len).ok_or(SHORT)?;
        Ok(Self(match self.0 {
            Region::ReadOnly(bytes) => Region::ReadOnly(bytes.get(range).ok_or(SHORT)?),
            Region::Writable(cells) => Region::Writable(cells.get(range).ok_or(SHORT)?),
        }))
    }

    #[inline]
    pub fn array<const N: usize>(self, start: i64) -> Ran<[u8; N]> {
        let mut array = [0; N];
        self.read(start, &mut array, |[byte]| byte)?;
        Ok(array)
    }

    /// Converts each `N` bytes from `start` on.
    #[inline]
    pub fn read<const N: usize, T>(
        self,
        start: i64,
        values: &mut [T],
        convert: impl Fn([u8; N]) -> T,
    ) -> Ran {
        match self.part(start, N * values.len())?.0 {
            Region::ReadOnly(bytes) => {
                values
                    .iter_mut()
                    .zip(bytes.as_chunks().0)
                    .for_each(|(value, bytes)| *value = convert(*bytes));
            }
            Region::Writable(cells) => {
                for (value, cells) in values.iter_mut().zip(cells.as_chunks::<N>().0) {
                    *value = convert(core::array::from_fn(|index| cells[index].get()));
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub fn write<const N: usize, T: Copy>(
        self,
        start: i64,
        values: &[T],
        convert: impl Fn(T) -> [u8; N],
    ) -> Ran {
        let Region::Writable(cells) = self.part(start, N * values.len())?.0 else {
            return Err("an operation writes to memory that is only for reading");
        };
        for (cells, &value) in cells.as_chunks::<N>().0.iter().zip(values) {
            cells.iter().zip(convert(value)).for_each(|(cell, byte)| cell.set(byte));
        }
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    bytes: Bytes<'a>,
    pub map: &'a FeatureMap,
}

impl Tensor<'_> {
    /// Reads a run of channels, less the zero point.
    #[inline]
    pub fn load(&self, position: Shape, values: &mut [i64]) -> Ran {
        self.load_as(position, values, |value| value)
    }

    /// Reads any channels of a pixel for multiplying, where nothing is wider than 16 bits.
    #[inline]
    pub fn load_factors(&self, [y, x, first]: Shape, mut values: &mut [i16]) -> Ran {
        if !self.map.is_bricked {
            return self.load_as([y, x, first], values, |value| value as i16);
        }
        runs(first..first + values.len() as u32).try_for_each(|(channel, len)| {
            self.load_as([y, x, channel], values.split_off_mut(..len).ok_or(OUTSIDE)?, |value| value as i16)
        })
    }

    #[inline]
    fn load_as<T>(&self, position: Shape, values: &mut [T], narrow: impl Fn(i64) -> T) -> Ran {
        let (start, bytes, element) = (self.map.address(position), self.bytes, self.map.element);
        let less = |value: i64| narrow(value.wrapping_sub(self.map.zero_point.into()));
        match (element.bytes, element.is_signed) {
            (1, true) => bytes.read(start, values, |bytes| less(i8::from_le_bytes(bytes).into())),
            (1, false) => bytes.read(start, values, |[byte]| less(byte.into())),
            (2, _) => bytes.read(start, values, |bytes| less(element.wrap(u16::from_le_bytes(bytes).into()))),
            (4, _) => bytes.read(start, values, |bytes| less(element.wrap(u32::from_le_bytes(bytes).into()))),
            _ => bytes.read(start, values, |bytes| less(i64::from_le_bytes(bytes))),
        }
        .or(Err(OUTSIDE))
    }

    /// Writes the low bits of a run of channels.
    #[inline]
    pub fn store(&self, position: Shape, values: &[i64]) -> Ran {
        let start = self.map.address(position);
        match self.map.element.bytes {
            1 => self.bytes.write(start, values, |value| [value as u8]),
            2 => self.bytes.write(start, values, |value| (value as u16).to_le_bytes()),
            4 => self.bytes.write(start, values, |value| (value as u32).to_le_bytes()),
            _ => self.bytes.write(start, values, i64::to_le_bytes),
        }
        .map_err(|reason| if reason == SHORT { OUTSIDE } else { reason })
    }
}
