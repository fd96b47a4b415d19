//! The few requests of GDB's remote protocol that RTT needs.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{ChildStdin, ChildStdout};

use crate::rtt::Memory;

/// A connection to the debug stub of a machine that is halted between requests.
pub struct Gdb {
    replies: BufReader<ChildStdout>,
    requests: ChildStdin,
}

impl Gdb {
    pub fn new(replies: ChildStdout, requests: ChildStdin) -> Self {
        Self { replies: BufReader::new(replies), requests }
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

impl Memory for Gdb {
    fn read(&mut self, address: u32, length: u32) -> io::Result<Vec<u8>> {
        let reply = self.request(&format!("m{address:x},{length:x}"))?;
        let bytes = hex::decode(reply).ok().filter(|bytes| bytes.len() == length as usize);
        bytes.ok_or_else(|| io::Error::other(format!("QEMU cannot read {length} bytes at {address:#x}")))
    }

    fn write(&mut self, address: u32, bytes: &[u8]) -> io::Result<()> {
        self.command(&format!("M{address:x},{:x}:{}", bytes.len(), hex::encode(bytes)))
    }

    /// The machine halts at each write to the ring, so a busy host loses nothing.
    fn wait(&mut self, stored: u32, read: Option<u32>) -> io::Result<()> {
        let points = [Some(format!("2,{stored:x},4")), read.map(|read| format!("3,{read:x},4"))];
        points.iter().flatten().try_for_each(|point| self.command(&format!("Z{point}")))?;
        self.request("c")?;
        // An Arm watchpoint halts before the access, so that instruction is stepped without it.
        points.iter().flatten().try_for_each(|point| self.command(&format!("z{point}")))?;
        self.request("s").map(drop)
    }
}
