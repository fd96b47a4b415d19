//! Lists the sources that the command carries, so that it works without a checkout.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

use sha2::{Digest, Sha256};
use walkdir::WalkDir;

const PYTHON: &[&str] = &[
    "python/rushlight",
    "python/requirements.txt",
    "python/requirements-dev.txt",
    "python/requirements-vgf.txt",
];
const FIRMWARE: &[&str] = &[
    "Cargo.toml",
    "crates/rushlight",
    "crates/rushlight-ethosu",
    "crates/rushlight-ethosu-sim",
    "crates/rushlight-kernels",
    "crates/rushlight-meter",
    "crates/rushlight-pte",
    "crates/rushlight-spec",
    "crates/rushlight-tosa",
    "runner",
];

fn archive(name: &str, roots: &[&str]) -> String {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let (mut files, mut digest) = (String::new(), Sha256::new());
    for root in roots {
        let walk = WalkDir::new(checkout.join(root)).sort_by_file_name().into_iter();
        for entry in walk
            .filter_entry(|entry| !["target", "__pycache__"].map(Some).contains(&entry.file_name().to_str()))
        {
            let path = entry.unwrap().into_path();
            if !path.extension().is_some_and(|kind| {
                ["json", "lock", "py", "rs", "toml", "txt"].map(Some).contains(&kind.to_str())
            }) {
                continue;
            }
            // Not the folders, which Python's caches keep changing. A new file comes with a change to an old one.
            println!("cargo::rerun-if-changed={}", path.display());
            let relative = path.strip_prefix(checkout).unwrap();
            digest.update(format!("{relative:?}"));
            digest.update(Sha256::digest(fs::read(&path).unwrap()));
            writeln!(files, "({relative:?}, include_bytes!({path:?})),").unwrap();
        }
    }
    let digest = &format!("{:x}", digest.finalize())[..16];
    format!("pub static {name}: Sources = Sources {{ digest: {digest:?}, files: &[\n{files}] }};\n")
}

fn main() {
    let text = archive("PYTHON", PYTHON) + &archive("FIRMWARE", FIRMWARE);
    fs::write(Path::new(&env::var_os("OUT_DIR").unwrap()).join("sources.rs"), text).unwrap();
}
