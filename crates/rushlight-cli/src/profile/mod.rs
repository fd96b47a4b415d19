//! `rushlight profile`: what each operator of one inference costs.

mod arena;
mod etdump;
mod intermediates;
mod page;
mod report;
mod trace;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rushlight::Program;
use rushlight_monitor::LinkArgs;
use rushlight_pte::Instruction;
use rushlight_wire::NpuCounts;

use self::report::{Operator, Profile, Span, Unit};
use self::trace::Part;
use crate::cores::{Core, Place};
use crate::job::{Job, JobArgs, Tensor};
use crate::live::Live;
use crate::npu::SIMULATED;
use crate::paths::write_whole;
use crate::{bench, npy};

#[derive(clap::Args)]
#[command(group = crate::job::link_group(), mut_arg("on", |on| on.default_value("cortex-m55")))]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// Write a page with the timeline and a map of the arena
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write an ETDump for ExecuTorch's Inspector
    #[arg(long, value_name = "FILE")]
    etdump: Option<PathBuf>,
    /// Add each operator's results to the ETDump, with their bytes in this file
    #[arg(long, value_name = "FILE", requires = "etdump")]
    debug_buffer: Option<PathBuf>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    link: LinkArgs,
}

/// What a place has measured.
struct Timing {
    place: String,
    unit: Unit,
    cycles_per_second: Option<u32>,
    /// For each part that ran.
    times: Vec<u64>,
    npu: Option<NpuCounts>,
    notes: Vec<String>,
}

impl Timing {
    fn new(place: String, unit: Unit, times: Vec<u64>) -> Self {
        Self { place, unit, cycles_per_second: None, times, npu: None, notes: Vec::new() }
    }
}

fn on_host(job: &Job, parts: &[Part]) -> Timing {
    let times = parts.iter().map(|part| part.time.as_nanos() as u64).collect();
    let mut notes = Vec::from_iter(job.npu.map(|_| format!("{SIMULATED} Its time is the simulator's.")));
    notes.extend(job.has_vgf.then(|| crate::vgf::EMULATED.into()));
    Timing { notes, ..Timing::new("the host".into(), Unit::Nanoseconds, times) }
}

fn on_core(job: &Job, core: &'static Core, parts: &[Part]) -> Result<Timing> {
    let mut times: Vec<_> = bench::count(job, core)?.parts.iter().map(|phase| phase.instructions()).collect();
    ensure!(times.len() == parts.len() + 1, "the core took another way through the model than the host");
    // Checking the tensors counts towards the first part.
    let before = times.remove(0);
    times.iter_mut().take(1).for_each(|first| *first += before);
    let notes = Vec::from_iter(
        job.npu.map(|_| format!("{SIMULATED} These are the CPU's instructions, outside its driver.")),
    );
    Ok(Timing {
        notes,
        ..Timing::new(format!("{}, as QEMU emulates it", core.name), Unit::Instructions, times)
    })
}

fn on_board(job: &Job, live: &mut Live, parts: &[Part]) -> Result<Timing> {
    let called = live.call(&job.calls[0], None, Some(job.with_plan(|plan| Ok(plan.parts()))?))?;
    // The board has only a total for the turns of a loop, which are shown as equal.
    let mut left: Vec<(u64, u64)> = called.profile.iter().map(|&cycles| (cycles.into(), 0)).collect();
    parts.iter().for_each(|part| left[part.index].1 += 1);
    let turn = |part: &Part| {
        let (cycles, turns) = &mut left[part.index];
        let share = *cycles / *turns;
        (*cycles, *turns) = (*cycles - share, *turns - 1);
        share
    };
    let times = parts.iter().map(turn).collect();
    ensure!(
        left.iter().all(|&(cycles, _)| cycles == 0),
        "the board took another way through the model than the host"
    );
    let (greeting, npu) = (&live.board.greeting, called.ran.npu);
    Ok(Timing {
        cycles_per_second: Some(greeting.cycles_per_second).filter(|&rate| rate > 0),
        npu,
        notes: Vec::from_iter(
            npu.filter(|npu| npu.is_simulated).map(|_| format!("{SIMULATED} It counts only jobs.")),
        ),
        ..Timing::new(greeting.board.clone(), Unit::Cycles, times)
    })
}

/// Each operator and delegate call, by its instruction, and whether it is the latter.
fn operator_names(job: &Job) -> Result<Vec<(usize, String, bool)>> {
    let method = Program::parse(&job.files.program.bytes)?.method(&job.method).context("no such method")?;
    let name = |(index, instruction)| match instruction {
        Ok(Instruction::Kernel { operator, .. }) => Some((index, operator.to_string(), false)),
        Ok(Instruction::Delegate { delegate, .. }) => Some((index, delegate.backend.into(), true)),
        _ => None,
    };
    Ok(method.instructions().enumerate().filter_map(name).collect())
}

fn assemble(job: &Job, parts: &[Part], timing: Timing, names: &[(usize, String, bool)]) -> Result<Profile> {
    let Timing { place, unit, cycles_per_second, times, npu, notes } = timing;
    let (arena_bytes, blocks) = job.with_plan(|plan| Ok((plan.arena_bytes, arena::blocks(plan, parts))))?;
    let name = |instruction| {
        let found = names.binary_search_by_key(&instruction, |name| name.0).map(|found| &names[found]);
        found.map_or(("control flow", false), |name| (name.1.as_str(), name.2))
    };
    // A TOSA delegate is a whole network, so each of its kernels has a line.
    let key = |part: &Part| {
        (
            part.instruction,
            part.kernel
                .filter(|_| name(part.instruction).0 == rushlight_tosa::BACKEND)
                .map(|kernel| kernel.0),
        )
    };
    let mut operators = BTreeMap::new();
    for ((part, time), in_use) in parts.iter().zip(&times).zip(arena::in_use(&blocks, parts.len())) {
        let operator = operators.entry(key(part)).or_insert_with_key(|&(instruction, kernel)| {
            let (name, is_delegate) = name(instruction);
            let name =
                kernel.and(part.kernel).map_or(name.into(), |(_, op)| format!("{name}: {}", op.label()));
            Operator { instruction, name, is_delegate, time: 0, macs: 0, arena_bytes: 0 }
        });
        (operator.time, operator.macs) = (operator.time + time, operator.macs + part.macs);
        operator.arena_bytes = operator.arena_bytes.max(in_use);
    }
    let ((keys, operators), mut total): ((Vec<_>, Vec<_>), _) = (operators.into_iter().unzip(), 0);
    let span = |(part, time): (&Part, u64)| {
        total += time;
        Span { operator: keys.partition_point(|&other| other < key(part)), start: total - time, end: total }
    };
    let spans = parts.iter().zip(times).map(span).collect();
    let model = job.files.program.path.file_name().unwrap_or_default().to_string_lossy().into();
    let method = job.method.clone();
    Ok(Profile {
        model,
        method,
        place,
        unit,
        cycles_per_second,
        total,
        arena_bytes,
        operators,
        npu,
        notes,
        spans,
        blocks,
    })
}

pub fn run(args: Args) -> Result<()> {
    let (mut job, live) = if args.link.is_given() {
        let (files, live) = (args.job.files.read()?, Live::connect(&args.link)?);
        let baked = live.bake(&files)?;
        (Job::of(files, baked.methods[0].name.clone(), Some(baked))?, Some(live))
    } else {
        (Job::without_inputs(&args.job)?, None)
    };
    let has_inputs = !args.job.inputs.inputs.is_empty() || job.inputs.is_empty();
    job.calls = if has_inputs {
        args.job.inputs.calls(&job.inputs, false)?
    } else {
        let zeros = job.inputs.iter().map(|info| npy::from_logical(*info, &vec![0; info.bytes()]));
        vec![zeros.collect::<Result<Vec<Tensor>>>()?]
    };
    ensure!(job.calls.len() == 1, "a profile is of one call, and the inputs make {}", job.calls.len());

    let repeats = if live.is_none() && matches!(args.job.on, Place::Host) { 7 } else { 1 };
    let parts = job.with_plan(|plan| trace::parts(plan, &job.calls, repeats))?;
    let mut timing = match (live, args.job.on) {
        (Some(mut live), _) => on_board(&job, &mut live, &parts)?,
        (None, Place::Core(core)) => on_core(&job, core, &parts)?,
        (None, Place::Host) => on_host(&job, &parts),
    };
    timing.notes.extend((!has_inputs).then(|| "The inputs were zeros; give your own with -i.".into()));
    let names = operator_names(&job)?;
    let profile = assemble(&job, &parts, timing, &names)?;
    if let Some(path) = &args.html {
        write_whole(path, page::render(&profile).as_bytes())?;
    }
    if let Some(path) = &args.etdump {
        let tensors = args.debug_buffer.as_ref().map(|_| intermediates::collect(&job)).transpose()?;
        let [dump, debug_buffer] = etdump::write(&profile, &names, &tensors.unwrap_or_default())?;
        write_whole(path, &dump)?;
        args.debug_buffer.iter().try_for_each(|path| write_whole(path, &debug_buffer))?;
    }
    // Last, so that a reader that leaves early costs no file.
    let text = if args.json { serde_json::to_string(&profile)? + "\n" } else { profile.to_string() };
    Ok(io::stdout().write_all(text.as_bytes())?)
}
