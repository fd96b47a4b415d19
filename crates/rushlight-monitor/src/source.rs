//! Where the bytes come from.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::Args;
use crate::firmware::Firmware;
use crate::qemu::Qemu;

/// A stream that is read on its own thread, so that every kind can time out in the same way.
pub struct Source {
    chunks: Receiver<io::Result<Vec<u8>>>,
    qemu: Option<Qemu>,
}

impl Source {
    pub fn open(args: &Args, firmware: Option<&Firmware>) -> Result<Self> {
        if let Some(port) = &args.serial {
            let opened = serialport::new(port, args.baud).timeout(Duration::from_secs(1)).open();
            Ok(Self::new(opened.with_context(|| format!("cannot open the serial port {port}"))?, None))
        } else if let Some(address) = &args.socket {
            let socket =
                TcpStream::connect(address).with_context(|| format!("cannot connect to {address}"))?;
            Ok(Self::new(socket, None))
        } else if let Some(path) = &args.file {
            Ok(Self::new(File::open(path).with_context(|| format!("cannot open {}", path.display()))?, None))
        } else if let (Some(machine), Some(firmware)) = (&args.qemu, firmware) {
            let (qemu, stream) = Qemu::boot(machine, firmware, args.rtt, args.console.as_deref())?;
            Ok(Self::new(stream, Some(qemu)))
        } else {
            unreachable!("clap requires a source, and an image for QEMU")
        }
    }

    fn new(mut stream: impl Read + Send + 'static, qemu: Option<Qemu>) -> Self {
        let (sender, chunks) = mpsc::sync_channel(16);
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            loop {
                let chunk = match stream.read(&mut buffer) {
                    Ok(0) => break,
                    // A quiet serial port reports a time-out.
                    Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::Interrupted) => {
                        continue;
                    }
                    result => result.map(|length| buffer[..length].to_vec()),
                };
                if sender.send(chunk).is_err() {
                    break;
                }
            }
        });
        Self { chunks, qemu }
    }

    /// The next bytes, or `None` at the end of the stream.
    pub fn read(&mut self, timeout: Option<Duration>) -> Result<Option<Vec<u8>>> {
        let timeout = timeout.unwrap_or(Duration::MAX);
        match self.chunks.recv_timeout(timeout) {
            Ok(chunk) => Ok(Some(chunk.context("cannot read the stream")?)),
            Err(RecvTimeoutError::Timeout) => bail!(
                "nothing arrived for {} s; check that the firmware streams on this link",
                timeout.as_secs()
            ),
            Err(RecvTimeoutError::Disconnected) => {
                self.qemu.as_mut().map(Qemu::wait).transpose()?;
                Ok(None)
            }
        }
    }
}
