//! `rushlight suite`: the Python package runs ExecuTorch's backend tests, and has the options.

use std::ffi::OsString;

use anyhow::Result;

use crate::python;
use crate::vgf::sdk::{REMEDY, Sdk};

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(args: Args) -> Result<()> {
    let no_vgf = Sdk::find().err().map(|cause| python::option("no-vgf", format!("{cause}; {REMEDY}")));
    python::hand_over(python::command("rushlight.suite")?.args(no_vgf).args(args.arguments))
}
