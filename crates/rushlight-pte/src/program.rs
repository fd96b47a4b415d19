//! The container: header, methods and constant data.

use core::ops::Range;

use crate::segments::{Segments, header_field, within};
use crate::table::nth;
use crate::{Error, Method, schema};

const HEADER_MAGIC: &[u8] = b"eh";
const PROGRAM_SIZE_AT: usize = 16;
const SEGMENT_BASE_AT: usize = 24;
const IN_SEGMENT: i8 = 1;

/// A program file whose tables are verified and whose segments lie inside it.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    bytes: &'a [u8],
    root: schema::Program<'a>,
    segments: Segments<'a>,
    /// Those of the constant segment, which every weight is found by.
    constants: Entries<'a>,
}

/// The offsets of the entries in a segment.
#[derive(Clone, Copy, Default)]
struct Entries<'a> {
    offsets: &'a [[u8; 8]],
    start: usize,
    end: usize,
}

impl<'a> Entries<'a> {
    fn of(table: Option<schema::SubsegmentOffsets<'a>>, segments: &Segments) -> Option<Self> {
        let Range { start, end } = segments.get(table?.segment_index().unwrap_or(0))?;
        Some(Self { offsets: table?.offsets()?.bytes().as_chunks().0, start, end })
    }

    /// From the start of an entry to the end of its segment.
    #[inline(always)]
    fn get(&self, index: u32) -> Option<Range<usize>> {
        let offset = u64::from_le_bytes(*self.offsets.get(index as usize)?);
        (offset <= (self.end - self.start) as u64).then(|| self.start + offset as usize..self.end)
    }
}

impl<'a> Program<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        match bytes.get(4..8) {
            Some(identifier) if identifier == schema::IDENTIFIER => {}
            Some(&[b'E', b'T', tens @ b'0'..=b'9', ones @ b'0'..=b'9']) => {
                return Err(Error::Version((tens - b'0') * 10 + (ones - b'0')));
            }
            _ => return Err(Error::NotAProgram),
        }
        // A program without segments has no extended header.
        let mut segment_base = 0;
        if bytes.get(8..10) == Some(HEADER_MAGIC) {
            within(bytes, header_field(bytes, PROGRAM_SIZE_AT)?)?;
            segment_base = header_field(bytes, SEGMENT_BASE_AT)?;
        }
        let root = flatbuffers::root::<schema::Program>(bytes)
            .map_err(|error| Error::from_verifier(error, bytes.len()))?;
        if root
            .execution_plan()
            .unwrap_or_default()
            .iter()
            .any(|plan| plan.chains().unwrap_or_default().len() > 1)
        {
            return Err(Error::Corrupt("a method has several chains of instructions"));
        }
        let segments = Segments::new(bytes, segment_base, root.segments())?;
        let constants = Entries::of(root.constant_segment(), &segments).unwrap_or_default();
        Ok(Self { bytes, root, segments, constants })
    }

    /// The whole file. Constant tensors are located by their offset in it.
    pub fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    pub fn methods(&self) -> impl ExactSizeIterator<Item = Method<'a>> + use<'a> {
        let program = *self;
        self.root.execution_plan().unwrap_or_default().iter().map(move |plan| Method::new(program, plan))
    }

    pub fn method(&self, name: &str) -> Option<Method<'a>> {
        self.methods().find(|method| method.name() == name)
    }

    /// The method to run when none is named: `forward`, or else the first.
    pub fn default_method(&self) -> Option<Method<'a>> {
        self.method("forward").or_else(|| self.methods().next())
    }

    /// Where some bytes of the file are.
    pub fn place_of(&self, part: &[u8]) -> Range<usize> {
        let start = if part.is_empty() { 0 } else { part.as_ptr().addr() - self.bytes.as_ptr().addr() };
        start..start + part.len()
    }

    /// The bytes that may belong to a constant.
    #[inline(always)]
    pub(crate) fn constant(&self, index: u32) -> Result<Range<usize>, Error> {
        let place = self.constants.get(index).or_else(|| self.inline_constant(index));
        place.ok_or(Error::Index { what: "constant", index: index.into() })
    }

    #[inline(never)]
    fn inline_constant(&self, index: u32) -> Option<Range<usize>> {
        Some(self.place_of(nth(self.root.constant_buffer()?, index as usize)?.storage()?.bytes()))
    }

    /// The same for the value that a mutable buffer starts with.
    #[inline(never)]
    pub(crate) fn initial_value(&self, segment: u64, index: u32) -> Result<Range<usize>, Error> {
        let table = || nth(self.root.mutable_data_segments()?, segment.try_into().ok()?);
        let place = Entries::of(table(), &self.segments).and_then(|entries| entries.get(index));
        place.ok_or(Error::Index { what: "initial value", index: index.into() })
    }

    pub(crate) fn payload(&self, reference: schema::BackendDelegateDataReference) -> Option<&'a [u8]> {
        let index = reference.index().unwrap_or(0);
        match reference.location() {
            Some(IN_SEGMENT) => self.bytes.get(self.segments.get(index)?),
            _ => Some(nth(self.root.backend_delegate_data()?, index as usize)?.data()?.bytes()),
        }
    }
}
