//! A serial port that is opened again if it vanishes, as a USB one does while its board resets.

use std::io::{self, ErrorKind, Read, Write};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use serialport::{SerialPort, SerialPortBuilder};

use crate::link::Ends;

/// The handle to write to, while there is one.
#[derive(Clone, Default)]
struct Writer(Arc<Mutex<Option<Box<dyn SerialPort>>>>);

struct Reader {
    settings: SerialPortBuilder,
    port: Option<Box<dyn SerialPort>>,
    writer: Writer,
}

pub fn open(name: &str, baud: u32) -> Result<Ends> {
    let settings = serialport::new(name, baud).timeout(Duration::from_secs(1));
    let mut reader = Reader { settings, port: None, writer: Writer::default() };
    reader.connect().with_context(|| format!("cannot open the serial port {name}"))?;
    let writer = reader.writer.clone();
    Ok((Box::new(reader), Box::new(writer)))
}

impl Reader {
    fn connect(&mut self) -> serialport::Result<()> {
        // While the old device is open, the system gives the new one another name.
        (self.port, *self.writer.0.lock().unwrap()) = (None, None);
        let port = self.settings.clone().open()?;
        *self.writer.0.lock().unwrap() = Some(port.try_clone()?);
        self.port = Some(port);
        Ok(())
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.port.as_mut().map(|port| port.read(buffer)) {
                Some(Ok(length @ 1..)) => return Ok(length),
                Some(Err(error)) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => {}
                was => {
                    if was.is_some() {
                        eprintln!("the serial port has gone; waiting for it");
                    }
                    let _ = self.connect();
                    thread::sleep(Duration::from_millis(100));
                }
            }
        }
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().as_mut().ok_or(ErrorKind::NotConnected)?.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
