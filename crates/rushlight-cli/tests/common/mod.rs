#![allow(dead_code, reason = "each test file uses some")]

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use npyz::{Order, WriterBuilder};
#[allow(unused_imports, reason = "likewise")]
pub use rushlight_testbed::checkout;

/// Returns its message.
pub fn refused(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let message = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(1), "{message}");
    message
}

#[track_caller]
pub fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

pub fn save<T: npyz::Serialize>(
    path: PathBuf,
    dtype: &str,
    shape: &[u64],
    order: Order,
    values: impl IntoIterator<Item = T>,
) -> PathBuf {
    let options = npyz::WriteOptions::new()
        .dtype(npyz::DType::new_scalar(dtype.parse().unwrap()))
        .shape(shape)
        .order(order);
    let mut writer = options.writer(File::create(&path).unwrap()).begin_nd().unwrap();
    writer.extend(values).unwrap();
    writer.finish().unwrap();
    path
}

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
