//! `rushlight run`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rushlight::TensorInfo;
use rushlight_monitor::{Latencies, LinkArgs};

use crate::cores::Place;
use crate::firmware::Firmware;
use crate::job::{Calls, Job, JobArgs, Tensor};
use crate::live::Live;
use crate::session::Session;
use crate::{npu, npy, score, self_test};

#[derive(clap::Args)]
#[command(group = crate::job::link_group())]
#[command(mut_arg("model", |model| model.required(false).required_unless_present("link")))]
pub struct Args {
    #[command(flatten)]
    job: JobArgs,
    /// The folder for output_N.npy; later calls go to call_K in it
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Score a classifier against these true classes. Each input file may then hold many samples.
    #[arg(long, value_name = "LABELS.npy")]
    score: Option<PathBuf>,
    #[command(flatten)]
    link: LinkArgs,
}

impl Args {
    /// The calls to make, and their labels if they are to be scored.
    fn read(&self, inputs: &[TensorInfo], outputs: &[TensorInfo]) -> Result<(Calls, Vec<u32>)> {
        let calls = self.job.inputs.calls(inputs, self.score.is_some())?;
        let labels =
            self.score.as_deref().map(|path| score::labels(path, outputs, calls.len())).transpose()?;
        ensure!(self.output.is_some() || labels.is_some(), "name a folder for the outputs with -o");
        Ok((calls, labels.unwrap_or_default()))
    }

    fn keep(&self, call: usize, outputs: &[Tensor]) -> Result<()> {
        self.output.iter().try_for_each(|folder| {
            let folder = if call == 0 { folder.clone() } else { folder.join(format!("call_{call}")) };
            write(&folder, outputs, self.score.is_none())
        })
    }
}

fn write(folder: &Path, outputs: &[Tensor], is_listed: bool) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for (index, Tensor { info, bytes }) in outputs.iter().enumerate() {
        let path = folder.join(format!("output_{index}.npy"));
        npy::write(&path, info, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        if is_listed {
            println!("{}: {} {:?}", path.display(), info.dtype, info.shape());
        }
    }
    Ok(())
}

pub fn run(args: Args) -> Result<()> {
    if args.link.is_given() {
        return on_board(&args);
    }
    let mut job = Job::without_inputs(&args.job)?;
    if args.job.inputs.inputs.is_empty() && args.output.is_none() && args.score.is_none() {
        let file = job.files.program.whole().clone();
        if let Some(bundle) = rushlight_pte::Bundle::parse(&file)? {
            return self_test::run(job, &bundle, args.job.on);
        }
    }
    let labels;
    (job.calls, labels) = args.read(&job.inputs, &job.outputs)?;
    let results = match args.job.on {
        Place::Host => job.run_on_host()?,
        Place::Core(core) => {
            let loading = if job.npu.is_some() { Firmware::LoadingWithNpu } else { Firmware::Loading(None) };
            Session::new(core, job.baked.as_ref().map_or(loading, Firmware::Baked), job.npu)?
                .run(&job, &[])?
        }
    };
    if job.npu.is_some() && !args.job.on.is_fvp() {
        eprintln!("{}", npu::SIMULATED);
    }
    results.iter().enumerate().try_for_each(|(call, outputs)| args.keep(call, outputs))?;
    args.score.iter().try_for_each(|_| score::print(&results, &labels))
}

fn on_board(args: &Args) -> Result<()> {
    let files = args.job.files.model.is_some().then(|| args.job.files.read()).transpose()?;
    let mut live = Live::connect(&args.link)?;
    files.map(|files| live.bake(&files)).transpose()?;
    let (calls, labels) = args.read(&live.inputs, &live.outputs)?;
    let (mut results, mut latencies) = (Calls::new(), Latencies::default());
    let progress = indicatif::ProgressBar::new(calls.len() as u64);
    for (call, inputs) in calls.iter().enumerate() {
        let called = live
            .call(inputs, labels.get(call).copied(), None)
            .with_context(|| format!("call {call} failed"))?;
        progress.suspend(|| args.keep(call, &called.outputs))?;
        latencies.add(called.ran.cycles);
        results.push(called.outputs);
        progress.inc(1);
    }
    progress.finish_and_clear();
    if let Some(cycles) = latencies.percentiles() {
        println!(
            "On {}, {}",
            live.board.greeting.board,
            cycles.describe(live.board.greeting.cycles_per_second)
        );
    }
    args.score.iter().try_for_each(|_| score::print(&results, &labels))
}
