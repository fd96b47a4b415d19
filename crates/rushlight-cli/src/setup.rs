//! `rushlight setup`: installs what the command needs of Python and Rust.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cores::CORES;
use crate::paths::cache_dir;
use crate::vgf::sdk::Sdk;
use crate::{python, sources};

#[derive(clap::Args)]
pub struct Args {
    /// Also install what `rushlight suite` needs
    #[arg(long)]
    suite: bool,
    /// Also install Arm's ML SDK and Mesa's lavapipe, which run VGF models on the host. It needs micromamba.
    #[arg(long)]
    vgf: bool,
}

pub(crate) fn start(command: &mut Command, advice: &str) -> Result<()> {
    let name = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("cannot start {name}; {advice}"))?;
    ensure!(status.success(), "{name} failed ({status}); {advice}");
    Ok(())
}

pub fn run(args: Args) -> Result<()> {
    if args.vgf {
        Sdk::install()?;
    }
    let targets: BTreeSet<_> = CORES.values().map(|core| core.target()).collect();
    start(
        Command::new("rustup").args(["target", "add"]).args(targets),
        "install Rust from https://rustup.rs",
    )?;

    let (interpreter, environment) = (python::interpreter(), cache_dir().join("venv"));
    if interpreter.starts_with(&environment) && !interpreter.with_file_name("pip").exists() {
        let advice = "it needs Python 3.11 or later, with venv";
        let is_recent = "import sys; sys.exit(sys.version_info < (3, 11))";
        start(Command::new("python3").args(["-c", is_recent]), advice)?;
        start(Command::new("python3").args(["-m", "venv"]).arg(environment), advice)?;
    }
    let mut pip = Command::new(interpreter);
    pip.args(["-m", "pip", "install", "--quiet"]);
    for file in ["requirements.txt"].into_iter().chain(args.suite.then_some("requirements-dev.txt")) {
        pip.arg("-r").arg(sources::PYTHON.folder()?.join("python").join(file));
    }
    eprintln!("Installing PyTorch and ExecuTorch, about 6 GB the first time");
    start(&mut pip, "run this again once that is mended")?;
    println!("Done. `rushlight doctor` checks the rest, such as QEMU.");
    Ok(())
}
