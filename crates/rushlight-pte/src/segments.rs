//! The blocks of data that follow a file's tables.

use core::ops::Range;

use flatbuffers::ForwardsUOffset;

use crate::schema::DataSegment;
use crate::table::nth;
use crate::{Error, List};

pub fn within(file: &[u8], needed: u64) -> Result<(), Error> {
    if needed <= file.len() as u64 { Ok(()) } else { Err(Error::Truncated { actual: file.len(), needed }) }
}

pub fn header_field(file: &[u8], at: usize) -> Result<u64, Error> {
    let field = file.get(at..).and_then(<[u8]>::first_chunk);
    field
        .map(|field| u64::from_le_bytes(*field))
        .ok_or(Error::Truncated { actual: file.len(), needed: at as u64 + 8 })
}

type Table<'a> = List<'a, ForwardsUOffset<DataSegment<'a>>>;

/// Holding one proves that every segment lies inside the file.
#[derive(Clone, Copy)]
pub struct Segments<'a> {
    base: u64,
    table: Table<'a>,
}

impl<'a> Segments<'a> {
    pub fn new(file: &[u8], base: u64, table: Option<Table<'a>>) -> Result<Self, Error> {
        let segments = Self { base, table: table.unwrap_or_default() };
        segments.table.iter().try_for_each(|segment| within(file, segments.place(segment).end))?;
        Ok(segments)
    }

    fn place(&self, segment: DataSegment) -> Range<u64> {
        let start = self.base.saturating_add(segment.offset().unwrap_or(0));
        segment.size().filter(|&size| size > 0).map_or(0..0, |size| start..start.saturating_add(size))
    }

    pub fn get(&self, index: u32) -> Option<Range<usize>> {
        let place = self.place(nth(self.table, index as usize)?);
        Some(place.start as usize..place.end as usize)
    }
}
