//! The checkout, the cache folder, and a shell that works in them.

use std::env;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

pub struct Project {
    /// Starts in the root of the checkout, with `RUSHLIGHT_CACHE` and `RUSHLIGHT_PYTHON` set.
    pub sh: Shell,
    /// Holds everything that is downloaded.
    pub cache: PathBuf,
    /// The interpreter of the Python environment.
    pub python: PathBuf,
}

impl Project {
    pub fn open() -> Result<Self> {
        let cache = match env::var_os("RUSHLIGHT_CACHE") {
            Some(folder) => path::absolute(folder).context("RUSHLIGHT_CACHE is not a path")?,
            None => env::home_dir().context("set HOME or RUSHLIGHT_CACHE")?.join(".cache/rushlight"),
        };
        let python = cache.join("venv/bin/python");
        let sh = Shell::new()?;
        sh.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).parent().context("xtask has no parent folder")?);
        sh.set_var("RUSHLIGHT_CACHE", &cache);
        sh.set_var("RUSHLIGHT_PYTHON", &python);
        Ok(Self { sh, cache, python })
    }

    /// The `rushlight` command of this checkout, built if need be.
    pub fn rushlight(&self) -> Cmd<'_> {
        cmd!(self.sh, "cargo run --release --package rushlight-cli --")
    }
}

/// Announces the next stage of a task.
pub fn heading(title: &str) {
    eprintln!("\n==> {title}");
}
