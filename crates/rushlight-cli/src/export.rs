//! `rushlight export`: hands a PyTorch model to the Python package, which calls back to check the result.

use std::path::PathBuf;

use anyhow::Result;

use crate::python::{self, option};

#[derive(clap::Args)]
pub struct Args {
    /// A Python file that defines ModelUnderTest, ModelInputs and, optionally, CalibrationInputs
    #[arg(value_name = "MODEL.py")]
    model: PathBuf,
    /// `portable` for float, or a core such as `cortex-m55` for int8
    #[arg(long)]
    target: String,
    /// The file to write
    #[arg(short, long, value_name = "MODEL.pte")]
    output: PathBuf,
    /// Also list the files that the model was made from, as a Make rule
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,
    /// Show the exporter's warnings, and the traceback of a failure
    #[arg(long)]
    verbose: bool,
}

pub fn run(args: Args) -> Result<()> {
    python::hand_over(
        python::command("rushlight")?
            .arg(option("target", args.target))
            .arg(option("output", args.output))
            .args(args.depfile.map(|path| option("depfile", path)))
            .args(args.verbose.then_some("--verbose"))
            .arg("--")
            .arg(args.model),
    )
}
