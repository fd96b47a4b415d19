//! `rushlight runner`: builds the standalone firmware, and starts it.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use rushlight::ethosu::Variant;
use rushlight_bake::bake;
use rushlight_pte::Bundle;

use crate::bake::BakeFlags;
use crate::cores::{self, Core};
use crate::files::{Extensions, FileArgs, ModelFiles};
use crate::firmware::{Firmware, Source};
use crate::session::Session;
use crate::vgf;

#[derive(clap::Args)]
#[command(mut_arg("model", |model| model.index(1).required(false).help("A .pte or .bpte file to bake in")))]
pub struct Args {
    #[command(flatten)]
    files: FileArgs,
    /// The core to build for
    #[arg(long, value_name = "CORE", value_parser = Core::named, default_value = "cortex-m55")]
    on: &'static Core,
    /// Find the model at this address, in place of baking one in or reading the file that -m names
    #[arg(long, value_name = "ADDRESS", value_parser = cores::address, conflicts_with = "model", requires = "output")]
    at: Option<u32>,
    #[command(flatten)]
    flags: BakeFlags,
    /// Write the firmware here, and do not start it
    #[arg(short, long, value_name = "FILE.elf")]
    output: Option<PathBuf>,
    /// Start it on the core's simulator with these, such as -m model.pte -i in.bin -o out
    #[arg(index = 2, last = true, conflicts_with = "output")]
    arguments: Vec<String>,
}

/// The NPU that the firmware's arguments need. A file that cannot be read is for the firmware to refuse.
fn npu_of(arguments: &[String]) -> Result<Option<Variant>> {
    let values =
        |option| arguments.windows(2).filter(move |pair| pair[0] == option).map(|pair| (&pair[1]).into());
    let files = FileArgs { model: values("-m").next_back(), data: values("--data").collect() }.read();
    let Ok((npu, files)) = files.and_then(|files| Ok((files.npu()?, files))) else { return Ok(None) };
    files.with(&Extensions::default(), vgf::refuse_for_firmware)?;
    Ok(npu)
}

pub fn run(args: Args) -> Result<ExitCode> {
    let files = args.files.model.is_some().then(|| args.files.read()).transpose()?;
    let options = args.flags.options(args.on.isa);
    let bake = |files: &ModelFiles| {
        files.with(&Extensions::default(), |loader, program| {
            vgf::refuse_for_firmware(loader, program)?;
            bake(loader, program, options)
        })
    };
    let baked = files.as_ref().map(bake).transpose()?;
    let bundle = files.as_ref().map(|files| Bundle::parse(files.program.whole())).transpose()?.flatten();
    let memory = &args.on.memory;
    let source = match (&baked, args.at) {
        (Some(baked), _) => Source::Baked(baked, bundle.as_ref()),
        (None, Some(address)) => {
            ensure!(
                (memory.bulk..memory.bulk_end).contains(&address) && address.is_multiple_of(32),
                "on {} the address must be a multiple of 32, from {:#x} to below {:#x}",
                args.on.name,
                memory.bulk,
                memory.bulk_end
            );
            Source::At(address)
        }
        (None, None) => Source::Semihosting,
    };
    if let Some(output) = &args.output {
        Firmware::Standalone(source).cargo(args.on, &["build"], Some(output))?;
        println!("{}: the runner for {}", output.display(), args.on.name);
        return Ok(ExitCode::SUCCESS);
    }
    ensure!(
        baked.is_some() || !args.arguments.is_empty(),
        "give a model to bake in, -o for the firmware, or its arguments: rushlight runner -- -m model.pte"
    );
    let npu = files.as_ref().map_or_else(|| npu_of(&args.arguments), ModelFiles::npu)?;
    let session = Session::new(args.on, Firmware::Standalone(source), npu)?;
    let mut command = session.machine.command(&session.image(), &args.arguments)?;
    let status = command.status().context("cannot start the simulator")?;
    Ok((status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8).into())
}
