use flatbuffers::InvalidFlatbuffer;

/// Why a file is not a usable program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("not an ExecuTorch program: bytes 4 to 7 of a .pte file are \"ET12\"")]
    NotAProgram,
    #[error("not an ExecuTorch data file: bytes 4 to 11 of a .ptd file are \"FT01FH01\"")]
    NotData,
    #[error("the file has program format ET{0:02}, and only ET12 is supported; export the model again")]
    Version(u8),
    #[error("the file is truncated: it has {actual} bytes and needs at least {needed}")]
    Truncated { actual: usize, needed: u64 },
    #[error("the file is corrupt: {0}")]
    Corrupt(&'static str),
    #[error("the file is corrupt: it refers to {what} {index}, which does not exist")]
    Index { what: &'static str, index: i64 },
}

impl Error {
    pub fn from_verifier(error: InvalidFlatbuffer, actual: usize) -> Self {
        use InvalidFlatbuffer::*;
        Self::Corrupt(match error {
            RangeOutOfBounds { range, .. } => return Self::Truncated { actual, needed: range.end as u64 },
            // Tables share descriptions, which can lie after them.
            SignedOffsetOutOfBounds { soffset, position, .. } if soffset < 0 => {
                return Self::Truncated {
                    actual,
                    needed: position as u64 + u64::from(soffset.unsigned_abs()),
                };
            }
            SignedOffsetOutOfBounds { .. } => "an offset points before its start",
            Utf8Error { .. } | MissingNullTerminator { .. } => "a name is not valid text",
            Unaligned { .. } => "a field is misaligned",
            MissingRequiredField { .. } | InconsistentUnion { .. } => "a field is missing",
            TooManyTables | ApparentSizeTooLarge | DepthLimitReached => "its tables are too many or too deep",
        })
    }
}
