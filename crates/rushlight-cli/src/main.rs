use std::panic;
use std::process::ExitCode;

use clap::Parser;
use rushlight_cli::{
    bake, bench, doctor, export, inspect, operators, profile, run, runner, setup, suite, update,
};

/// Runs PyTorch models on Arm microcontrollers.
#[derive(Parser)]
#[command(name = "rushlight", version)]
enum Command {
    /// Turn a PyTorch model into a .pte file, and check it against PyTorch
    Export(Box<export::Args>),
    /// Run your own export script as a build step
    ExportScript(export::script::Args),
    /// Show a model's methods, operators and cost
    Inspect(inspect::Args),
    /// Run a model on the host, an emulated core or a live board
    Run(run::Args),
    /// Build or start the standalone firmware, which can stand in for arm_executor_runner
    Runner(runner::Args),
    /// Show what each operator costs in time and memory
    Profile(profile::Args),
    /// Count what one inference costs on an emulated core, or time it on the host
    Bench(bench::Args),
    /// Turn a model into Rust constants for firmware
    Bake(bake::Args),
    /// Bake a model for a firmware that takes updates, check it against that, and sign it
    Sign(update::SignArgs),
    /// Send a model to a live board, which keeps it in flash
    Upload(update::UploadArgs),
    /// List the operators, or select those of an image that loads its models
    Operators(operators::Args),
    /// Run ExecuTorch's backend test suite on this executor
    Suite(suite::Args),
    /// Decode the results and logs that a device streams
    Monitor(rushlight_monitor::Args),
    /// Install the Python packages and the Rust targets
    Setup(setup::Args),
    /// Check each tool and version, and say how to mend what is missing
    Doctor,
}

/// A reader such as `head` may leave early. The signal for that stays ignored, since our helpers have pipes too.
fn end_quietly_without_a_reader() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| match info.payload().downcast_ref::<String>() {
        Some(text) if text.starts_with("failed printing to stdout: Broken pipe") => {}
        _ => report(info),
    }));
}

fn main() -> ExitCode {
    end_quietly_without_a_reader();
    let result = match Command::parse() {
        Command::Export(args) => export::run(*args),
        Command::ExportScript(args) => export::script::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Run(args) => run::run(args),
        Command::Runner(args) => match runner::run(args) {
            Ok(status) => return status,
            Err(error) => Err(error),
        },
        Command::Profile(args) => profile::run(args),
        Command::Setup(args) => setup::run(args),
        Command::Bench(args) => bench::run(args),
        Command::Bake(args) => bake::run(args),
        Command::Sign(args) => update::sign(args),
        Command::Upload(args) => update::upload(args),
        Command::Operators(args) => operators::run(args),
        Command::Suite(args) => suite::run(args),
        Command::Monitor(args) => rushlight_monitor::run(args),
        Command::Doctor => doctor::run(),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
