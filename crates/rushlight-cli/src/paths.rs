use std::env;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result};

/// Where builds and the Python environment are kept.
pub fn cache_dir() -> PathBuf {
    let default = || env::home_dir().unwrap_or_default().join(".cache/rushlight");
    // Tools that are started in other folders are given this path.
    let folder = env::var_os("RUSHLIGHT_CACHE").map_or_else(default, PathBuf::from);
    path::absolute(&folder).unwrap_or(folder)
}

/// Leaves either the old file or the complete new one, whatever interrupts it. A file that has this content
/// already keeps its time, so that a build does not redo what follows from it.
pub fn write_whole(path: &Path, content: &[u8]) -> Result<()> {
    let write = || -> io::Result<()> {
        if path.is_file() && fs::read(path).is_ok_and(|old| old == content) {
            return Ok(());
        }
        let folder = path::absolute(path)?.parent().map(Path::to_owned).unwrap_or_default();
        fs::create_dir_all(&folder)?;
        let mut file =
            tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(content)?;
        file.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
