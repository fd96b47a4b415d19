//! The container: header, methods and constant data.

use crate::{Error, Method, schema};

const HEADER_MAGIC: &[u8] = b"eh";
const PROGRAM_SIZE_AT: usize = 16;
const SEGMENT_BASE_AT: usize = 24;

/// A program file whose tables are verified and whose segments lie inside it.
#[derive(Clone, Copy)]
pub struct Program<'a> {
    bytes: &'a [u8],
    root: schema::Program<'a>,
    /// Where the constant segment starts and ends.
    constants: (usize, usize),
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
        let within = |needed: u64| {
            let fitting = usize::try_from(needed).ok().filter(|&end| end <= bytes.len());
            fitting.ok_or(Error::Truncated { actual: bytes.len(), needed })
        };
        let header_field = |at: usize| {
            let field = bytes.get(at..).and_then(<[u8]>::first_chunk);
            field
                .map(|field| u64::from_le_bytes(*field))
                .ok_or(Error::Truncated { actual: bytes.len(), needed: at as u64 + 8 })
        };
        // A program without segments has no extended header.
        let mut segment_base = 0;
        if bytes.get(8..10) == Some(HEADER_MAGIC) {
            within(header_field(PROGRAM_SIZE_AT)?)?;
            segment_base = header_field(SEGMENT_BASE_AT)?;
        }
        let root = flatbuffers::root::<schema::Program>(bytes)
            .map_err(|error| Error::from_verifier(error, bytes.len()))?;

        let constant_segment = root.constant_segment().map(|table| table.segment_index().unwrap_or(0));
        let mut constants = (0, 0);
        for (index, segment) in (0..).zip(root.segments().unwrap_or_default()) {
            let start = segment_base.saturating_add(segment.offset().unwrap_or(0));
            let size = segment.size().unwrap_or(0);
            if size > 0 {
                let end = within(start.saturating_add(size))?;
                if constant_segment == Some(index) {
                    constants = (start as usize, end);
                }
            }
        }
        Ok(Self { bytes, root, constants })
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

    /// The offset of a constant in the file, and how many bytes may belong to it.
    pub(crate) fn constant(&self, index: u32) -> Result<(usize, usize), Error> {
        let missing = Error::Index { what: "constant", index: index.into() };
        let index = index as usize;
        let offsets = self.root.constant_segment().and_then(|table| table.offsets()).unwrap_or_default();
        if index < offsets.len() {
            let (start, end) = self.constants;
            let room = ((end - start) as u64).checked_sub(offsets.get(index)).ok_or(missing)? as usize;
            return Ok((end - room, room));
        }
        let inline = self.root.constant_buffer().unwrap_or_default().iter().nth(index);
        let data = inline.and_then(|buffer| buffer.storage()).ok_or(missing)?.bytes();
        Ok((data.as_ptr().addr() - self.bytes.as_ptr().addr(), data.len()))
    }
}
