//! Installs what a Debian or Ubuntu machine with Rust still lacks. Each step is quick if nothing is.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Cmd, Shell, cmd};

use crate::project::{Project, heading};

const PACKAGES: &[&str] = &[
    "cmake",
    "device-tree-compiler",
    "gcc-arm-none-eabi",
    "git",
    "gperf",
    "libclang-dev",
    "libnewlib-arm-none-eabi",
    "ninja-build",
    "python3-venv",
    "qemu-system-arm",
    "time",
];
/// Not every release carries these. Each is given with what needs it.
const OPTIONAL: [(&str, &str); 2] =
    [("llvm-22", "cycle estimates"), ("chromium", "the test of the profile's page")];

const RUST_TARGETS: &[&str] = &[
    "thumbv6m-none-eabi",
    "thumbv7m-none-eabi",
    "thumbv7em-none-eabihf",
    "thumbv7em-none-eabi",
    "thumbv8m.main-none-eabi",
    "thumbv8m.main-none-eabihf",
];

const REQUIREMENTS: &[&str] =
    &["python/requirements.txt", "python/requirements-dev.txt", "zephyr/requirements.txt"];

pub fn run(project: &Project) -> Result<()> {
    system_packages(&project.sh).context("cannot install the system packages")?;
    rust_components(&project.sh).context("cannot install the Rust targets and tools with rustup")?;
    python_environment(project).context("cannot set up the Python environment")
}

/// Apart from the rest, because it needs micromamba and only VGF needs it.
pub fn vgf(project: &Project) -> Result<()> {
    let setup = cmd!(project.sh, "cargo run --quiet --package rushlight-cli -- setup --vgf");
    setup.run().context("cannot set up Arm's ML SDK, for the reason above")
}

fn system_packages(sh: &Shell) -> Result<()> {
    if !Path::new("/etc/debian_version").exists() {
        eprintln!(
            "note: this is not Debian or Ubuntu, so install the equivalents of these yourself: {} {}",
            PACKAGES.join(" "),
            OPTIONAL.map(|(name, _)| name).join(" ")
        );
        return Ok(());
    }
    let format = "${db:Status-Status} ${Package}\n";
    let statuses = cmd!(sh, "dpkg-query --show --showformat {format}").read()?;
    let lacks = |name: &&str| !statuses.lines().any(|line| line.strip_prefix("installed ") == Some(name));

    let mut missing: Vec<&str> = PACKAGES.iter().copied().filter(lacks).collect();
    if !missing.is_empty() {
        heading("Updating the package lists");
        apt_get(sh)?.arg("update").run()?;
    }
    for (package, purpose) in OPTIONAL.into_iter().filter(|(package, _)| lacks(package)) {
        let offered = cmd!(sh, "apt-cache pkgnames {package}").read()?;
        if offered.lines().any(|name| name == package) {
            missing.push(package);
        } else {
            eprintln!("note: apt does not offer {package} here, which is needed only for {purpose}");
        }
    }
    if !missing.is_empty() {
        heading("Installing system packages");
        apt_get(sh)?.args(["install", "--yes", "--no-install-recommends"]).args(missing).run()?;
    }
    Ok(())
}

fn apt_get(sh: &Shell) -> Result<Cmd<'_>> {
    let is_root = cmd!(sh, "id -u").read()? == "0";
    let launcher = if is_root { "env" } else { "sudo" };
    Ok(cmd!(sh, "{launcher} DEBIAN_FRONTEND=noninteractive apt-get"))
}

fn rust_components(sh: &Shell) -> Result<()> {
    // Names come back with a target appended: `clippy-x86_64-…`, `rust-std-thumbv6m-none-eabi`.
    let installed = cmd!(sh, "rustup component list --installed").read()?;
    let tools: Vec<&str> =
        ["clippy", "rustfmt"].into_iter().filter(|tool| !installed.contains(tool)).collect();
    let targets: Vec<&str> = RUST_TARGETS
        .iter()
        .copied()
        .filter(|target| !installed.lines().any(|line| line.strip_prefix("rust-std-") == Some(target)))
        .collect();
    for (kind, missing) in [("component", tools), ("target", targets)] {
        if !missing.is_empty() {
            heading(&format!("Installing Rust {kind}s"));
            cmd!(sh, "rustup {kind} add {missing...}").run()?;
        }
    }
    Ok(())
}

fn python_environment(Project { sh, cache, python }: &Project) -> Result<()> {
    let environment = cache.join("venv");
    // Written last, so that an interrupted installation is taken up again.
    let stamp = environment.join("installed-requirements.txt");
    let wanted = REQUIREMENTS.iter().map(|file| sh.read_file(file)).collect::<Result<String, _>>()?;
    if python.exists() && sh.read_file(&stamp).is_ok_and(|installed| installed == wanted) {
        return Ok(());
    }

    heading("Installing the Python environment (about 6 GB the first time, mostly PyTorch)");
    if !python.exists() || !environment.join("bin/pip").exists() {
        let is_recent = "import sys; sys.exit(sys.version_info < (3, 11))";
        cmd!(sh, "python3 -c {is_recent}")
            .quiet()
            .run()
            .context("ExecuTorch needs Python 3.11 or later; put one first on PATH as python3")?;
        cmd!(sh, "python3 -m venv {environment}").run()?;
    }
    let files = REQUIREMENTS.iter().flat_map(|file| ["-r", file]);
    cmd!(sh, "{python} -m pip install --no-cache-dir {files...}").run()?;
    Ok(sh.write_file(stamp, wanted)?)
}
