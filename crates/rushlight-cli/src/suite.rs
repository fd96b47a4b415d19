//! `rushlight suite`: the Python package runs ExecuTorch's backend tests, and has the options.

use std::ffi::OsString;

use anyhow::Result;

use crate::python;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(args: Args) -> Result<()> {
    python::hand_over(python::command("rushlight.suite")?.args(args.arguments))
}
