//! Baking from a Cargo build script.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use rushlight::Program;
use rushlight::load::{Loader, Operators};

use crate::{AlignedBytes, Options, bake};

/// Bakes a `.pte` or `.bpte` file into the folder `name` of `OUT_DIR`, again whenever the file changes.
/// The crate then has `mod model { include!(concat!(env!("OUT_DIR"), "/NAME/model.rs")); }`.
pub fn bake_for_cargo(file: impl AsRef<Path>, name: &str, options: Options) -> Result<()> {
    let file = file.as_ref();
    println!("cargo::rerun-if-changed={}", file.display());
    let folder = PathBuf::from(env::var_os("OUT_DIR").context("call this from a build script")?).join(name);
    let work = || {
        let bytes = AlignedBytes::from(rushlight_pte::unbundled(&fs::read(file)?)?);
        bake(&Loader::new(Operators::all()), &Program::parse(&bytes)?, options)?.write(&folder)
    };
    work().with_context(|| format!("cannot bake {}", file.display()))
}
