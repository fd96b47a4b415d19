//! `rushlight export`: hands a PyTorch model to the Python package, which calls back to check the result.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::paths::{cache_dir, source_dir};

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

/// Returns only on failure: Python replaces this process, so its messages and exit status are the command's.
pub fn run(args: Args) -> Result<()> {
    let python =
        env::var_os("RUSHLIGHT_PYTHON").map_or_else(|| cache_dir().join("venv/bin/python"), PathBuf::from);
    let mut search_path = vec![source_dir().join("python")];
    search_path.extend(env::var_os("PYTHONPATH").iter().flat_map(env::split_paths));

    let error = Command::new(&python)
        .env("PYTHONPATH", env::join_paths(search_path)?)
        // -P keeps files in the working directory from shadowing packages.
        .args(["-P", "-m", "rushlight"])
        .arg(option("rushlight", env::current_exe()?))
        .arg(option("target", args.target))
        .arg(option("output", args.output))
        .args(args.depfile.map(|path| option("depfile", path)))
        .args(args.verbose.then_some("--verbose"))
        .arg("--")
        .arg(args.model)
        .exec();
    Err(error).with_context(|| {
        format!(
            "exporting needs Python with ExecuTorch: run `cargo xtask setup`, or set RUSHLIGHT_PYTHON; cannot start {}",
            python.display()
        )
    })
}

/// One argument, so that a value that starts with a dash stays a value.
fn option(name: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut argument = OsString::from(format!("--{name}="));
    argument.push(value);
    argument
}
