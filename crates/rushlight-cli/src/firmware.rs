//! Builds the bare-metal runner and runs it on QEMU.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rushlight::{Isa, TensorInfo};
use rushlight_bake::{Baked, Optimize, Selection, selection_source};
use tempfile::TempDir;

use crate::cores::Core;
use crate::job::{Calls, Job, Tensor};
use crate::paths::{cache_dir, source_dir};

pub const QEMU: &str = "qemu-system-arm";

/// Runs a tool to its end, and gives what it printed. A failure's message has its errors.
pub fn output_of(command: &mut Command) -> Result<String> {
    let name = command.get_program().to_string_lossy().into_owned();
    let output =
        command.output().with_context(|| format!("cannot start {name}; `cargo xtask setup` installs it"))?;
    ensure!(
        output.status.success(),
        "{name} failed ({}):\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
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
}

impl Firmware<'_> {
    fn binary(self) -> &'static str {
        if matches!(self, Self::KernelTests) { "kernel-tests" } else { "rushlight-runner" }
    }

    /// Runs a Cargo subcommand on this firmware, and copies the image, if one is wanted.
    pub fn cargo(self, core: &Core, subcommand: &[&str], image: Option<&Path>) -> Result<()> {
        let (kind, small) = match self {
            Self::Baked(baked) if baked.options.optimize == Optimize::Size => ("small", true),
            Self::Baked(_) => ("baked", false),
            Self::Loading(Some(_)) => ("selected", false),
            Self::LoadingWithNpu => ("npu", false),
            Self::Loading(None) | Self::KernelTests => ("loading", false),
        };
        let directory = cache_dir().join("runner").join(core.name);
        fs::create_dir_all(&directory).with_context(|| format!("cannot create {}", directory.display()))?;
        // The model and the image have one place here, whoever else is building.
        let lock = File::create(directory.join("lock"))?;
        lock.lock()?;

        let mut cargo = Command::new("cargo");
        cargo.current_dir(source_dir().join("runner")).arg(subcommand[0]);
        cargo
            .args([
                "--quiet",
                "--release",
                "--locked",
                "--target",
                core.target,
                "--bin",
                self.binary(),
                "--target-dir",
            ])
            .arg(&directory);
        cargo.args(match core.isa {
            Isa::Helium => &["--features", "helium"][..],
            Isa::Dsp => &["--features", "dsp"],
            Isa::Plain => &[],
        });
        match self {
            Self::Baked(baked) => baked.write(&directory.join(kind))?,
            Self::Loading(Some(selection)) => {
                fs::write(directory.join("selected.rs"), selection_source(selection))?;
                cargo.args(["--features", "selected"]);
            }
            Self::Loading(None) | Self::LoadingWithNpu => _ = cargo.args(["--features", "load,dynamic"]),
            Self::KernelTests => {}
        }
        let (is_dynamic, uses_npu) = match self {
            Self::Baked(baked) => (baked.has_script(), baked.uses_npu()),
            Self::Loading(Some(selection)) => (selection.scripts, selection.uses_npu),
            Self::LoadingWithNpu => (false, true),
            Self::Loading(None) | Self::KernelTests => (false, false),
        };
        cargo.args(uses_npu.then_some("--features=ethos-u"));
        cargo.args(is_dynamic.then_some("--features=dynamic"));
        cargo.envs(small.then_some(("CARGO_PROFILE_RELEASE_OPT_LEVEL", "s")));
        // Panic locations hold paths, which must not make the code's size differ between machines.
        let cargo_home = env::var_os("CARGO_HOME")
            .map_or_else(|| env::home_dir().unwrap_or_default().join(".cargo"), PathBuf::from);
        let remaps =
            [source_dir(), cargo_home].map(|folder| format!("--remap-path-prefix={}=", folder.display()));
        cargo.env(
            "CARGO_ENCODED_RUSTFLAGS",
            [format!("-Ctarget-cpu={}", core.name), remaps.join("\x1f")].join("\x1f"),
        );
        cargo.env("RUSHLIGHT_MODEL", directory.join(kind));
        cargo.env("RUSHLIGHT_MEMORY", core.memory.map(|value| value.to_string()).join(" "));
        output_of(cargo.args(&subcommand[1..]))
            .with_context(|| format!("cannot build the runner for {}", core.target))?;
        if let Some(image) = image {
            fs::copy(directory.join(core.target).join("release").join(self.binary()), image)?;
        }
        Ok(())
    }
}

/// An image, in the folder through which it talks to the host.
pub struct Session {
    core: &'static Core,
    directory: TempDir,
}

impl Session {
    pub fn new(core: &'static Core, firmware: Firmware) -> Result<Self> {
        let session = Self { core, directory: tempfile::tempdir()? };
        firmware.cargo(core, &["build"], Some(&session.image()))?;
        Ok(session)
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn image(&self) -> PathBuf {
        self.file("image.elf")
    }

    /// Runs the image until it exits, and gives what it printed.
    pub fn boot(&self, qemu_arguments: &[&str]) -> Result<String> {
        let mut qemu = Command::new(QEMU);
        qemu.current_dir(self.directory.path()).stdin(Stdio::null()).args([
            "-machine",
            self.core.machine,
            "-kernel",
            "image.elf",
        ]);
        qemu.args(["-nodefaults", "-display", "none", "-semihosting-config", "enable=on,target=native"]);
        output_of(qemu.args(qemu_arguments))
    }

    pub fn run(&self, job: &Job, qemu_arguments: &[&str]) -> Result<Calls> {
        let mut inputs = (job.calls.len() as u32).to_le_bytes().to_vec();
        for Tensor { info, bytes } in job.calls.iter().flatten() {
            inputs.extend([bytemuck::cast_slice(info.shape()), &**bytes].concat());
        }
        fs::write(self.file("inputs.bin"), inputs)?;
        fs::write(self.file("method.txt"), &job.method)?;
        if job.baked.is_none() {
            fs::write(self.file("model.pte"), &*job.files.program.bytes)?;
            for (letter, file) in ('a'..).zip(&job.files.data) {
                fs::write(self.file(&format!("{letter}.ptd")), &*file.bytes)?;
            }
        }
        // The firmware has no room for words. If the data is at fault, the host can say how.
        self.boot(qemu_arguments).or_else(|error| job.run_on_host().and(Err(error)))?;

        let outputs = fs::read(self.file("outputs.bin"))?;
        let mut rest = &outputs[..];
        let mut next = |bound: &TensorInfo| {
            let info =
                bound.with_shape(&bytemuck::pod_collect_to_vec(rest.split_off(..4 * bound.shape().len())?));
            Some(Tensor { info, bytes: rest.split_off(..info.bytes())?.into() })
        };
        let calls = job.calls.iter().map(|_| job.outputs.iter().map(&mut next).collect());
        calls.collect::<Option<_>>().context("the firmware wrote too little")
    }
}
