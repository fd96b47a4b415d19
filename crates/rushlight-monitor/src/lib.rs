//! `rushlight monitor`: reads a device's stream and prints its results, timings and logs.

mod firmware;
mod gdb;
mod printer;
mod qemu;
mod rtt;
mod source;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rushlight_wire::{Decoder, Error, Frame, Message, VERSION};

use crate::firmware::Firmware;
use crate::printer::Printer;
use crate::source::Source;

/// Decode the results, timings and logs that a device streams
#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct Args {
    /// Read from a serial port
    #[arg(long, value_name = "PORT", group = "source")]
    serial: Option<String>,
    /// Read from a TCP socket, such as a debug probe's RTT server
    #[arg(long, value_name = "HOST:PORT", group = "source")]
    socket: Option<String>,
    /// Read from a file or a pipe
    #[arg(long, group = "source")]
    file: Option<PathBuf>,
    /// Boot the image on a QEMU machine, such as mps3-an547, and read its second UART
    #[arg(long, value_name = "MACHINE", group = "source", requires = "elf")]
    qemu: Option<String>,

    /// The firmware image, which holds the text of the logs
    #[arg(long, value_name = "FILE")]
    elf: Option<PathBuf>,
    /// The serial port's speed
    #[arg(long, default_value_t = 115_200, conflicts_with_all = ["socket", "file", "qemu"])]
    baud: u32,
    /// With --qemu: read RTT from the machine's memory instead of a UART
    #[arg(long, conflicts_with_all = ["serial", "socket", "file"])]
    rtt: bool,
    /// With --qemu: append the device's console to this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["serial", "socket", "file"])]
    console: Option<PathBuf>,
    /// Fail after this long without a byte
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u64>,
    /// Keep reading after the summary that ends a run
    #[arg(long)]
    follow: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

/// Prints the stream on standard output until the run or the stream ends.
pub fn run(args: Args) -> Result<()> {
    run_to(args, io::stdout().lock())
}

/// As [`run`], printing to `output`.
pub fn run_to(args: Args, output: impl Write) -> Result<()> {
    let firmware = args.elf.as_deref().map(Firmware::read).transpose()?;
    let logs = firmware.as_ref().map(Firmware::log_table).transpose()?.flatten();
    let mut printer = Printer::new(output, logs, args.json);
    let mut source = Source::open(&args, firmware.as_ref())?;
    let mut decoder = Decoder::new();
    let mut next_sequence = None;

    while let Some(bytes) = source.read(args.timeout.map(Duration::from_secs))? {
        for byte in bytes {
            match decoder.push(byte) {
                None => {}
                Some(Err(Error::Version(version))) => bail!(
                    "the device speaks version {version} of the wire format and this monitor version \
                     {VERSION}; use the rushlight that the firmware was built with"
                ),
                Some(Err(fault)) => printer.damaged(&fault)?,
                Some(Ok(frame)) => {
                    match frames_lost_before(&frame, next_sequence) {
                        0 => {}
                        lost => printer.lost(lost)?,
                    }
                    next_sequence = Some(frame.sequence.wrapping_add(1));
                    printer.message(&frame.message)?;
                    if matches!(frame.message, Message::Summary(_)) && !args.follow {
                        return Ok(());
                    }
                }
            }
        }
    }
    if decoder.is_inside_frame() {
        printer.damaged(&"the stream ends inside a frame")?;
    }
    ensure!(
        next_sequence.is_some(),
        "the stream held no Rushlight message; check that it is the stream's port, not the console"
    );
    Ok(())
}

fn frames_lost_before(frame: &Frame, expected: Option<u16>) -> u16 {
    match (frame.message, expected) {
        // The device was reset, or the monitor has only just joined.
        (Message::Hello(_), _) | (_, None) => 0,
        (_, Some(expected)) => frame.sequence.wrapping_sub(expected),
    }
}
