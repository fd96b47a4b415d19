//! Drains and fills SEGGER RTT's ring buffers in a machine's memory.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex};

use crate::link::Ends;

/// The channel that carries the link, both up and down. Channel 0 is left to the console.
const CHANNEL: u32 = 1;
/// QEMU's debug packets hold 4,096 characters, and a byte takes two.
const MAX_BYTES: u32 = 1024;

// The control block: a 16-byte name, two counts, and then a descriptor for each channel, the up ones first.
const NAME: &[u8] = b"SEGGER RTT\0";
const HEADER_BYTES: u32 = 24;
const DESCRIPTOR_BYTES: u32 = 24;

// Where a descriptor has these.
const WRITE_OFFSET: u32 = 12;
const READ_OFFSET: u32 = 16;

/// A machine's memory, as a debugger reaches it.
pub trait Memory: Send + 'static {
    fn read(&mut self, address: u32, length: u32) -> io::Result<Vec<u8>>;

    /// Writes a word that is aligned in one access.
    fn write(&mut self, address: u32, bytes: &[u8]) -> io::Result<()>;

    /// Lets the machine run for a while: at most until it stores to the first word, or reads the second.
    fn wait(&mut self, stored: u32, read: Option<u32>) -> io::Result<()>;
}

struct Ring {
    descriptor: u32,
    buffer: u32,
    size: u32,
    write: u32,
    read: u32,
}

#[derive(Clone, Default)]
struct Outgoing(Arc<Mutex<VecDeque<u8>>>);

struct Rtt<M> {
    memory: M,
    control_block: u32,
    outgoing: Outgoing,
}

pub fn over(memory: impl Memory, control_block: u32) -> Ends {
    let outgoing = Outgoing::default();
    (Box::new(Rtt { memory, control_block, outgoing: outgoing.clone() }), Box::new(outgoing))
}

fn word(bytes: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(bytes.as_chunks().0[index])
}

impl<M: Memory> Rtt<M> {
    fn descriptor(&self, index: u32) -> u32 {
        self.control_block.wrapping_add(HEADER_BYTES).wrapping_add(index.wrapping_mul(DESCRIPTOR_BYTES))
    }

    /// `None` until the firmware has set it up, which it does again after a reset.
    fn ring(&mut self, index: u32) -> io::Result<Option<Ring>> {
        let descriptor = self.descriptor(index);
        let fields = self.memory.read(descriptor, DESCRIPTOR_BYTES)?;
        let [buffer, size, write, read] = [1, 2, 3, 4].map(|field| word(&fields, field));
        Ok((write.max(read) < size).then_some(Ring { descriptor, buffer, size, write, read }))
    }

    /// The link's up and down rings.
    fn rings(&mut self) -> io::Result<[Option<Ring>; 2]> {
        let header = self.memory.read(self.control_block, HEADER_BYTES)?;
        let (ups, downs) = (word(&header, 4), word(&header, 5));
        if !header.starts_with(NAME) || ups <= CHANNEL {
            return Ok([None, None]);
        }
        Ok([self.ring(CHANNEL)?, if downs > CHANNEL { self.ring(ups.wrapping_add(CHANNEL))? } else { None }])
    }

    /// Gives whether it wrote anything.
    fn fill(&mut self, &Ring { descriptor, buffer, size, write, read }: &Ring) -> io::Result<bool> {
        // One byte stays free, to tell a full ring from an empty one.
        let room = if read > write { read - write - 1 } else { size - write - u32::from(read == 0) };
        let mut outgoing = self.outgoing.0.lock().unwrap();
        let length = room.min(outgoing.len() as u32).min(MAX_BYTES);
        if length > 0 {
            self.memory
                .write(buffer.wrapping_add(write), &outgoing.drain(..length as usize).collect::<Vec<_>>())?;
            self.memory.write(descriptor + WRITE_OFFSET, &((write + length) % size).to_le_bytes())?;
        }
        Ok(length > 0)
    }

    /// Sends what it can while it waits for between 1 and `limit` bytes.
    fn take(&mut self, limit: u32) -> io::Result<Vec<u8>> {
        loop {
            let [up, down] = self.rings()?;
            if let Some(down) = &down
                && self.fill(down)?
            {
                continue;
            }
            if let Some(Ring { descriptor, buffer, size, write, read }) = up.filter(|up| up.write != up.read)
            {
                let length = (if write > read { write } else { size } - read).min(limit);
                let bytes = self.memory.read(buffer.wrapping_add(read), length)?;
                self.memory.write(descriptor + READ_OFFSET, &((read + length) % size).to_le_bytes())?;
                return Ok(bytes);
            }
            let polled = down.map(|down| down.descriptor + WRITE_OFFSET);
            self.memory.wait(self.descriptor(CHANNEL) + WRITE_OFFSET, polled)?;
        }
    }
}

impl<M: Memory> Read for Rtt<M> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.take(buffer.len().min(MAX_BYTES as usize) as u32) {
            Ok(bytes) => bytes.as_slice().read(buffer),
            // QEMU has ended, and its exit status says why.
            Err(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe) => Ok(0),
            Err(error) => Err(error),
        }
    }
}

impl Write for Outgoing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
