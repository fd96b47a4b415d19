//! `cargo xtask`: everything that is done to a checkout, from set-up to the test suites.

mod bench;
mod build_times;
mod demo;
mod fuzz;
mod npy;
mod project;
mod setup;
mod summary;
mod test;
mod zephyr;
#[cfg(test)]
mod zephyr_header;
mod zephyr_workspace;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::project::{Project, heading, target_folder};
use crate::summary::Summary;
use crate::zephyr::Zephyr;

/// Each task first installs whatever is missing.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the packages, Rust targets, Python environment, Arm's ML SDK and Zephyr
    Setup,
    /// Classify 100 handwritten digits on an emulated Cortex-M55
    Demo,
    /// Run the lints and tests that CI runs
    Test(test::Args),
    /// Run the Zephyr suites alone
    Twister,
    /// Count instructions, RAM and code, beside ExecuTorch with CMSIS-NN
    Bench(bench::Args),
    /// Fuzz the readers of files and frames, under AddressSanitizer
    Fuzz(fuzz::Args),
    /// Time Zephyr builds after each kind of change, against their targets
    BuildTimes,
    /// Build a wheel that holds the `rushlight` command, with probe-rs
    Package {
        /// The folder for it
        #[arg(long, default_value = "target/wheels")]
        output: PathBuf,
    },
}

fn run(task: Task) -> Result<()> {
    let project = Project::open()?;
    setup::run(&project)?;
    match task {
        Task::Setup => {
            for cause in [setup::vgf(&project).err(), Zephyr::open(&project).err()].into_iter().flatten() {
                eprintln!("note: {cause:#}");
            }
            Ok(())
        }
        Task::Demo => match Zephyr::open(&project) {
            Ok(zephyr) => zephyr.demo(),
            Err(cause) => {
                heading(&format!("{cause:#}. The same model will run without it."));
                demo::on_bare_metal(&project)
            }
        },
        Task::Twister => {
            let mut summary = Summary::default();
            Zephyr::open(&project)?.test(&mut summary);
            summary.finish()
        }
        Task::Bench(args) => bench::run(&project, &args),
        Task::Fuzz(args) => fuzz::run(&project, &args),
        Task::BuildTimes => build_times::run(&project),
        Task::Package { output } => {
            let Project { sh, python, .. } = &project;
            let build = "-m maturin build --release --locked --bindings bin --features probe --manifest-path crates/rushlight-cli/Cargo.toml";
            // A folder of its own, so that other builds of the command are left alone.
            let maturin = sh
                .cmd(python)
                .args(build.split(' '))
                .arg("--target-dir")
                .arg(target_folder()?.join("package"));
            Ok(maturin.arg("--out").arg(output).env("PATH", project.search_path()?).run()?)
        }
        Task::Test(args) => test::run(&project, &args),
    }
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
