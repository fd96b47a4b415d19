//! Bakes an ExecuTorch program: folds and fuses its operators, packs its weights, plans its memory
//! again, and prints the result as Rust constants that name only the kernels used.

mod cost;
mod emit;
mod graph;
mod header;
mod memory;
mod passes;
mod report;
mod unroll;
mod weights;

use std::mem::MaybeUninit;

use anyhow::{Context, Result, anyhow, ensure};
pub use rushlight::Isa;
use rushlight::load::{Missing, load, memory_needed};
use rushlight::{Op, Plan, Program, Step, TensorInfo};

use crate::graph::Graph;
pub use crate::report::{Placement, placements};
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

pub struct Method {
    pub name: String,
    pub inputs: Vec<TensorInfo>,
    pub outputs: Vec<TensorInfo>,
    pub arena_bytes: usize,
    pub kernels: Vec<Op>,
    pub steps: Vec<Step>,
}

pub struct Baked {
    pub options: Options,
    /// The default method comes first.
    pub methods: Vec<Method>,
    pub weights: AlignedBytes,
}

/// Lowers a method as a device would, and hands the plan to `use_plan`.
pub fn with_loaded<T>(
    program: &Program,
    method: &str,
    use_plan: impl FnOnce(&Plan<Op>) -> Result<T>,
) -> Result<T> {
    let needed = memory_needed(program, method).map_err(|error| anyhow!("{error}"))?;
    let mut memory = vec![MaybeUninit::uninit(); needed];
    use_plan(&load(program, method, &mut memory).map_err(|error| anyhow!("{error}"))?)
}

/// Bakes every method of a program.
pub fn bake(program: &Program, options: Options) -> Result<Baked> {
    let missing: Vec<_> =
        program.methods().filter_map(Missing::of).map(|missing| missing.to_string()).collect();
    ensure!(missing.is_empty(), missing.join("\n"));
    let default = program.default_method().context("the program has no methods")?.name();
    let others = program.methods().map(|method| method.name()).filter(|name| *name != default);

    let (mut methods, mut weights) = (Vec::new(), Weights::default());
    for name in [default].into_iter().chain(others) {
        let mut graph = with_loaded(program, name, Graph::new)?;
        passes::run(&mut graph, &options)?;
        methods.push(memory::plan(name, &graph, &options, &mut weights)?);
    }
    let baked = Baked { options, methods, weights: weights.finish() };
    for method in &baked.methods {
        method.plan(&baked.weights).check(options.isa).context("baking made an unsound plan")?;
    }
    Ok(baked)
}

impl Method {
    /// A plan that the host can run.
    pub fn plan<'a>(&'a self, weights: &'a [u8]) -> Plan<'a, Op> {
        let Self { name, inputs, outputs, arena_bytes, kernels, steps } = self;
        Plan { name, inputs, outputs, arena_bytes: *arena_bytes, kernels, steps, weights, derived: &[] }
    }
}

impl Baked {
    pub fn method(&self, name: &str) -> Option<&Method> {
        self.methods.iter().find(|method| method.name == name)
    }

    /// Methods take turns in one arena.
    pub fn arena_bytes(&self) -> usize {
        self.methods.iter().map(|method| method.arena_bytes).max().unwrap_or(0)
    }
}
