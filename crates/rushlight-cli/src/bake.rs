//! `rushlight bake`, and the options that other subcommands share with it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;
use rushlight::Isa;
use rushlight_bake::{Optimize, Options};
use rushlight_pte::Bundle;

use crate::cores::Core;
use crate::files::{Extensions, FileArgs};
use crate::npu::NpuFlags;
use crate::update::Provision;

#[derive(Clone, Copy, Default, ValueEnum)]
enum Goal {
    #[default]
    Speed,
    Size,
}

#[derive(clap::Args, Clone, Copy, Default)]
#[group(id = "baking")]
pub struct BakeFlags {
    /// What baking favours
    #[arg(long, value_enum, default_value_t)]
    optimize: Goal,
    /// Take and give int8, leaving the quantising to the caller
    #[arg(long)]
    int8_io: bool,
}

impl BakeFlags {
    pub fn options(self, isa: Isa) -> Options {
        let optimize = match self.optimize {
            Goal::Speed => Optimize::Speed,
            Goal::Size => Optimize::Size,
        };
        Options { isa, optimize, int8_io: self.int8_io }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Kernels {
    Helium,
    Dsp,
    Plain,
}

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    extensions: Extensions,
    /// The core that the firmware is for, such as cortex-m55
    #[arg(long, value_parser = Core::named, required_unless_present = "isa")]
    core: Option<&'static Core>,
    /// The kernels that the firmware has, if not the core's best
    #[arg(long, value_enum)]
    isa: Option<Kernels>,
    #[command(flatten)]
    flags: BakeFlags,
    #[command(flatten)]
    npu: NpuFlags,
    #[command(flatten)]
    updates: Provision,
    /// A name to put in all that model.h defines, for one model among several
    #[arg(long, value_parser = identifier)]
    name: Option<String>,
    /// Add this many bytes to the stack that it states, for code around the call
    #[arg(long, value_name = "BYTES", default_value_t)]
    spare_stack: u16,
    /// Also write a bundle's test cases, as self_test.rs
    #[arg(long)]
    self_test: bool,
    /// The folder for model.rs, model.bin and model.h
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

fn identifier(name: &str) -> Result<String, &'static str> {
    let is_valid = !name.is_empty() && name.chars().all(|each| each.is_ascii_alphanumeric() || each == '_');
    is_valid.then(|| name.into()).ok_or("use only letters, digits and underscores")
}

pub fn run(args: Args) -> Result<()> {
    let isa = match args.isa {
        Some(Kernels::Helium) => Isa::Helium,
        Some(Kernels::Dsp) => Isa::Dsp,
        Some(Kernels::Plain) => Isa::Plain,
        None => args.core.map_or(Isa::Plain, |core| core.isa),
    };
    let files = args.files.read()?;
    files.with(&args.extensions, |loader, program| {
        crate::vgf::refuse_for_firmware(loader, program)?;
        let mut baked = rushlight_bake::bake(&args.npu.apply(loader), program, args.flags.options(isa))?;
        baked.spare_stack_bytes = args.spare_stack.into();
        args.updates.write(&mut baked, &args.npu, &args.output)?;
        baked.write(&args.output)?;
        if args.self_test {
            let bundle =
                Bundle::parse(files.program.whole())?.context("a self-test needs a bundle (.bpte)")?;
            crate::paths::write_whole(
                &args.output.join("self_test.rs"),
                baked.self_test_source(&bundle)?.as_bytes(),
            )?;
        }
        if let Some(name) = &args.name {
            crate::paths::write_whole(&args.output.join("model.h"), baked.named_header(name).as_bytes())?;
        }
        print!("{}", baked.report(program));
        Ok(())
    })
}
