//! `rushlight doctor`: checks each tool and version, and says how to mend what is wrong.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};

use crate::cores::CORES;
use crate::firmware::check_rust_target;
use crate::paths::cache_dir;
use crate::simulator::QEMU;
use crate::vgf::sdk::{self, Sdk};
use crate::{python, sources};

const REQUIREMENTS: &str = include_str!("../../../python/requirements.txt");
const ZEPHYR_VERSION: &str = "4.3";
const SOFT_FLOAT_TARGETS: [&str; 2] = ["thumbv7em-none-eabi", "thumbv8m.main-none-eabi"];
const PRINT_PACKAGE_VERSION: &str = "import sys, importlib.metadata as m; print(m.version(sys.argv[1]))";
/// Installed is not yet working: a broken native library shows only when it is loaded.
const IMPORT_EXPORTER: &str = "import executorch.exir, ethosu.vela.vela, tosa_reference_model";

#[derive(Default)]
struct Report {
    problems: usize,
}

impl Report {
    /// Returns whether all is well.
    fn needed(&mut self, name: &str, found: Result<String>, remedy: &str) -> bool {
        let is_well = print_line("PROBLEM", name, found, remedy);
        self.problems += usize::from(!is_well);
        is_well
    }

    fn optional(&mut self, name: &str, found: Result<String>, remedy: &str) -> bool {
        print_line("note", name, found, remedy)
    }
}

fn print_line(verdict: &str, name: &str, found: Result<String>, remedy: &str) -> bool {
    match &found {
        Ok(detail) => println!("  ok       {name}: {detail}"),
        Err(cause) => println!("  {verdict:<8} {name}: {cause}\n           {remedy}"),
    }
    found.is_ok()
}

/// The first line that a tool prints. An error is the last line of its complaint.
fn ask(tool: impl AsRef<Path>, arguments: &[&str]) -> Result<String> {
    let output = Command::new(tool.as_ref()).args(arguments).output().ok().context("not found")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", complaint.trim().lines().last().unwrap_or("it fails"));
    Ok(String::from_utf8_lossy(&output.stdout).trim().lines().next().unwrap_or_default().into())
}

fn numbers(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.split(['-', '+']).next()?.parse().ok()).collect()
}

/// The tool's version, which is the first dotted number that it prints.
fn version_of(tool: impl AsRef<Path>, oldest: &str) -> Result<String> {
    let line = ask(tool, &["--version"])?;
    let mut words = line.split([' ', ':']).map(|word| word.trim_start_matches('v'));
    let version =
        words.find(|word| numbers(word).len() > 1).with_context(|| format!("no version in {line:?}"))?;
    ensure!(numbers(version) >= numbers(oldest), "{version} is older than {oldest}");
    Ok(version.into())
}

fn apt(packages: &str) -> String {
    format!("install {packages} (the name is Debian's)")
}

fn check_command(report: &mut Report) {
    let cache = cache_dir();
    let writable = fs::create_dir_all(&cache).and_then(|()| tempfile::tempfile_in(&cache));
    let found = writable.map(|_| cache.display().to_string());
    let found = found.with_context(|| format!("{} cannot be written", cache.display()));
    report.needed("cache", found, "set RUSHLIGHT_CACHE to a folder that can be");
}

fn check_python(report: &mut Report) {
    let python = python::interpreter();
    let found = version_of(&python, "3.11");
    let remedy = "run `rushlight setup`, or set RUSHLIGHT_PYTHON to a Python of 3.11 or later";
    if !report.needed(&python.display().to_string(), found, remedy) {
        return;
    }
    let requirements = sources::PYTHON.folder().unwrap_or_default().join("python/requirements.txt");
    let remedy = format!("run `{} -m pip install -r {}`", python.display(), requirements.display());
    let pins =
        REQUIREMENTS.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once("=="));
    let problems_before = report.problems;
    for (package, pinned) in pins {
        let name = package.split('[').next().unwrap_or(package);
        let pinned = pinned.split([';', ' ']).next().unwrap_or(pinned);
        let installed =
            ask(&python, &["-P", "-c", PRINT_PACKAGE_VERSION, name]).ok().context("not installed");
        let found = installed.and_then(|version| {
            ensure!(numbers(&version) == numbers(pinned), "{version} is installed, and {pinned} is needed");
            Ok(version)
        });
        report.needed(name, found, &remedy);
    }
    if report.problems == problems_before {
        let found = ask(&python, &["-P", "-c", IMPORT_EXPORTER]).map(|_| "it loads".into());
        report.needed("the exporter", found, &remedy.replace(" -r ", " --force-reinstall -r "));
    }
}

fn check_vgf(report: &mut Report) {
    const NAME: &str = "Arm's ML SDK";
    match Sdk::find() {
        Ok(found) => report.needed(NAME, found.check().map(|()| sdk::packages()), sdk::REMEDY),
        Err(cause) => {
            let remedy = "only running a VGF model needs it: with micromamba on PATH,";
            report.optional(NAME, Err(cause), &format!("{remedy} {}", sdk::REMEDY))
        }
    };
}

fn rust_target(target: &str) -> Result<String> {
    check_rust_target(target).map(|()| "installed".into())
}

fn check_firmware(report: &mut Report) {
    let found = version_of("cargo", env!("CARGO_PKG_RUST_VERSION"));
    if report.needed("cargo", found, "install Rust from https://rustup.rs, or run `rustup update`") {
        for target in &BTreeSet::from_iter(CORES.values().map(|core| core.target())) {
            report.needed(target, rust_target(target), &format!("run `rustup target add {target}`"));
        }
        for target in SOFT_FLOAT_TARGETS {
            let remedy = format!("a board without an FPU needs it: run `rustup target add {target}`");
            report.optional(target, rust_target(target), &remedy);
        }
    }
    report.needed(QEMU, version_of(QEMU, "7.2"), &apt(QEMU));
    let remedy = format!("only cycle estimates need it: {}", apt("llvm-22"));
    report.optional("llvm-mca-22", version_of("llvm-mca-22", "22"), &remedy);
}

fn check_zephyr(report: &mut Report) {
    report.needed("cmake", version_of("cmake", "3.20"), &apt("cmake"));
    report.needed("ninja", version_of("ninja", "1.10"), &apt("ninja-build"));
    report.optional("dtc", version_of("dtc", "1.4.6"), &apt("device-tree-compiler"));
    let compiler = match env::var_os("ZEPHYR_SDK_INSTALL_DIR") {
        Some(sdk) => Path::new(&sdk).join("arm-zephyr-eabi/bin/arm-zephyr-eabi-gcc"),
        None => "arm-none-eabi-gcc".into(),
    };
    let remedy = format!("{}, or set ZEPHYR_SDK_INSTALL_DIR", apt("gcc-arm-none-eabi"));
    report.needed(&compiler.display().to_string(), ask(&compiler, &["-dumpversion"]), &remedy);

    let beside_python = python::interpreter().with_file_name("west");
    let west = if beside_python.is_file() { beside_python } else { "west".into() };
    report.optional("west", version_of(&west, "0.14"), "only Zephyr needs it: run `pip install west`");
    let remedy = "run `cargo xtask setup`, or set ZEPHYR_BASE; the command itself works without Zephyr";
    let Ok(base) = zephyr_base(&west) else {
        report.optional("Zephyr", Err(anyhow::anyhow!("no workspace found")), remedy);
        return;
    };
    report.needed(
        "Zephyr",
        zephyr_version(&base),
        &format!("check out Zephyr {ZEPHYR_VERSION}, or change ZEPHYR_BASE"),
    );

    let listed = Command::new(&west)
        .args(["list", "--format={abspath}", "zephyr-lang-rust"])
        .current_dir(&base)
        .output();
    let folder =
        listed.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned()).unwrap_or_default();
    let found = Path::new(&folder).is_dir().then_some(folder).context("not in the workspace");
    report.optional(
        "zephyr-lang-rust",
        found,
        "a Rust application needs it: list it as west.yml does, and run `west update`",
    );
    report.optional("libclang", libclang(), &format!("a Rust application needs it: {}", apt("libclang-dev")));
}

fn zephyr_base(west: &Path) -> Result<PathBuf> {
    if let Some(base) = env::var_os("ZEPHYR_BASE").filter(|base| !base.is_empty()) {
        return Ok(base.into());
    }
    let fetched = cache_dir().join("zephyr-workspace/zephyr");
    let around = ask(west, &["list", "--format={abspath}", "zephyr"]).map(PathBuf::from);
    around.or_else(|error| if fetched.is_dir() { Ok(fetched) } else { Err(error) })
}

fn zephyr_version(base: &Path) -> Result<String> {
    let text = fs::read_to_string(base.join("VERSION"))
        .with_context(|| format!("{} does not hold it", base.display()))?;
    let parts = text.lines().take(3).filter_map(|line| Some(line.split_once('=')?.1.trim()));
    let version = parts.collect::<Vec<_>>().join(".");
    ensure!(numbers(&version) >= numbers(ZEPHYR_VERSION), "{version} is older than {ZEPHYR_VERSION}");
    Ok(format!("{version} at {}", base.display()))
}

fn libclang() -> Result<String> {
    let children =
        |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let versioned = children("/usr/lib".as_ref()).map(|folder| folder.join("lib"));
    let usual = ["/usr/lib", "/usr/lib64", "/usr/local/lib"].map(PathBuf::from);
    let folders = env::var_os("LIBCLANG_PATH").map(PathBuf::from).into_iter().chain(versioned).chain(usual);
    let is_libclang =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("libclang."));
    let found = folders.flat_map(|folder| children(&folder).chain([folder])).find(is_libclang);
    Ok(found.context("not found")?.display().to_string())
}

pub fn run() -> Result<()> {
    let mut report = Report::default();
    for (heading, check) in [
        ("The command", check_command as fn(&mut Report)),
        ("Exporting", check_python),
        ("VGF", check_vgf),
        ("Building and emulating firmware", check_firmware),
        ("Zephyr", check_zephyr),
    ] {
        println!("{heading}");
        check(&mut report);
    }
    if report.problems > 0 {
        bail!("{} problem(s), each with its remedy above", report.problems);
    }
    Ok(())
}
