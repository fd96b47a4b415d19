//! `cargo xtask`: everything that is done to a checkout, from set-up to the test suites.

mod demo;
mod project;
mod setup;
mod summary;
mod test;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::project::Project;

/// Each task first installs whatever is missing.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Install the packages, Rust targets and Python environment
    Setup,
    /// Classify 100 handwritten digits on an emulated Cortex-M55
    Demo,
    /// Run the lints and tests that CI runs
    Test(test::Args),
}

fn run(task: Task) -> Result<()> {
    let project = Project::open()?;
    setup::run(&project)?;
    match task {
        Task::Setup => Ok(()),
        Task::Demo => demo::on_bare_metal(&project),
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
