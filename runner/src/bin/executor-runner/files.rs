//! The host's files.

use core::ffi::CStr;
use core::fmt::{Display, Write};

use heapless::String;
use semihosting::fs::File;
use semihosting::io::{self, Read, Write as _};

fn with_name<T>(name: &dyn Display, work: impl FnOnce(&CStr) -> io::Result<T>) -> io::Result<T> {
    let mut text = String::<1024>::new();
    write!(text, "{name}\0").or(Err(io::ErrorKind::InvalidFilename))?;
    work(CStr::from_bytes_until_nul(text.as_bytes()).unwrap_or_default())
}

/// Reads a whole file into the room that `room` gives for its length.
pub fn read<'a>(name: &str, room: impl FnOnce(usize) -> &'a mut [u8]) -> &'a [u8] {
    let read = with_name(&name, |name| {
        let mut file = File::open(name)?;
        let bytes = room(file.metadata()?.len() as usize);
        file.read_exact(bytes).map(|()| bytes)
    });
    read.unwrap_or_else(|error| refuse!("cannot read {name}: {}", error.kind()))
}

pub fn write(name: &dyn Display, bytes: &[u8]) {
    with_name(name, |name| File::create(name)?.write_all(bytes))
        .unwrap_or_else(|error| refuse!("cannot write {name}: {}", error.kind()));
}
