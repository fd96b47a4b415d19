//! Finished exports, kept by the content of all that they were made from.
//!
//! What a model reads is known only once it has run. So a request has a folder, and each file in it is one
//! export: a line of JSON that lists its dependencies with their fingerprints, and then the program.

use std::env;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::dependency::{Dependency, digest};
use super::exporter::Export;
use crate::paths::{cache_dir, write_whole};
use crate::python;
use crate::sources;
use crate::vgf::sdk::Sdk;

const KEPT_UNUSED_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Serialize, Deserialize)]
struct Header {
    dependencies: Vec<(Dependency, String)>,
    summary: Vec<String>,
    program_digest: String,
}

/// The exports that one request has given.
pub struct Shelf {
    folder: PathBuf,
}

impl Shelf {
    pub fn of(request: &impl Serialize) -> Result<Self> {
        // This command ran the check and gave the summary's sizes. Reading all of it would be slow.
        let command = fs::metadata(env::current_exe()?)?;
        let tools = (command.len(), command.modified()?, python::interpreter(), env::var_os("PYTHONPATH"));
        // With the SDK, the check runs a VGF file itself.
        let has_sdk = Sdk::find().is_ok();
        let key =
            format!("{tools:?} {has_sdk} {} {}", sources::PYTHON.digest, serde_json::to_string(request)?);
        Ok(Self { folder: cache_dir().join("exports").join(digest(key)) })
    }

    /// A damaged entry counts as absent.
    pub fn find(&self) -> Option<Export> {
        fs::read_dir(&self.folder).ok()?.find_map(|entry| read_if_current(&entry.ok()?.path()))
    }

    pub fn store(&self, export: &Export) -> Result<()> {
        let fingerprinted = export.dependencies.iter().map(|each| Ok((each.clone(), each.fingerprint()?)));
        let dependencies: Vec<_> = fingerprinted.collect::<io::Result<_>>()?;
        // Asked after the fingerprints are taken, so that no change can fall between the two.
        if export.dependencies.iter().any(Dependency::changed_after_use) {
            return Ok(());
        }
        let name = digest(serde_json::to_string(&dependencies)?);
        let header =
            Header { dependencies, summary: export.summary.clone(), program_digest: digest(&export.program) };
        write_whole(
            &self.folder.join(name),
            &[&serde_json::to_vec(&header)?, &b"\n"[..], &export.program].concat(),
        )?;
        self.folder.parent().into_iter().for_each(remove_unused);
        Ok(())
    }
}

fn read_if_current(path: &Path) -> Option<Export> {
    let (mut file, mut line, mut program) =
        (BufReader::new(File::open(path).ok()?), String::new(), Vec::new());
    file.read_line(&mut line).ok()?;
    let Header { dependencies, summary, program_digest } = serde_json::from_str(&line).ok()?;
    if !dependencies.iter().all(|(each, then)| each.fingerprint().is_ok_and(|now| now == *then)) {
        return None;
    }
    file.read_to_end(&mut program).ok()?;
    // A cache that cannot be written is still good to read.
    let _ = file.get_ref().set_modified(SystemTime::now());
    let dependencies = dependencies.into_iter().map(|(each, _)| each).collect();
    (digest(&program) == program_digest).then_some(Export {
        program,
        summary,
        dependencies,
        intermediates: Vec::new(),
    })
}

/// Errors are ignored: another export may be removing the same entries.
fn remove_unused(cache: &Path) {
    let paths_in =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let is_old = |path: &PathBuf| {
        let modified = fs::metadata(path).and_then(|data| data.modified());
        modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > KEPT_UNUSED_FOR))
    };
    for shelf in paths_in(cache).filter(is_old) {
        for entry in paths_in(&shelf).filter(is_old) {
            let _ = fs::remove_file(entry);
        }
        let _ = fs::remove_dir(shelf);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Scene {
        folder: tempfile::TempDir,
        shelf: Shelf,
    }

    impl Scene {
        fn new() -> Self {
            let folder = tempfile::tempdir().unwrap();
            Self { shelf: Shelf { folder: folder.path().join("exports/request") }, folder }
        }

        fn weights(&self) -> PathBuf {
            self.folder.path().join("weights")
        }

        /// An export whose program is a copy of the weights.
        fn export(&self, weights: &str) -> Export {
            fs::write(self.weights(), weights).unwrap();
            let dependencies = vec![Dependency::file(self.weights().to_str().unwrap())];
            Export { program: weights.into(), summary: Vec::new(), dependencies, intermediates: Vec::new() }
        }

        fn found(&self) -> Option<String> {
            self.shelf.find().map(|export| String::from_utf8(export.program).unwrap())
        }

        fn entries(&self) -> Vec<PathBuf> {
            fs::read_dir(&self.shelf.folder).unwrap().map(|entry| entry.unwrap().path()).collect()
        }
    }

    #[test]
    fn each_version_of_a_dependency_finds_its_own_export() {
        let scene = Scene::new();
        for weights in ["old", "new"] {
            scene.shelf.store(&scene.export(weights)).unwrap();
        }
        for (weights, found) in [("old", Some("old")), ("new", Some("new")), ("odd", None)] {
            fs::write(scene.weights(), weights).unwrap();
            assert_eq!(scene.found().as_deref(), found);
        }
    }

    #[test]
    fn an_export_whose_file_changed_while_it_ran_is_not_kept() {
        let scene = Scene::new();
        let export = scene.export("old");
        // Longer than a tick of the clock that stamps files.
        std::thread::sleep(Duration::from_millis(30));
        fs::write(scene.weights(), "new").unwrap();
        scene.shelf.store(&export).unwrap();
        assert_eq!(scene.found(), None);
    }

    #[test]
    fn a_damaged_entry_is_ignored_and_then_replaced() {
        let scene = Scene::new();
        let export = scene.export("weights");
        scene.shelf.store(&export).unwrap();
        let entry = scene.entries().remove(0);
        let whole = fs::read(&entry).unwrap();
        for length in 0..whole.len() {
            fs::write(&entry, &whole[..length]).unwrap();
            assert_eq!(scene.found(), None);
        }
        scene.shelf.store(&export).unwrap();
        assert_eq!(scene.found().as_deref(), Some("weights"));
    }

    #[test]
    fn storing_removes_only_what_has_long_been_unused() {
        let scene = Scene::new();
        for weights in ["unused", "used"] {
            scene.shelf.store(&scene.export(weights)).unwrap();
        }
        for path in scene.entries().iter().chain([&scene.shelf.folder]) {
            File::open(path).unwrap().set_modified(SystemTime::now() - 2 * KEPT_UNUSED_FOR).unwrap();
        }
        assert_eq!(scene.found().as_deref(), Some("used"));
        let other = Shelf { folder: scene.shelf.folder.with_file_name("other") };
        other.store(&scene.export("used")).unwrap();
        assert_eq!((scene.entries().len(), scene.found().as_deref()), (1, Some("used")));
    }
}
