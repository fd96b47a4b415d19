//! `rushlight export-script`: runs a user's own export script as a build step.
//!
//! A script may do more than write its program, so nothing is cached.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::{Destination, exporter};

#[derive(clap::Args, Serialize)]
pub struct Args {
    /// A Python script that writes a .pte or .bpte file
    script: String,
    /// The file that it writes
    #[arg(long, value_name = "FILE")]
    generated: String,
    /// Where to copy that file once it is complete
    #[arg(short, long, value_name = "FILE")]
    #[serde(skip)]
    output: PathBuf,
    /// Also list the files that the script read, as a Make rule
    #[arg(long, value_name = "FILE")]
    #[serde(skip)]
    depfile: Option<PathBuf>,
    /// Show the traceback of a failure
    #[arg(long)]
    verbose: bool,
    /// The script's own arguments
    #[arg(last = true)]
    arguments: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let destination = Destination::new(args.output.clone(), args.depfile.as_deref(), &args.script)?;
    destination.deliver(&exporter::request(&args)?, &format!("with {}", args.script), "")
}
