//! `rushlight bench`: exact counts from one inference on QEMU.

mod cycles;
mod image;
mod npu;
mod operators;

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rushlight::kernels::Operation;
use rushlight::{Isa, Plan, Program};
use rushlight_bake::{Op, Selection};
use serde::Serialize;
use serde_json::json;

use self::image::Image;
use crate::cores::{Core, Place};
use crate::files::Extensions;
use crate::firmware::Firmware;
use crate::job::{Job, JobArgs, run_plan};
use crate::meter::{self, Phase};
use crate::npu::SIMULATED;
use crate::paths::cache_dir;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Figures {
    instructions: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    estimated_cycles: Option<u64>,
    /// Of the NPU's driver and of the simulator behind it. No other count has these.
    #[serde(skip_serializing_if = "Option::is_none")]
    simulated_npu_instructions: Option<u64>,
    load_instructions: u64,
    macs: u64,
    code_bytes: u64,
    model_bytes: u64,
    ram_bytes: u64,
    arena_bytes: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    fast_scratch_bytes: Option<u64>,
    stack_bytes: u64,
    /// The caller's own arrays, which `ram_bytes` leaves out.
    input_bytes: u64,
    operators: Vec<operators::Cost>,
    elf: PathBuf,
}

pub fn run(args: Args) -> Result<()> {
    let mut job = Job::new(&args.job)?;
    job.calls.truncate(1);
    match args.job.on {
        Place::Host => time_on_host(&job, args.json),
        Place::Core(core) => count_on_core(&job, core, args.json),
    }
}

/// The host has no exact counts, so this gives the median time of some inferences.
fn time_on_host(job: &Job, as_json: bool) -> Result<()> {
    job.with_plan(|plan| {
        let (mut times, begun) = (Vec::new(), Instant::now());
        while times.len() < 5 || (times.len() < 1000 && begun.elapsed().as_secs() < 1) {
            let start = Instant::now();
            run_plan(plan, &job.calls, None)?;
            times.push(start.elapsed());
        }
        times.sort();
        let (median, macs, arena_bytes) = (times[times.len() / 2], macs(plan), plan.arena_bytes);
        if as_json {
            println!("{}", json!({ "seconds": median.as_secs_f64(), "macs": macs, "arena_bytes": arena_bytes, "simulated_npu": job.npu.is_some() }));
        } else {
            println!("One inference on the host: {median:.2?}, {macs} multiply-accumulates, {arena_bytes} bytes of arena");
            if job.npu.is_some() {
                println!("{SIMULATED} That time is the simulator's.");
            }
            if job.has_vgf {
                println!("{}", crate::vgf::EMULATED);
            }
        }
        Ok(())
    })
}

fn macs(plan: &Plan) -> u64 {
    plan.kernels.iter().map(|&kernel| Op::of(kernel).macs()).sum()
}

/// One inference on QEMU.
pub struct Counted {
    session: Session,
    elf: Vec<u8>,
    image: Image,
    load_instructions: u64,
    /// What comes before the first step or instruction, and then from each of those to the next.
    pub parts: Vec<Phase>,
    simulated_npu_instructions: Option<u64>,
}

pub fn count(job: &Job, core: &'static Core) -> Result<Counted> {
    ensure!(!Place::Core(core).is_fvp(), "only QEMU counts instructions; use --on cortex-m55");
    // Like a baked image, a loading one has only the model's operators.
    let mut selection = Selection::default();
    job.files.with(&Extensions::default(), |loader, program| selection.add_program(loader, program))?;
    let session = Session::new(
        core,
        job.baked.as_ref().map_or(Firmware::Loading(Some(&selection)), Firmware::Baked),
        job.npu,
    )?;
    let elf = fs::read(session.image())?;
    let image = Image::parse(&elf)?;
    let divider = job.with_plan(|plan| Ok(operators::divider(plan)))?;
    let boundary = job.npu.is_some().then(|| npu::Boundary::of(&image)).transpose()?;
    let marks: Vec<_> = [image.mark]
        .into_iter()
        .chain(image.entries(divider))
        .chain(boundary.iter().flat_map(npu::Boundary::marks))
        .collect();
    session.run(job, &["-plugin", &meter::install(&session, "mark", &marks)?])?;

    // The firmware marks both ends of finding its plan, of preparing it, and of the inference.
    let (mut phases, mut simulated_npu_instructions) = (meter::phases(&session)?, None);
    if let Some(boundary) = &boundary {
        let (kept, taken) = boundary.separate(phases, job.with_plan(|plan| Ok(plan.script.is_none()))?);
        (phases, simulated_npu_instructions) = (kept, Some(taken));
    }
    let ([_, find, _, prepare, _], parts) =
        phases.split_first_chunk().context("the counts are incomplete")?;
    let load_instructions = find.instructions() + prepare.instructions();
    let parts = phases.split_off(phases.len() - parts.len());
    Ok(Counted { session, elf, image, load_instructions, parts, simulated_npu_instructions })
}

fn count_on_core(job: &Job, core: &'static Core, as_json: bool) -> Result<()> {
    let Counted { session, elf, image, load_instructions, parts, simulated_npu_instructions } =
        count(job, core)?;
    let (inference, method) = (
        Phase::joined(&parts),
        Program::parse(&job.files.program.bytes)?.method(&job.method).context("no such method")?,
    );
    let operators =
        job.with_plan(|plan| Ok(operators::costs(&method, plan, parts.get(1..).unwrap_or_default())))?;
    let [arena_bytes, state_bytes, stack_bytes] = session.memory()?.map(u64::from);
    let fast_scratch_bytes = job.with_plan(|plan| Ok(plan.fast_scratch_bytes() as u64))?;

    let mut hasher = DefaultHasher::new();
    hasher.write(&job.files.program.bytes);
    let mode = if job.baked.is_some() { "baked" } else { "loaded" };
    let kept = cache_dir().join("bench").join(format!("{:016x}-{}-{mode}.elf", hasher.finish(), core.name));
    fs::create_dir_all(cache_dir().join("bench"))?;
    fs::write(&kept, &elf)?;

    let figures = Figures {
        instructions: inference.instructions(),
        estimated_cycles: if core.isa == Isa::Helium {
            cycles::estimate(&session, &inference)?
        } else {
            None
        },
        simulated_npu_instructions,
        load_instructions,
        macs: job.with_plan(|plan| Ok(macs(plan)))?,
        code_bytes: image.code_bytes,
        model_bytes: if job.baked.is_some() {
            image.model_bytes
        } else {
            job.files.data.iter().chain([&job.files.program]).map(|file| file.bytes.len() as u64).sum()
        },
        ram_bytes: arena_bytes + fast_scratch_bytes + state_bytes + stack_bytes + image.static_bytes,
        arena_bytes,
        fast_scratch_bytes: job.npu.is_some().then_some(fast_scratch_bytes),
        stack_bytes,
        input_bytes: job.calls[0].iter().map(|tensor| tensor.bytes.len() as u64).sum(),
        operators,
        elf: kept,
    };
    if as_json {
        println!("{}", serde_json::to_string(&figures)?);
    } else {
        println!("One inference, {mode}, on {} as QEMU emulates it", core.name);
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
        ("  fast scratch", figures.fast_scratch_bytes),
        ("  stack", Some(figures.stack_bytes)),
    ];
    for (label, value) in rows.into_iter().filter_map(|(label, value)| Some((label, value?))) {
        println!("  {label:<22} {value:>12}");
    }
    if let Some(instructions) = figures.simulated_npu_instructions {
        println!("{SIMULATED}");
        println!("  These counts leave out the {instructions} instructions of its driver and the simulator.");
        println!("  The stack includes theirs, and the code their decoder of command streams.");
    }
    if !figures.operators.is_empty() {
        println!("Instructions by operator, and for each byte that it writes");
    }
    for operators::Cost { operator, instructions, bytes } in &figures.operators {
        let each =
            if *bytes > 0 { format!("{:.2}", *instructions as f64 / *bytes as f64) } else { String::new() };
        println!(
            "  {instructions:>12} {:>5.1}% {each:>8}  {operator}",
            100.0 * *instructions as f64 / figures.instructions as f64
        );
    }
    println!("Instructions by function");
    for (name, count) in
        image.by_function(inference).into_iter().take_while(|(_, count)| count * 200 >= figures.instructions)
    {
        println!("  {count:>12} {:>5.1}%  {name}", 100.0 * count as f64 / figures.instructions as f64);
    }
    println!("Image: {}", figures.elf.display());
}
