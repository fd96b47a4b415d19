//! The few requests of GDB's remote protocol that reading RTT needs.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout};

/// QEMU's packets hold 4,096 characters, and a byte takes two.
pub const MAX_READ_BYTES: u32 = 1024;

/// A connection to the debug stub of a machine that is halted between requests.
pub struct Gdb {
    replies: BufReader<ChildStdout>,
    requests: ChildStdin,
}

impl Gdb {
    pub fn new(replies: ChildStdout, requests: ChildStdin) -> Self {
        Self { replies: BufReader::new(replies), requests }
    }

    pub fn read(&mut self, address: u32, length: u32) -> io::Result<Vec<u8>> {
        let reply = self.request(&format!("m{address:x},{length:x}"))?;
        let bytes = hex::decode(reply).ok().filter(|bytes| bytes.len() == length as usize);
        bytes.ok_or_else(|| io::Error::other(format!("QEMU cannot read {length} bytes at {address:#x}")))
    }

    pub fn read_word(&mut self, address: u32) -> io::Result<u32> {
        Ok(u32::from_le_bytes(self.read(address, 4)?.try_into().expect("the length is checked")))
    }

    pub fn write_word(&mut self, address: u32, word: u32) -> io::Result<()> {
        self.command(&format!("M{address:x},4:{}", hex::encode(word.to_le_bytes())))
    }

    /// Runs the machine until it has stored to the word at `address`.
    pub fn run_past_store(&mut self, address: u32) -> io::Result<()> {
        self.command(&format!("Z2,{address:x},4"))?;
        self.request("c")?;
        // An Arm watchpoint halts before the store, so that instruction is stepped without it.
        self.command(&format!("z2,{address:x},4"))?;
        self.request("s").map(drop)
    }

    fn command(&mut self, command: &str) -> io::Result<()> {
        match self.request(command)?.as_slice() {
            b"OK" => Ok(()),
            _ => Err(io::Error::other(format!("QEMU refused the debug request {command}"))),
        }
    }

    fn request(&mut self, request: &str) -> io::Result<Vec<u8>> {
        let checksum = request.bytes().fold(0, u8::wrapping_add);
        self.requests.write_all(format!("${request}#{checksum:02x}").as_bytes())?;

        let mut reply = Vec::new();
        self.replies.skip_until(b'$')?;
        self.replies.read_until(b'#', &mut reply)?;
        reply.pop();
        // A pipe does not corrupt, so the checksum is only consumed.
        self.replies.read_exact(&mut [0; 2])?;
        self.requests.write_all(b"+")?;
        Ok(reply)
    }
}
