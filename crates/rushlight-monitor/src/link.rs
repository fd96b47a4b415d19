//! The ways to reach a device, behind one stream of bytes in each direction.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use crate::firmware::Firmware;
use crate::qemu::Qemu;
use crate::{probe, serial};

/// How to reach a device. The options of the group `link` are the ways.
#[derive(Debug, Default, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "A live board")]
pub struct LinkArgs {
    /// The serial port that carries its link
    #[arg(long, visible_alias = "serial", group = "link")]
    port: Option<String>,
    /// A TCP socket that does, such as a debug probe's RTT server
    #[arg(long, value_name = "HOST:PORT", group = "link")]
    socket: Option<String>,
    /// Reach its RTT through a debug probe; the chip as probe-rs names it, such as nRF52840_xxAA
    #[arg(long, value_name = "CHIP", group = "link", requires = "elf")]
    probe: Option<String>,
    /// Boot the image on a QEMU machine, such as mps3-an547, and use its second UART
    #[arg(long, value_name = "MACHINE", group = "link", requires = "elf")]
    qemu: Option<String>,

    /// The firmware image
    #[arg(long, value_name = "FILE", requires = "link")]
    elf: Option<PathBuf>,
    /// The serial port's speed
    #[arg(long, default_value_t = 115_200, conflicts_with_all = ["socket", "probe", "qemu"])]
    baud: u32,
    /// With --qemu: use RTT in the machine's memory instead of a UART
    #[arg(long, requires = "qemu", conflicts_with_all = ["port", "socket", "probe"])]
    rtt: bool,
    /// With --qemu: append the device's console to this file
    #[arg(long, value_name = "FILE", requires = "qemu", conflicts_with_all = ["port", "socket", "probe"])]
    console: Option<PathBuf>,
    /// Fail after waiting this long for the device
    #[arg(long, value_name = "SECONDS", requires = "link")]
    timeout: Option<u64>,
    /// Save all that the device sends in a new file, which `monitor --file` replays
    #[arg(long, value_name = "FILE", requires = "link")]
    record: Option<PathBuf>,
}

pub type Ends = (Box<dyn Read + Send>, Box<dyn Write + Send>);

impl LinkArgs {
    pub fn is_given(&self) -> bool {
        [&self.port, &self.socket, &self.probe, &self.qemu].iter().any(|way| way.is_some())
    }

    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.timeout.map(Duration::from_secs)
    }

    pub fn firmware(&self) -> Result<Option<Firmware>> {
        self.elf.as_deref().map(Firmware::read).transpose()
    }

    pub(crate) fn open(&self, firmware: Option<&Firmware>) -> Result<Link> {
        let (ends, qemu) = match (self, firmware) {
            (Self { port: Some(port), baud, .. }, _) => (serial::open(port, *baud)?, None),
            (Self { socket: Some(address), .. }, _) => {
                let socket =
                    TcpStream::connect(address).with_context(|| format!("cannot connect to {address}"))?;
                socket.set_nodelay(true)?;
                ((Box::new(socket.try_clone()?) as _, Box::new(socket) as _), None)
            }
            (Self { probe: Some(chip), .. }, Some(firmware)) => {
                (probe::attach(chip, firmware.rtt_control_block()?)?, None)
            }
            (Self { qemu: Some(machine), .. }, Some(firmware)) => {
                let (qemu, ends) = Qemu::boot(machine, firmware, self.rtt, self.console.as_deref())?;
                (ends, Some(qemu))
            }
            _ => bail!("name a link with --port, --socket, --probe or --qemu"),
        };
        self.over(ends, qemu)
    }

    pub(crate) fn over(&self, (mut reader, mut writer): Ends, qemu: Option<Qemu>) -> Result<Link> {
        let create = |path: &PathBuf| {
            File::create_new(path).with_context(|| format!("cannot record to {}", path.display()))
        };
        let recording = self.record.as_ref().map(create).transpose()?;
        // Each direction has a thread, so that every kind of link times out in the same way.
        let (waker, received) = mpsc::sync_channel(16);
        let sender = waker.clone();
        thread::spawn(move || {
            let mut buffer = [0; 4096];
            loop {
                let chunk = match reader.read(&mut buffer) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    result => result.map(|length| buffer[..length].to_vec()),
                };
                let is_last = !chunk.as_ref().is_ok_and(|chunk| !chunk.is_empty());
                if sender.send(Some(chunk)).is_err() || is_last {
                    break;
                }
            }
        });
        let (to_send, frames) = mpsc::sync_channel::<Vec<u8>>(4);
        // A frame that is not sent is asked again, and a link that is gone also fails to be read.
        thread::spawn(move || frames.iter().for_each(|frame| _ = writer.write_all(&frame)));
        Ok(Link { received, waker, to_send, recording, qemu })
    }
}

pub enum Received {
    Bytes(Vec<u8>),
    Silence,
    End,
}

pub struct Link {
    /// No bytes mean the end of the stream, and `None` that the user has had enough.
    received: Receiver<Option<io::Result<Vec<u8>>>>,
    waker: SyncSender<Option<io::Result<Vec<u8>>>>,
    to_send: SyncSender<Vec<u8>>,
    recording: Option<File>,
    qemu: Option<Qemu>,
}

impl Link {
    /// Drops the frame if the link is backed up.
    pub fn send(&self, frame: &[u8]) {
        let _ = self.to_send.try_send(frame.into());
    }

    /// A function that ends the stream, from any thread.
    pub fn stopper(&self) -> impl Fn() + Send + use<> {
        let waker = self.waker.clone();
        move || _ = waker.send(None)
    }

    pub fn receive(&mut self, patience: Duration) -> Result<Received> {
        let bytes = match self.received.recv_timeout(patience) {
            Ok(Some(chunk)) => chunk.context("cannot read the stream")?,
            Err(RecvTimeoutError::Timeout) => return Ok(Received::Silence),
            Ok(None) | Err(RecvTimeoutError::Disconnected) => return Ok(Received::End),
        };
        if bytes.is_empty() {
            self.qemu.as_mut().map(Qemu::wait).transpose()?;
            return Ok(Received::End);
        }
        self.recording
            .iter_mut()
            .try_for_each(|file| file.write_all(&bytes))
            .context("cannot write the recording")?;
        Ok(Received::Bytes(bytes))
    }
}
