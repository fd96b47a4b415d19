//! The signed start of an image.

use bytemuck::{Pod, Zeroable};
use ed25519_dalek::{Signature, VerifyingKey};
use sha2::{Digest, Sha256};

use crate::{BLOCK_BYTES, Refusal};

/// The version of the slot format.
pub const FORMAT: u32 = 1;
pub const HEADER_BYTES: usize = size_of::<Header>();
pub(crate) const MAGIC: [u8; 4] = *b"RLMS";

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub(crate) magic: [u8; 4],
    pub(crate) format: u32,
    /// The owner's number for the model. A device takes only a higher one than it has.
    pub version: u32,
    /// Of the whole image.
    pub bytes: u32,
    pub(crate) reserved: [u8; 16],
    /// SHA-256 of all that follows the header.
    pub(crate) digest: [u8; 32],
    /// Ed25519, of the fields above.
    pub(crate) signature: [u8; 64],
}

impl Header {
    /// Nothing in it can be trusted yet.
    pub fn read(image: &[u8]) -> Result<Self, Refusal> {
        let header =
            image.get(..HEADER_BYTES).and_then(|bytes| bytemuck::try_pod_read_unaligned::<Self>(bytes).ok());
        match header.filter(|header| header.magic == MAGIC).ok_or(Refusal::NotAnImage)? {
            header if header.format == FORMAT => Ok(header),
            header => Err(Refusal::Format(header.format)),
        }
    }

    pub(crate) fn signed_bytes(&self) -> &[u8] {
        &bytemuck::bytes_of(self)[..core::mem::offset_of!(Self, signature)]
    }

    /// All that can be known without the body.
    pub(crate) fn accept(&self, key: &[u8; 32], running: u32, slot_bytes: usize) -> Result<(), Refusal> {
        VerifyingKey::from_bytes(key)
            .and_then(|key| key.verify_strict(self.signed_bytes(), &Signature::from_bytes(&self.signature)))
            .or(Err(Refusal::Signature))?;
        let bytes = self.bytes as usize;
        if self.version <= running {
            Err(Refusal::Downgrade { offered: self.version, running })
        } else if bytes > slot_bytes {
            Err(Refusal::Room { what: "slot", needed: bytes, room: slot_bytes })
        } else if bytes <= HEADER_BYTES || !bytes.is_multiple_of(BLOCK_BYTES) {
            Err(Refusal::Malformed("its length is not a whole number of blocks"))
        } else {
            Ok(())
        }
    }

    /// `slot` starts with the header's place.
    pub(crate) fn body<'a>(&self, slot: &'a [u8]) -> Result<&'a [u8], Refusal> {
        let body = slot.get(HEADER_BYTES..self.bytes as usize);
        body.filter(|body| Sha256::digest(body)[..] == self.digest).ok_or(Refusal::Corrupt)
    }
}
