use std::env;
use std::path::{self, Path, PathBuf};

/// Where builds and the Python environment are kept.
pub fn cache_dir() -> PathBuf {
    let default = || env::home_dir().unwrap_or_default().join(".cache/rushlight");
    // Tools that are started in other folders are given this path.
    let folder = env::var_os("RUSHLIGHT_CACHE").map_or_else(default, PathBuf::from);
    path::absolute(&folder).unwrap_or(folder)
}

/// The checkout that this command was built from.
pub fn source_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is under crates/").into()
}
