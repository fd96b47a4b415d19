//! A model with its inputs, ready to run on the host or on a core.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rushlight::{Input, Model, Op, Output, Plan, Program, TensorInfo};
use rushlight_bake::{AlignedBytes, Baked, with_loaded};

use crate::bake::{BakeFlags, ModelFile};
use crate::cores::Place;
use crate::npy;

#[derive(clap::Args)]
pub struct JobArgs {
    /// A .pte file
    model: PathBuf,
    /// A .npy file for each of the model's inputs; further sets make further calls
    #[arg(short, long = "input", value_name = "FILE")]
    inputs: Vec<PathBuf>,
    /// host, or a core for QEMU to emulate, such as cortex-m55
    #[arg(long, value_name = "WHERE", value_parser = Place::named, default_value = "host")]
    pub on: Place,
    /// The method to call [default: forward, or else the first]
    #[arg(long)]
    method: Option<String>,
    /// Load the file at run time instead of baking it
    #[arg(long, conflicts_with = "baking")]
    loaded: bool,
    #[command(flatten)]
    flags: BakeFlags,
}

/// Each call's tensors, in their dim order.
pub type Calls = Vec<Vec<AlignedBytes>>;

pub struct Job {
    pub file: ModelFile,
    pub method: String,
    /// `None` if the model is to be loaded.
    pub baked: Option<Baked>,
    pub outputs: Vec<TensorInfo>,
    pub calls: Calls,
}

fn method_name(program: &Program, wanted: Option<&str>) -> Result<String> {
    let names = || program.methods().map(|method| method.name()).collect::<Vec<_>>();
    let method = match wanted {
        Some(name) => {
            program.method(name).with_context(|| format!("it has no method {name:?}, only {:?}", names()))?
        }
        None => program.default_method().context("it has no methods")?,
    };
    Ok(method.name().into())
}

fn read_calls(paths: &[PathBuf], infos: &[TensorInfo]) -> Result<Calls> {
    if infos.is_empty() && paths.is_empty() {
        return Ok(vec![Vec::new()]);
    }
    ensure!(
        !paths.is_empty() && paths.len().is_multiple_of(infos.len()),
        "the model has {} input(s), and {} file(s) were given; give one -i for each input of each call",
        infos.len(),
        paths.len()
    );
    let read = |(index, (path, info)): (usize, (&PathBuf, &TensorInfo))| {
        npy::read(path, info).with_context(|| format!("{} cannot be input {index}", path.display()))
    };
    paths.chunks(infos.len()).map(|paths| paths.iter().zip(infos).enumerate().map(read).collect()).collect()
}

impl Job {
    pub fn new(args: &JobArgs) -> Result<Self> {
        let file = ModelFile::read(&args.model)?;
        let (method, baked) = file.with(|program| {
            let method = method_name(program, args.method.as_deref())?;
            Ok((
                method,
                (!args.loaded)
                    .then(|| rushlight_bake::bake(program, args.flags.options(args.on.isa())))
                    .transpose()?,
            ))
        })?;
        let mut job = Self { file, method, baked, outputs: Vec::new(), calls: Vec::new() };
        let inputs;
        (inputs, job.outputs) = job.with_plan(|plan| Ok((plan.inputs.to_vec(), plan.outputs.to_vec())))?;
        job.calls = read_calls(&args.inputs, &inputs)?;
        Ok(job)
    }

    pub fn with_plan<T>(&self, work: impl FnOnce(&Plan<Op>) -> Result<T>) -> Result<T> {
        match &self.baked {
            Some(baked) => work(&baked.method(&self.method).context("no such method")?.plan(&baked.weights)),
            None => self.file.with(|program| with_loaded(program, &self.method, work)),
        }
    }

    pub fn run_on_host(&self) -> Result<Calls> {
        self.with_plan(|plan| run_plan(plan, &self.calls))
    }
}

/// Makes the calls in order, on one instance.
pub fn run_plan(plan: &Plan<Op>, calls: &Calls) -> Result<Calls> {
    let mut arena = AlignedBytes::zeroed(plan.arena_bytes);
    let mut model = Model::new(plan, &mut arena)?;
    let call = |inputs: &Vec<AlignedBytes>| {
        let inputs: Vec<_> = plan
            .inputs
            .iter()
            .zip(inputs)
            .map(|(info, bytes)| Input::from_bytes(info.dtype, bytes))
            .collect();
        let mut results: Vec<_> =
            plan.outputs.iter().map(|info| AlignedBytes::zeroed(info.bytes())).collect();
        let outputs =
            plan.outputs.iter().zip(&mut results).map(|(info, bytes)| Output::from_bytes(info.dtype, bytes));
        model.run(&inputs, &mut outputs.collect::<Vec<_>>())?;
        Ok(results)
    };
    calls.iter().map(call).collect()
}
