//! Hands a subcommand over to the Python package.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};

use crate::paths::cache_dir;
use crate::sources;

pub fn interpreter() -> PathBuf {
    env::var_os("RUSHLIGHT_PYTHON").map_or_else(|| cache_dir().join("venv/bin/python"), PathBuf::from)
}

/// Runs `module`, which is told where this command is so that it can call back.
pub fn command(module: &str) -> Result<Command> {
    let mut search_path = vec![sources::PYTHON.folder()?.join("python")];
    search_path.extend(env::var_os("PYTHONPATH").iter().flat_map(env::split_paths));
    let mut command = Command::new(interpreter());
    command.env("PYTHONPATH", env::join_paths(search_path)?);
    // -P keeps files in the working directory from shadowing packages.
    command.args(["-P", "-m", module]).arg(option("rushlight", env::current_exe()?));
    Ok(command)
}

/// Returns only on failure: Python replaces this process, so its messages and exit status are the command's.
pub fn hand_over(command: &mut Command) -> Result<()> {
    Err(command.exec()).with_context(missing)
}

/// What to say when the interpreter does not start.
pub fn missing() -> String {
    format!(
        "this needs Python with ExecuTorch: run `rushlight setup`, or set RUSHLIGHT_PYTHON; cannot start {}",
        interpreter().display()
    )
}

/// One argument, so that a value that starts with a dash stays a value.
pub fn option(name: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut argument = OsString::from(format!("--{name}="));
    argument.push(value);
    argument
}
