use core::mem;

use crc::{CRC_32_ISO_HDLC, Crc};
use serde::{Deserialize, Serialize};

/// The version of the format, and the first byte of every packet.
pub const VERSION: u8 = 1;

/// The longest frame, with both delimiters.
pub const MAX_FRAME_BYTES: usize = 256;

const DELIMITER: u8 = 0;
const CRC_BYTES: usize = 4;

/// A frame adds the CRC, two delimiters and, at this length, one byte of COBS.
const MAX_PACKET_BYTES: usize = MAX_FRAME_BYTES - CRC_BYTES - 3;

static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

/// Why a frame could not be made or read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the frame is longer than {MAX_FRAME_BYTES} bytes")]
    TooLong,
    #[error("the frame is not valid COBS")]
    Cobs,
    #[error("the frame fails its CRC")]
    Crc,
    #[error("the frame is of wire format version {0}, not {VERSION}")]
    Version(u8),
    #[error("the frame holds no known message")]
    Message,
}

/// A message that arrived intact.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Frame<T> {
    /// Counts frames from its sender's start, and wraps. A gap means that the link lost some.
    pub sequence: u16,
    pub message: T,
}

/// A message's bytes, which can wait in a queue for [`Encoder::encode_serialized`].
pub fn serialize<'b>(message: &impl Serialize, buffer: &'b mut [u8]) -> Result<&'b [u8], Error> {
    Ok(postcard::to_slice(message, buffer).or(Err(Error::TooLong))?)
}

/// Turns messages into numbered frames.
pub struct Encoder {
    sequence: u16,
    buffer: [u8; MAX_FRAME_BYTES],
}

impl Encoder {
    pub const fn new() -> Self {
        Self::starting_at(0)
    }

    pub const fn starting_at(sequence: u16) -> Self {
        Self { sequence, buffer: [DELIMITER; MAX_FRAME_BYTES] }
    }

    /// That of the next frame.
    pub fn sequence(&self) -> u16 {
        self.sequence
    }

    /// The bytes to send. A message that is too long uses up no sequence number.
    pub fn encode(&mut self, message: &impl Serialize) -> Result<&[u8], Error> {
        self.frame(|room| Ok(serialize(message, room)?.len()))
    }

    pub fn encode_serialized(&mut self, message: &[u8]) -> Result<&[u8], Error> {
        self.frame(|room| {
            room.get_mut(..message.len()).ok_or(Error::TooLong)?.copy_from_slice(message);
            Ok(message.len())
        })
    }

    fn frame(&mut self, fill: impl FnOnce(&mut [u8]) -> Result<usize, Error>) -> Result<&[u8], Error> {
        let mut packet = [0; MAX_PACKET_BYTES + CRC_BYTES];
        let start = serialize(&(VERSION, self.sequence), &mut packet)?.len();
        let length = start + fill(&mut packet[start..MAX_PACKET_BYTES])?;
        let crc = CRC.checksum(&packet[..length]);
        packet[length..][..CRC_BYTES].copy_from_slice(&crc.to_le_bytes());

        // The first byte stays a delimiter, which cuts this frame off from any noise before it.
        let end = 1 + cobs::encode(&packet[..length + CRC_BYTES], &mut self.buffer[1..]);
        self.buffer[end] = DELIMITER;
        self.sequence = self.sequence.wrapping_add(1);
        Ok(&self.buffer[..=end])
    }
}

impl Default for Encoder {
    fn default() -> Self {
        Self::new()
    }
}

/// Finds frames in a stream of bytes. After any damage it is in step again at the next delimiter.
pub struct Decoder {
    /// Bytes seen since the last delimiter, including any that did not fit.
    length: usize,
    buffer: [u8; MAX_FRAME_BYTES - 2],
}

impl Decoder {
    pub const fn new() -> Self {
        Self { length: 0, buffer: [0; MAX_FRAME_BYTES - 2] }
    }

    /// Takes the next byte, and returns the outcome of the frame that it ends, if it ends one.
    pub fn push<'a, T: Deserialize<'a>>(&'a mut self, byte: u8) -> Option<Result<Frame<T>, Error>> {
        if byte != DELIMITER {
            if let Some(slot) = self.buffer.get_mut(self.length) {
                *slot = byte;
            }
            self.length = self.length.saturating_add(1);
            return None;
        }
        match mem::take(&mut self.length) {
            0 => None,
            length => Some(self.buffer.get_mut(..length).ok_or(Error::TooLong).and_then(decode)),
        }
    }

    /// Whether the bytes so far stop inside a frame.
    pub fn is_inside_frame(&self) -> bool {
        self.length > 0
    }
}

impl Default for Decoder {
    fn default() -> Self {
        Self::new()
    }
}

fn decode<'a, T: Deserialize<'a>>(encoded: &'a mut [u8]) -> Result<Frame<T>, Error> {
    let length = cobs::decode_in_place(encoded).map_err(|_| Error::Cobs)?;
    let (packet, crc) = encoded[..length].split_last_chunk().ok_or(Error::Crc)?;
    // Checked first, so that noise is never reported as another version.
    if CRC.checksum(packet) != u32::from_le_bytes(*crc) {
        return Err(Error::Crc);
    }
    match packet {
        [VERSION, body @ ..] => match postcard::take_from_bytes(body) {
            Ok(((sequence, message), [])) => Ok(Frame { sequence, message }),
            _ => Err(Error::Message),
        },
        [other, ..] => Err(Error::Version(*other)),
        [] => Err(Error::Message),
    }
}
