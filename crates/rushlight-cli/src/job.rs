//! A model with its inputs, ready to run on the host or on a core.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use rushlight::{Error, Input, Model, Output, Plan, Program, TensorInfo};
use rushlight_bake::{AlignedBytes, Baked, with_loaded};
use rushlight_pte::Instruction;

use crate::bake::BakeFlags;
use crate::cores::Place;
use crate::files::{Extensions, FileArgs, ModelFiles};
use crate::{npu, npy};

#[derive(clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    files: FileArgs,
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

/// In the shape that it has in one call, and in its dim order.
pub struct Tensor {
    pub info: TensorInfo,
    pub bytes: AlignedBytes,
}

pub type Calls = Vec<Vec<Tensor>>;

pub struct Job {
    pub files: ModelFiles,
    pub method: String,
    /// `None` if the model is to be loaded.
    pub baked: Option<Baked>,
    pub uses_npu: bool,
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
        let files = args.files.read()?;
        let (method, uses_npu, baked) = files.with(&Extensions::default(), |loader, program| {
            let method = method_name(program, args.method.as_deref())?;
            Ok((
                method,
                npu::is_needed(program),
                (!args.loaded)
                    .then(|| rushlight_bake::bake(loader, program, args.flags.options(args.on.isa())))
                    .transpose()?,
            ))
        })?;
        let mut job = Self { files, method, baked, uses_npu, outputs: Vec::new(), calls: Vec::new() };
        let inputs;
        (inputs, job.outputs) = job.with_plan(|plan| Ok((plan.inputs.to_vec(), plan.outputs.to_vec())))?;
        job.calls = read_calls(&args.inputs, &inputs)?;
        Ok(job)
    }

    pub fn with_plan<T>(&self, work: impl FnOnce(&Plan) -> Result<T>) -> Result<T> {
        match &self.baked {
            Some(baked) => {
                baked.method(&self.method).context("no such method")?.with_plan(&baked.weights, work)
            }
            None => self.files.with(&Extensions::default(), |loader, program| {
                with_loaded(loader, program, &self.method, work)
            }),
        }
    }

    /// The operator that an error in a run came from.
    fn culprit(&self, plan: &Plan, error: &anyhow::Error) -> Option<String> {
        let index = match *error.downcast_ref()? {
            Error::Step(step) => plan.steps.get(step)?.instruction.into(),
            Error::Instruction { index, .. } => index,
            _ => return None,
        };
        match Program::parse(&self.files.program.bytes).ok()?.method(&self.method)?.instruction(index).ok()? {
            Instruction::Kernel { operator, .. } => Some(operator.to_string()),
            _ => None,
        }
    }

    pub fn run_on_host(&self) -> Result<Calls> {
        self.with_plan(|plan| {
            run_plan(plan, &self.calls).map_err(|error| match self.culprit(plan, &error) {
                Some(operator) => error.context(operator),
                None => error,
            })
        })
    }
}

/// Makes the calls in order, on one instance.
pub fn run_plan(plan: &Plan, calls: &Calls) -> Result<Calls> {
    npu::install_simulator();
    let mut arena = AlignedBytes::zeroed(plan.arena_bytes);
    let mut model = Model::new(plan, &mut arena)?;
    let call = |tensors: &Vec<Tensor>| {
        let (inputs, shapes): (Vec<_>, Vec<_>) = tensors
            .iter()
            .map(|Tensor { info, bytes }| (Input::from_bytes(info.dtype, bytes), info.shape()))
            .unzip();
        let mut rooms: Vec<_> = plan.outputs.iter().map(|info| AlignedBytes::zeroed(info.bytes())).collect();
        let outputs =
            plan.outputs.iter().zip(&mut rooms).map(|(info, bytes)| Output::from_bytes(info.dtype, bytes));
        model.run_shaped(&inputs, &shapes, &mut outputs.collect::<Vec<_>>())?;
        let result = |(index, room): (usize, &AlignedBytes)| {
            let info = model.output(index)?;
            Some(Tensor { info, bytes: room.get(..info.bytes())?.into() })
        };
        rooms
            .iter()
            .enumerate()
            .map(result)
            .collect::<Option<_>>()
            .context("an output has outgrown its bound")
    };
    calls.iter().map(call).collect()
}
