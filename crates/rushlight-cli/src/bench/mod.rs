//! `rushlight bench`: exact counts from one inference on QEMU.

mod cycles;
mod image;

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;

use anyhow::{Context, Result};
use rushlight::Isa;
use rushlight::kernels::Operation;
use serde::{Deserialize, Serialize};

use self::image::Image;
use crate::cores::Core;
use crate::firmware::Session;
use crate::job::{Job, JobArgs};
use crate::meter::{self, Phase};
use crate::paths::cache_dir;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// The core for QEMU to emulate, such as cortex-m55
    #[arg(long, value_name = "CORE", value_parser = Core::named)]
    on: &'static Core,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Figures {
    pub instructions: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_cycles: Option<u64>,
    pub load_instructions: u64,
    pub macs: u64,
    pub code_bytes: u64,
    pub model_bytes: u64,
    pub ram_bytes: u64,
    pub arena_bytes: u64,
    pub stack_bytes: u64,
    /// The caller's own arrays, which `ram_bytes` leaves out.
    pub input_bytes: u64,
    pub elf: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let mut job = Job::new(&args.job, args.on.isa)?;
    job.calls.truncate(1);
    let session = Session::for_job(args.on, &job)?;
    let elf = fs::read(session.image())?;
    let image = Image::parse(&elf)?;
    session.run(&job, &["-plugin", &meter::install(&session, "mark", image.mark)?])?;

    // The firmware marks both ends of finding its plan, of preparing it, and of the inference.
    let [_, find, _, prepare, _, inference]: [Phase; 6] =
        meter::phases(&session)?.try_into().ok().context("the counts are incomplete")?;
    let memory: [u32; 3] = bytemuck::try_pod_read_unaligned(&fs::read(session.file("memory.bin"))?)
        .ok()
        .context("the sizes are incomplete")?;
    let [arena_bytes, state_bytes, stack_bytes] = memory.map(u64::from);

    let mut hasher = DefaultHasher::new();
    hasher.write(&job.file.bytes);
    let mode = if job.baked.is_some() { "baked" } else { "loaded" };
    let kept =
        cache_dir().join("bench").join(format!("{:016x}-{}-{mode}.elf", hasher.finish(), args.on.name));
    fs::create_dir_all(cache_dir().join("bench"))?;
    fs::write(&kept, &elf)?;

    let figures = Figures {
        instructions: inference.instructions(),
        estimated_cycles: if args.on.isa == Isa::Helium {
            cycles::estimate(&session, &inference)?
        } else {
            None
        },
        load_instructions: find.instructions() + prepare.instructions(),
        macs: job.with_plan(|plan| Ok(plan.kernels.iter().map(Operation::macs).sum()))?,
        code_bytes: image.code_bytes,
        model_bytes: if job.baked.is_some() { image.model_bytes } else { job.file.bytes.len() as u64 },
        ram_bytes: arena_bytes + state_bytes + stack_bytes + image.static_bytes,
        arena_bytes,
        stack_bytes,
        input_bytes: job.calls[0].iter().map(|bytes| bytes.len() as u64).sum(),
        elf: kept,
    };
    if args.json {
        println!("{}", serde_json::to_string(&figures)?);
    } else {
        println!("One inference, {mode}, on {} as QEMU emulates it", args.on.name);
        print(&figures, &image, &inference);
    }
    Ok(())
}

fn print(figures: &Figures, image: &Image, inference: &Phase) {
    let rows = [
        ("instructions", Some(figures.instructions)),
        ("estimated cycles", figures.estimated_cycles),
        ("multiply-accumulates", Some(figures.macs)),
        ("instructions to load", Some(figures.load_instructions)),
        ("code bytes", Some(figures.code_bytes)),
        ("model bytes", Some(figures.model_bytes)),
        ("RAM bytes", Some(figures.ram_bytes)),
        ("  arena", Some(figures.arena_bytes)),
        ("  stack", Some(figures.stack_bytes)),
    ];
    for (label, value) in rows.into_iter().filter_map(|(label, value)| Some((label, value?))) {
        println!("  {label:<22} {value:>12}");
    }
    println!("Instructions by function");
    for (name, count) in
        image.by_function(inference).into_iter().take_while(|(_, count)| count * 200 >= figures.instructions)
    {
        println!("  {count:>12} {:>5.1}%  {name}", 100.0 * count as f64 / figures.instructions as f64);
    }
    println!("Image: {}", figures.elf.display());
}
