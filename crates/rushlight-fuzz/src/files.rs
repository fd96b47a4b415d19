//! Finds the files that seeds are made of.

use std::path::PathBuf;
use std::{env, fs};

use rushlight::Program;
use rushlight_bake::AlignedBytes;
use rushlight_testbed::checkout;
use walkdir::WalkDir;

/// Larger ones add time, and little else.
const MOST_BYTES: u64 = 150_000;

/// Those of one kind under `tests`, and then those of any corpus.
pub fn paths(extension: &str) -> Vec<PathBuf> {
    let roots = [checkout().join("tests")].into_iter().chain(env::var_os("RUSHLIGHT_CORPUS").map(Into::into));
    let entries = roots.flat_map(|root| WalkDir::new(root).sort_by_file_name()).map(Result::unwrap);
    entries
        .filter(|entry| entry.path().extension() == Some(extension.as_ref()))
        .filter(|entry| entry.metadata().unwrap().len() < MOST_BYTES)
        .map(walkdir::DirEntry::into_path)
        .collect()
}

pub fn contents(extension: &str) -> Vec<Vec<u8>> {
    paths(extension).iter().map(|path| fs::read(path).unwrap()).collect()
}

/// What the programs hold for one backend.
pub fn payloads(backend: &str) -> Vec<Vec<u8>> {
    let of_file = |file: Vec<u8>| {
        let file = AlignedBytes::from(&file[..]);
        let delegates = Program::parse(&file).unwrap().methods().flat_map(|method| method.delegates());
        delegates.filter(|each| each.backend == backend).map(|each| each.payload.to_vec()).collect::<Vec<_>>()
    };
    contents("pte").into_iter().flat_map(of_file).collect()
}
