//! `rushlight monitor`: reads a device's stream and prints its results, timings and logs.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rushlight_wire::{Decoder, Encoder, Frame, Message, Request};

use crate::firmware::Firmware;
use crate::link::{Link, LinkArgs, Received};
use crate::printer::Printer;

/// Decode the results, timings and logs that a device streams
#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(group = clap::ArgGroup::new("link").required(true))]
pub struct Args {
    /// Replay a recording, or read a pipe
    #[arg(long, group = "link", conflicts_with_all = ["baud", "rtt", "console"])]
    file: Option<PathBuf>,
    /// A text file with the name of each class on a line
    #[arg(long, value_name = "FILE")]
    labels: Option<PathBuf>,
    /// Keep reading after the summary that ends a run
    #[arg(long)]
    follow: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    link: LinkArgs,
}

/// Prints the stream on standard output until the run or the stream ends, or the user interrupts it.
pub fn run(args: Args) -> Result<()> {
    watch(args, io::stdout().lock(), |link| Ok(ctrlc::set_handler(link.stopper())?))
}

/// As [`run`], printing to `output` and leaving interrupts alone.
pub fn run_to(args: Args, output: impl Write) -> Result<()> {
    watch(args, output, |_| Ok(()))
}

fn class_names(path: &Path) -> Result<Vec<String>> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    // Follows a byte order mark, which Windows programs write.
    let (text, _, is_garbled) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!is_garbled, "{} is not UTF-8 text", path.display());
    ensure!(!text.trim().is_empty(), "{} names no class", path.display());
    Ok(text.replace("\r\n", "\n").trim_end().split(['\n', '\r']).map(|name| name.trim().into()).collect())
}

fn watch(args: Args, output: impl Write, opened: impl FnOnce(&Link) -> Result<()>) -> Result<()> {
    let firmware = args.link.firmware()?;
    let logs = firmware.as_ref().map(Firmware::log_table).transpose()?.flatten();
    let names = args.labels.as_deref().map(class_names).transpose()?.unwrap_or_default();
    let mut printer = Printer::new(output, logs, names, args.json);
    let mut link = match &args.file {
        Some(path) => {
            let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
            args.link.over((Box::new(file), Box::new(io::sink())), None)?
        }
        None => args.link.open(firmware.as_ref())?,
    };
    opened(&link)?;
    let (mut decoder, mut next_sequence) = (Decoder::new(), None::<u16>);
    let timeout = args.link.timeout().unwrap_or(Duration::MAX);
    loop {
        let bytes = match link.receive(timeout)? {
            Received::Bytes(bytes) => bytes,
            Received::Silence => {
                printer.totals()?;
                bail!(
                    "nothing arrived for {} s; check that the firmware streams on this link",
                    timeout.as_secs()
                )
            }
            Received::End => break,
        };
        for byte in bytes {
            let Frame { sequence, message } = match decoder.push(byte) {
                None => continue,
                Some(Ok(frame)) => frame,
                Some(Err(fault)) => {
                    crate::refuse_other_versions(fault)?;
                    printer.damaged(&fault)?;
                    continue;
                }
            };
            let is_greeting = matches!(message, Message::Hello(_));
            match next_sequence.replace(sequence.wrapping_add(1)).map(|next| sequence.wrapping_sub(next)) {
                // It has joined late, and lacks the clock's rate.
                None if !is_greeting => link.send(Encoder::new().encode(&Request::Greet)?),
                None | Some(0) => {}
                // The numbers have gone back, though the greeting may have been lost.
                Some(gap) if (is_greeting && sequence == 0) || gap > u16::MAX / 2 => printer.reset()?,
                Some(gap) => printer.lost(gap)?,
            }
            printer.message(&message)?;
            if matches!(message, Message::Summary(_)) && !args.follow {
                return Ok(());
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
    Ok(printer.totals()?)
}
