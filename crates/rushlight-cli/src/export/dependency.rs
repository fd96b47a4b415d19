//! What an export was made from, and whether that is still the same.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A file's content, or its absence.
    File,
    /// The names in one of the user's folders.
    Listing,
    /// The names in a folder of Python packages, which include their versions.
    Packages,
    /// An environment variable.
    Variable,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Dependency {
    pub kind: Kind,
    pub name: String,
    /// When the export first used it, in nanoseconds of Unix time.
    #[serde(default, skip_serializing)]
    used_ns: u64,
}

pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

impl Dependency {
    /// A file that the export is about to use.
    pub fn file(name: &str) -> Self {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        Self { kind: Kind::File, name: name.into(), used_ns: now.as_nanos() as u64 }
    }

    /// Text that changes when it does.
    pub fn fingerprint(&self) -> io::Result<String> {
        let path = Path::new(&self.name);
        let found = match self.kind {
            Kind::Variable => return Ok(digest(format!("{:?}", std::env::var_os(&self.name)))),
            Kind::File if path.is_dir() => return Ok("a folder".into()),
            Kind::File => content_digest(path),
            Kind::Listing | Kind::Packages => listing_digest(path),
        };
        match found {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok("absent".into()),
            other => other,
        }
    }

    /// If so, the export may have been made from either version.
    pub fn changed_after_use(&self) -> bool {
        let has_content = |data: &fs::Metadata| self.kind != Kind::File || data.is_file();
        // The time of the last change of any kind, which a rename or a copy cannot set back.
        let changed_ns = |data: fs::Metadata| data.ctime() as u64 * 1_000_000_000 + data.ctime_nsec() as u64;
        self.kind != Kind::Variable
            && fs::metadata(&self.name)
                .ok()
                .filter(has_content)
                .is_some_and(|data| changed_ns(data) > self.used_ns)
    }

    /// The path whose modification time shows a build tool that this has changed.
    fn watched(&self) -> Option<PathBuf> {
        let path = path::absolute(&self.name).ok()?;
        match self.kind {
            Kind::Packages | Kind::Variable => None,
            Kind::File if path.is_dir() => None,
            // A file that is missing would appear in the nearest folder that is not.
            Kind::File | Kind::Listing => path.ancestors().find_map(|each| each.canonicalize().ok()),
        }
    }
}

fn content_digest(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

fn listing_digest(folder: &Path) -> io::Result<String> {
    let mut names =
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<BTreeSet<_>>>()?;
    names.retain(|name| name != "__pycache__");
    Ok(digest(format!("{names:?}")))
}

/// The contents of a depfile, in the Make syntax that CMake and Ninja read.
pub fn make_rule(target: &Path, dependencies: &[Dependency]) -> io::Result<Vec<u8>> {
    let mut rule = escaped(&path::absolute(target)?);
    rule.push(b':');
    for path in dependencies.iter().filter_map(Dependency::watched).collect::<BTreeSet<_>>() {
        rule.extend(b" \\\n  ");
        rule.extend(escaped(&path));
    }
    rule.push(b'\n');
    Ok(rule)
}

fn escaped(path: &Path) -> Vec<u8> {
    let escape = |&byte: &u8| match byte {
        b' ' | b'#' => vec![b'\\', byte],
        b'$' => vec![byte, byte],
        _ => vec![byte],
    };
    path.as_os_str().as_bytes().iter().flat_map(escape).collect()
}
