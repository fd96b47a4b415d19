//! The exporter and the runner, which the command carries and unpacks into its cache.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::paths::cache_dir;

pub struct Sources {
    pub digest: &'static str,
    /// By their paths in the repository.
    files: &'static [(&'static str, &'static [u8])],
}

include!(concat!(env!("OUT_DIR"), "/sources.rs"));

impl Sources {
    /// A folder that has them as the repository does.
    pub fn folder(&self) -> Result<PathBuf> {
        let parent = cache_dir().join("sources");
        let folder = parent.join(self.digest);
        let unpack = || {
            fs::create_dir_all(&parent)?;
            let draft = tempfile::tempdir_in(&parent)?;
            for (name, bytes) in self.files {
                let path = draft.path().join(name);
                fs::create_dir_all(path.parent().unwrap_or(draft.path()))?;
                fs::write(path, bytes)?;
            }
            // Another process may have got there first.
            fs::rename(&draft, &folder).or_else(|error| if folder.is_dir() { Ok(()) } else { Err(error) })
        };
        if !folder.is_dir() {
            unpack().with_context(|| {
                format!("cannot write to {}; set RUSHLIGHT_CACHE to another folder", parent.display())
            })?;
        }
        Ok(folder)
    }
}
