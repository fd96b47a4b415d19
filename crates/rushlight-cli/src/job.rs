//! A model with its inputs, ready to run on the host or on a core.

use anyhow::{Context, Result};
use rushlight::ethosu::Variant;
use rushlight::load::Loader;
use rushlight::{Error, Input, Model, Output, Plan, Program, TensorInfo, Tracer};
use rushlight_bake::{AlignedBytes, Baked, with_loaded};
use rushlight_pte::Instruction;

use crate::bake::BakeFlags;
use crate::cores::Place;
use crate::files::{Extensions, FileArgs, ModelFiles};
use crate::inputs::InputArgs;
use crate::{npu, vgf};

#[derive(clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    pub files: FileArgs,
    #[command(flatten)]
    pub inputs: InputArgs,
    /// host, or a core to simulate, such as cortex-m55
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
    pub npu: Option<Variant>,
    pub has_vgf: bool,
    pub inputs: Vec<TensorInfo>,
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

/// The ways to reach a live board, whose build has made the other choices.
pub fn link_group() -> clap::ArgGroup {
    clap::ArgGroup::new("link").conflicts_with_all(["on", "method", "loaded", "baking"])
}

impl Job {
    pub fn new(args: &JobArgs) -> Result<Self> {
        let job = Self::without_inputs(args)?;
        Ok(Self { calls: args.inputs.calls(&job.inputs, false)?, ..job })
    }

    pub fn without_inputs(args: &JobArgs) -> Result<Self> {
        let files = args.files.read()?;
        let (method, baked) = files.with(&Extensions::default(), |loader, program| {
            if !matches!(args.on, Place::Host) {
                vgf::refuse_for_firmware(loader, program)?;
            }
            let options = args.flags.options(args.on.isa());
            let bake = || vgf::on_host(loader, |loader| rushlight_bake::bake(loader, program, options));
            Ok((method_name(program, args.method.as_deref())?, (!args.loaded).then(bake).transpose()?))
        })?;
        Self::of(files, method, baked)
    }

    pub fn of(files: ModelFiles, method: String, baked: Option<Baked>) -> Result<Self> {
        let npu = files.npu()?;
        let has_vgf =
            files.with(&Extensions::default(), |loader, program| Ok(vgf::is_needed(loader, program)))?;
        let job = Self {
            files,
            method,
            baked,
            npu,
            has_vgf,
            inputs: Vec::new(),
            outputs: Vec::new(),
            calls: Vec::new(),
        };
        let (inputs, outputs) = job.with_plan(|plan| Ok((plan.inputs.to_vec(), plan.outputs.to_vec())))?;
        Ok(Self { inputs, outputs, ..job })
    }

    pub fn with_plan<T>(&self, work: impl FnOnce(&Plan) -> Result<T>) -> Result<T> {
        match &self.baked {
            Some(baked) => {
                baked.method(&self.method).context("no such method")?.with_plan(&baked.weights, work)
            }
            None => self.with_program(|loader, program| with_loaded(loader, program, &self.method, work)),
        }
    }

    /// Gives `work` a loader that has all that runs on the host.
    pub fn with_program<T>(&self, work: impl FnOnce(&Loader, &Program) -> Result<T>) -> Result<T> {
        self.files.with(&Extensions::default(), |loader, program| {
            vgf::on_host(loader, |loader| work(loader, program))
        })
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
            run_plan(plan, &self.calls, None).map_err(|error| match self.culprit(plan, &error) {
                Some(operator) => error.context(operator),
                None => error,
            })
        })
    }
}

/// Makes the calls in order, on one instance.
pub fn run_plan(plan: &Plan, calls: &[Vec<Tensor>], mut tracer: Option<&mut dyn Tracer>) -> Result<Calls> {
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
        let outputs = &mut outputs.collect::<Vec<_>>();
        match &mut tracer {
            Some(tracer) => model.run_traced(&inputs, &shapes, outputs, *tracer)?,
            None => model.run_shaped(&inputs, &shapes, outputs)?,
        }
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
