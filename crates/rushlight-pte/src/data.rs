//! A data file: named tensors that a program keeps outside itself.

use core::ops::Range;

use crate::schema::data;
use crate::segments::{Segments, header_field};
use crate::{Error, List};

const HEADER_MAGIC: &[u8] = b"FH01";
const SEGMENT_BASE_AT: usize = 32;

/// A `.ptd` file whose tables are verified and whose segments lie inside it.
#[derive(Clone, Copy)]
pub struct DataFile<'a> {
    bytes: &'a [u8],
    root: data::FlatTensor<'a>,
    segments: Segments<'a>,
}

/// One entry. What is not a tensor has no sizes.
pub struct Stored<'a> {
    /// In the file.
    pub place: Range<usize>,
    pub scalar_type: i8,
    pub sizes: List<'a, i32>,
    pub dim_order: &'a [u8],
}

impl<'a> DataFile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        if bytes.get(4..8) != Some(data::IDENTIFIER) || bytes.get(8..12) != Some(HEADER_MAGIC) {
            return Err(Error::NotData);
        }
        let root = flatbuffers::root::<data::FlatTensor>(bytes)
            .map_err(|error| Error::from_verifier(error, bytes.len()))?;
        let segments = Segments::new(bytes, header_field(bytes, SEGMENT_BASE_AT)?, root.segments())?;
        Ok(Self { bytes, root, segments })
    }

    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn get(&self, name: &str) -> Option<Stored<'a>> {
        self.get_near(name, 0)
    }

    /// Searches outwards from an entry. The exporter lists tensors in the order of a method's values, so a
    /// value's index finds its entry at once.
    pub fn get_near(&self, name: &str, index: usize) -> Option<Stored<'a>> {
        let entries = self.root.named_data()?;
        let first = index.min(entries.len());
        let outwards =
            (0..entries.len()).flat_map(|distance| [first + distance, first.wrapping_sub(distance + 1)]);
        let entry = outwards
            .filter(|&at| at < entries.len())
            .map(|at| entries.get(at))
            .find(|entry| entry.key() == Some(name))?;
        let layout = entry.tensor_layout();
        Some(Stored {
            place: self.segments.get(entry.segment_index().unwrap_or(0))?,
            scalar_type: layout.and_then(|layout| layout.scalar_type()).unwrap_or(0),
            sizes: layout.and_then(|layout| layout.sizes()).unwrap_or_default(),
            dim_order: layout.and_then(|layout| layout.dim_order()).unwrap_or_default().bytes(),
        })
    }
}
