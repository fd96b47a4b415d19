//! Drains SEGGER RTT's ring buffer from a machine's memory, as a debug probe does.

use std::io::{self, ErrorKind, Read};

use crate::gdb::{Gdb, MAX_READ_BYTES};

/// The up-channel that carries the stream. Channel 0 is left to the console.
const CHANNEL: u32 = 1;

// The control block: a 16-byte name, two counts, and then a descriptor for each channel.
const FIRST_DESCRIPTOR: u32 = 24;
const DESCRIPTOR_BYTES: u32 = 24;

// A descriptor's fields.
const BUFFER: u32 = 4;
const SIZE: u32 = 8;
const WRITE_OFFSET: u32 = 12;
const READ_OFFSET: u32 = 16;

/// The machine halts at each write to the ring, so a busy host loses nothing.
pub struct Rtt {
    gdb: Gdb,
    descriptor: u32,
}

impl Rtt {
    pub fn new(gdb: Gdb, control_block: u32) -> Self {
        Self { gdb, descriptor: control_block + FIRST_DESCRIPTOR + CHANNEL * DESCRIPTOR_BYTES }
    }

    /// Waits for between 1 and `limit` bytes, and frees their room in the ring.
    fn take(&mut self, limit: u32) -> io::Result<Vec<u8>> {
        let read = self.field(READ_OFFSET)?;
        let write = loop {
            // Both offsets are 0 until the firmware has set the channel up and written to it.
            match self.field(WRITE_OFFSET)? {
                write if write == read => self.gdb.run_past_store(self.descriptor + WRITE_OFFSET)?,
                write => break write,
            }
        };
        let (buffer, size) = (self.field(BUFFER)?, self.field(SIZE)?);
        if read.max(write) >= size {
            return Err(io::Error::other(format!("RTT channel {CHANNEL} has an offset outside its buffer")));
        }
        let end = if write > read { write } else { size };
        let length = (end - read).min(limit);
        let bytes = self.gdb.read(buffer.wrapping_add(read), length)?;
        self.gdb.write_word(self.descriptor + READ_OFFSET, (read + length) % size)?;
        Ok(bytes)
    }

    fn field(&mut self, offset: u32) -> io::Result<u32> {
        self.gdb.read_word(self.descriptor + offset)
    }
}

impl Read for Rtt {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.take(buffer.len().min(MAX_READ_BYTES as usize) as u32) {
            Ok(bytes) => bytes.as_slice().read(buffer),
            // QEMU has ended, and its exit status says why.
            Err(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe) => Ok(0),
            Err(error) => Err(error),
        }
    }
}
