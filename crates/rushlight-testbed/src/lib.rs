//! A device's own code on the host, over flash and a clock that a test controls.

mod board;
mod build;
mod flash;

use std::path::{Path, PathBuf};

pub use board::{Board, Updatable, with_server};
pub use build::{Build, SPOTTER, key, results};
pub use flash::{Flash, Power, SLOT_BYTES};

pub fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().into()
}
