//! Builds the bare-metal firmware in `runner/`.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use rushlight::Isa;
use rushlight_bake::{Baked, Optimize, Options, Selection, bake, selection_source};
use rushlight_pte::Bundle;

use crate::cores::{Core, Memory, Simulator};
use crate::files::{Extensions, ModelFiles};
use crate::paths::{cache_dir, write_whole};
use crate::sources;

/// Runs a tool to its end, and gives what it printed. A failure's message has its errors.
pub fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output = command
        .output()
        .with_context(|| format!("cannot start {name}; `rushlight doctor` says how to install it"))?;
    ensure!(
        output.status.success(),
        "{name} failed ({}):\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn check_rust_target(target: &str) -> Result<()> {
    let folder = output_of(Command::new("rustc").args(["--print", "target-libdir", "--target", target]))?;
    ensure!(Path::new(folder.trim_end()).is_dir(), "not installed");
    Ok(())
}

/// Fails if the baked model's inference has a path to a panic. `options` are Cargo's.
pub fn link_panic_free(files: &ModelFiles, core: &Core, options: &[&str]) -> Result<()> {
    files.with(&Extensions::default(), |loader, program| {
        Firmware::PanicFree(&bake(loader, program, Options::new(core.isa))?).cargo(
            core,
            &[&["build"], options].concat(),
            None,
        )
    })
}

/// Where the standalone runner finds its model.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// With any test cases.
    Baked(&'a Baked, Option<&'a Bundle<'a>>),
    At(u32),
    Semihosting,
}

/// Which firmware of the runner's package.
#[derive(Clone, Copy)]
pub enum Firmware<'a> {
    Baked(&'a Baked),
    /// With every operator, or some.
    Loading(Option<&'a Selection>),
    /// With every operator and the Ethos-U delegate.
    LoadingWithNpu,
    KernelTests,
    /// It links only if the model's inference has no path to a panic.
    PanicFree(&'a Baked),
    Standalone(Source<'a>),
}

impl Firmware<'_> {
    fn binary(self) -> &'static str {
        match self {
            Self::KernelTests => "kernel-tests",
            Self::PanicFree(_) => "panic-free",
            Self::Standalone(_) => "executor-runner",
            _ => "rushlight-runner",
        }
    }

    /// Writes what the firmware includes, at a path that starts with `stem`. Gives that, and its Cargo features.
    fn prepare(self, stem: &Path) -> Result<(PathBuf, Vec<&'static str>)> {
        let (kind, loads, is_dynamic, uses_npu) = match self {
            Self::Baked(baked) | Self::PanicFree(baked) | Self::Standalone(Source::Baked(baked, _)) => {
                let kind = if baked.options.optimize == Optimize::Size { "small" } else { "baked" };
                baked.write(&stem.join(kind))?;
                (kind, None, baked.has_script(), baked.uses_npu())
            }
            Self::Loading(Some(selection)) => {
                fs::write(stem.join("selected.rs"), selection_source(selection))?;
                ("selected", Some("selected"), selection.scripts, selection.uses_npu)
            }
            Self::Loading(None) => ("loading", Some("load"), true, false),
            Self::LoadingWithNpu | Self::Standalone(_) => ("npu", Some("load"), true, true),
            Self::KernelTests => ("loading", None, false, false),
        };
        let mut features = Vec::from_iter(
            [loads, is_dynamic.then_some("dynamic"), uses_npu.then_some("ethos-u")].into_iter().flatten(),
        );
        if let Self::Standalone(Source::Baked(baked, Some(bundle))) = self {
            let source = baked.self_test_source(bundle).context("the bundle cannot test itself")?;
            fs::write(stem.join(kind).join("self_test.rs"), source)?;
            features.push("self-test");
        }
        Ok((stem.join(kind), features))
    }

    /// Runs a Cargo subcommand on this firmware, and copies the image, if one is wanted.
    pub fn cargo(self, core: &Core, subcommand: &[&str], image: Option<&Path>) -> Result<()> {
        let (target, sources) = (core.target(), sources::FIRMWARE.folder()?);
        check_rust_target(&target)
            .with_context(|| format!("{} needs Rust's target {target}; run `rushlight setup`", core.name))?;
        let directory = cache_dir().join("runner").join(core.name);
        fs::create_dir_all(&directory).with_context(|| format!("cannot create {}", directory.display()))?;
        // The model and the image have one place here, whoever else is building.
        let lock = File::create(directory.join("lock"))?;
        lock.lock()?;

        let (model, mut features) = self.prepare(&directory)?;
        features.extend(match core.isa {
            Isa::Helium => Some("helium"),
            Isa::Dsp => Some("dsp"),
            Isa::Plain => None,
        });
        let mut cargo = Command::new("cargo");
        cargo.current_dir(sources.join("runner")).args([subcommand[0], "--quiet", "--release", "--locked"]);
        cargo.args(["--target", &target, "--bin", self.binary(), "--target-dir"]).arg(&directory);
        if let Simulator::Fvp { npu, interrupt, sram, sram_end, .. } = core.simulator {
            features.push("real-npu");
            for (name, value) in
                [("ADDRESS", npu), ("INTERRUPT", interrupt), ("SRAM", sram), ("SRAM_END", sram_end)]
            {
                cargo.env(format!("RUSHLIGHT_NPU_{name}"), value.to_string());
            }
        }
        cargo.args(["--features", &features.join(",")]);
        cargo.envs(model.ends_with("small").then_some(("CARGO_PROFILE_RELEASE_OPT_LEVEL", "s")));
        // Panic locations hold paths, which must not make the code's size differ between machines.
        let cargo_home = env::var_os("CARGO_HOME")
            .map_or_else(|| env::home_dir().unwrap_or_default().join(".cargo"), PathBuf::from);
        let remaps = [sources, cargo_home].map(|folder| format!("--remap-path-prefix={}=", folder.display()));
        cargo.env(
            "CARGO_ENCODED_RUSTFLAGS",
            [format!("-Ctarget-cpu={}", core.cpu), remaps.join("\x1f")].join("\x1f"),
        );
        cargo.env("RUSHLIGHT_MODEL", model);
        let address = if let Self::Standalone(Source::At(address)) = self { address } else { 0 };
        cargo.env("RUSHLIGHT_MODEL_ADDRESS", address.to_string());
        let Memory { vectors, code, ram, bulk, bulk_end } = core.memory;
        cargo.env("RUSHLIGHT_MEMORY", format!("{vectors} {code} {ram} {bulk} {}", bulk_end - bulk));
        output_of(cargo.args(&subcommand[1..]))
            .with_context(|| format!("cannot build the runner for {target}"))?;
        let built = directory.join(target).join("release").join(self.binary());
        image.map_or(Ok(()), |image| write_whole(image, &fs::read(built)?))
    }
}
