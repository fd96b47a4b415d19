//! Bakes an ExecuTorch program: folds and fuses its operators, packs its weights, plans its memory
//! again, and prints the result as Rust constants that name only the kernels used.

mod cargo;
mod cost;
mod emit;
mod graph;
mod header;
mod memory;
mod op;
mod passes;
mod report;
mod script;
mod selection;
mod self_test;
mod unroll;
mod update;
mod weights;

use std::mem::MaybeUninit;

use anyhow::{Context, Result, anyhow, ensure};
pub use rushlight::Isa;
use rushlight::kernels::{Kernel, NpuJob, Operation};
use rushlight::load::{Loader, Missing};
use rushlight::{Origin, Plan, Program, State, StateTensor, Step, TensorInfo};

pub use crate::cargo::bake_for_cargo;
pub use crate::emit::selection_source;
use crate::graph::Graph;
pub use crate::op::Op;
pub use crate::report::{Placement, owner, placements};
pub use crate::script::BakedScript;
pub use crate::selection::Selection;
pub use crate::update::{Catalogue, Compiled, interface_tensors};
pub use crate::weights::AlignedBytes;
use crate::weights::Weights;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Optimize {
    /// Gives up a little speed only for much less RAM.
    #[default]
    Speed,
    /// Unrolls nothing, and trades speed for RAM more readily.
    Size,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub isa: Isa,
    pub optimize: Optimize,
    /// Drops the quantising of inputs and the dequantising of outputs, so that callers use int8.
    pub int8_io: bool,
}

impl Options {
    /// For speed, with the model's own inputs and outputs.
    pub const fn new(isa: Isa) -> Self {
        Self { isa, optimize: Optimize::Speed, int8_io: false }
    }
}

pub struct Method {
    pub name: String,
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
    pub arena_bytes: usize,
    pub kernels: Vec<Op>,
    pub steps: Vec<Step>,
    pub state: Vec<StateTensor>,
    pub shared_bytes: usize,
    pub script: Option<BakedScript>,
}

pub struct Baked {
    pub options: Options,
    /// The default method comes first.
    pub methods: Vec<Method>,
    pub weights: AlignedBytes,
    /// For the link, and for the models that may replace it.
    pub spare_stack_bytes: usize,
}

/// Lowers a method as a device would, and hands the plan to `use_plan`.
pub fn with_loaded<T>(
    loader: &Loader,
    program: &Program,
    method: &str,
    use_plan: impl FnOnce(&Plan) -> Result<T>,
) -> Result<T> {
    let needed = loader.memory_needed(program, method).map_err(|error| anyhow!("{error}"))?;
    let mut memory = vec![MaybeUninit::uninit(); needed];
    use_plan(&loader.load(program, method, &mut memory).map_err(|error| anyhow!("{error}"))?)
}

/// Bakes every method of a program.
pub fn bake(loader: &Loader, program: &Program, options: Options) -> Result<Baked> {
    let missing = program.methods().filter_map(|method| Missing::of(method, loader.operators));
    let missing: Vec<_> = missing.map(|missing| missing.to_string()).collect();
    ensure!(missing.is_empty(), missing.join("\n"));
    let default = program.default_method().context("the program has no methods")?;
    let others = program.methods().filter(|method| method.name() != default.name());

    let (mut methods, mut weights) = (Vec::new(), Weights::default());
    for method in [default].into_iter().chain(others) {
        methods.push(with_loaded(loader, program, method.name(), |plan| {
            if plan.script.is_some() {
                return script::bake(&method, plan, &options, &mut weights);
            }
            let mut graph = Graph::new(plan)?;
            passes::run(&mut graph, &options)?;
            memory::plan(plan.name, &graph, &options, &mut weights)
        })?);
    }
    let baked = Baked { options, methods, weights: weights.finish(), spare_stack_bytes: 0 };
    ensure!(
        baked.methods.iter().all(|method| method.is_sound(&baked.weights, options.isa)),
        "baking made an unsound plan"
    );
    Ok(baked)
}

impl Method {
    /// Hands `use_plan` a plan that the host can run.
    pub fn with_plan<T>(&self, weights: &[u8], use_plan: impl FnOnce(&Plan) -> T) -> T {
        let kernels: Vec<_> = self.kernels.iter().map(|op| op as &dyn Kernel).collect();
        let (state, script) =
            (State::new(&self.state, self.shared_bytes), self.script.as_ref().map(BakedScript::borrowed));
        use_plan(&Plan {
            name: &self.name,
            inputs: &self.inputs,
            outputs: &self.outputs,
            arena_bytes: self.arena_bytes,
            kernels: &kernels,
            steps: &self.steps,
            constants: &[weights],
            state: Some(&state).filter(|state| state.bytes > 0),
            script: script.as_ref(),
            stored: None,
        })
    }

    pub fn state_bytes(&self) -> usize {
        State::new(&self.state, self.shared_bytes).bytes
    }

    pub fn jobs(&self) -> impl Iterator<Item = &NpuJob> {
        self.kernels.iter().filter_map(Op::as_npu_job)
    }

    /// Holds every step against its kernel, and against the memory that it names.
    fn is_sound(&self, weights: &[u8], isa: Isa) -> bool {
        let fits =
            |step: &Step| self.kernels.get(usize::from(step.kernel)).is_some_and(|op| step.fits(op, isa));
        self.with_plan(weights, |plan| self.steps.iter().all(|step| fits(step) && plan.holds(step)))
    }
}

impl Baked {
    pub fn method(&self, name: &str) -> Option<&Method> {
        self.methods.iter().find(|method| method.name == name)
    }

    /// How much of the arena's start some method needs left alone between its calls.
    pub fn state_bytes(&self) -> usize {
        self.methods.iter().map(Method::state_bytes).max().unwrap_or(0)
    }

    pub fn origin(&self) -> Origin {
        let mut digest = crc32fast::Hasher::new();
        digest.update(&self.weights);
        for Method { kernels, steps, inputs, outputs, script, .. } in &self.methods {
            let script = script.as_ref().map(|script| (&script.values, &script.names));
            digest.update(format!("{kernels:?}{steps:?}{inputs:?}{outputs:?}{script:?}").as_bytes());
        }
        let (is_small, int8_io) = (self.options.optimize == Optimize::Size, self.options.int8_io);
        Origin { fingerprint: digest.finalize(), is_small, int8_io }
    }

    pub fn has_script(&self) -> bool {
        self.methods.iter().any(|method| method.script.is_some())
    }

    pub fn uses_npu(&self) -> bool {
        self.methods.iter().any(|method| method.jobs().next().is_some())
    }

    /// The SRAM that the NPU's driver must have for the jobs, beside the arena.
    pub fn fast_scratch_bytes(&self) -> usize {
        self.methods.iter().flat_map(Method::jobs).map(|job| job.fast_scratch_bytes).max().unwrap_or(0)
    }

    pub fn arena_alignment(&self) -> usize {
        if self.uses_npu() { NpuJob::ALIGNMENT } else { 4 }
    }

    /// Enough for a thread that calls the model through the C API. A script lowers operators on it.
    pub fn stack_bytes(&self) -> usize {
        if self.has_script() {
            8192
        } else {
            2048 + 1024 * usize::from(self.uses_npu()) + self.spare_stack_bytes
        }
    }

    /// Methods take turns in one arena.
    pub fn arena_bytes(&self) -> usize {
        self.methods.iter().map(|method| method.arena_bytes).max().unwrap_or(0)
    }
}
