//! The checkout, the cache folder, and a shell that works in them.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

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

    /// Builds the `rushlight` command of this checkout, and gives its path.
    pub fn build_rushlight(&self) -> Result<PathBuf> {
        cmd!(self.sh, "cargo build --release --package rushlight-cli").run()?;
        Ok(target_folder()?.join("release/rushlight"))
    }

    /// `PATH`, with the Python environment's tools first.
    pub fn search_path(&self) -> Result<OsString> {
        let (tools, rest) = (self.cache.join("venv/bin"), self.sh.var_os("PATH").unwrap_or_default());
        Ok(env::join_paths([tools].into_iter().chain(env::split_paths(&rest)))?)
    }

    /// The files of the checkout that match Git's patterns, committed or not.
    pub fn sources(&self, patterns: &[&str]) -> Result<Vec<String>> {
        let names =
            cmd!(self.sh, "git ls-files -z --cached --others --exclude-standard -- {patterns...}").read()?;
        let mut names: Vec<_> =
            names.split_terminator('\0').filter(|name| self.sh.path_exists(name)).map(String::from).collect();
        names.sort();
        Ok(names)
    }
}

/// Cargo's target folder, in which this program is `PROFILE/xtask`.
pub fn target_folder() -> Result<PathBuf> {
    Ok(env::current_exe()?.ancestors().nth(2).context("xtask is not in a target folder")?.into())
}

/// Announces the next stage of a task.
pub fn heading(title: &str) {
    eprintln!("\n==> {title}");
}
