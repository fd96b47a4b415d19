use std::fs;
use std::path::Path;
use std::process::Command;

pub fn rushlight(subcommand: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rushlight"));
    command.arg(subcommand);
    command
}

/// Returns what it printed.
pub fn succeed(command: &mut Command) -> String {
    rushlight_cli::firmware::output_of(command).unwrap_or_else(|error| panic!("{command:?}: {error}"))
}

/// A file's shape and values.
pub fn floats(path: &Path) -> (Vec<u64>, Vec<f32>) {
    let bytes = fs::read(path).unwrap();
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    (file.shape().into(), file.into_vec().unwrap())
}
