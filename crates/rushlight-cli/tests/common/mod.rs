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

/// A file's shape and values, which are float32 or int8.
pub fn floats(path: &Path) -> (Vec<u64>, Vec<f32>) {
    let bytes = fs::read(path).unwrap();
    let file = npyz::NpyFile::new(&bytes[..]).unwrap();
    let shape = file.shape().into();
    match file.try_data::<i8>() {
        Ok(integers) => (shape, integers.map(|value| value.unwrap().into()).collect()),
        Err(file) => (shape, file.into_vec().unwrap()),
    }
}
