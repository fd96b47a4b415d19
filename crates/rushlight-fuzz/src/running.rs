//! Runs a plan that was accepted, within a budget: damage can make a sound model that is merely slow or huge.

use rushlight::kernels::{Kernel, Operation};
use rushlight::{Error, Input, Model, Output, Plan, Step, TensorInfo, Tracer};
use rushlight_bake::{AlignedBytes, Op};

pub const MOST_BYTES: usize = 1 << 20;
const MOST_WORK: u64 = 1 << 23;
/// Of steps and instructions. A script's loop may never end.
const MOST_PARTS: usize = 2000;

pub fn is_small(plan: &Plan) -> bool {
    let boundary = plan.inputs.iter().chain(plan.outputs).map(TensorInfo::bytes);
    boundary.chain([plan.arena_bytes]).all(|bytes| bytes < MOST_BYTES)
        && plan.kernels.iter().all(|&kernel| is_quick(kernel))
}

pub fn is_quick(kernel: &dyn Kernel) -> bool {
    Op::of(kernel).work() < MOST_WORK
}

#[derive(Default)]
struct Budget {
    parts: usize,
    work: u64,
}

impl Tracer for Budget {
    fn step(&mut self, step: &Step, kernel: &dyn Kernel) {
        self.work += Op::of(kernel).work() / 8 + u64::from(step.write.len);
    }

    fn cancels(&mut self) -> bool {
        self.parts += 1;
        self.parts > MOST_PARTS || self.work > MOST_WORK / 4
    }
}

/// A number that depends on all of an input, for choices that must repeat with it.
pub fn seed_of(input: &[u8]) -> u64 {
    input.iter().map(|&byte| u64::from(byte)).sum()
}

/// The inputs are zeros, small integers or any bytes, by `seed`.
pub fn run(plan: &Plan, seed: u64) -> Result<(), Error> {
    crate::npu::install();
    let mut draw = fastrand::Rng::with_seed(seed);
    let room = |infos: &[TensorInfo]| -> Vec<_> {
        infos.iter().map(|info| AlignedBytes::zeroed(info.bytes())).collect()
    };
    let (mut arena, mut given, mut taken) =
        (AlignedBytes::zeroed(plan.arena_bytes), room(plan.inputs), room(plan.outputs));
    for (info, bytes) in plan.inputs.iter().zip(&mut given) {
        match draw.u8(..3) {
            0 => draw.fill(bytes),
            1 => bytes.iter_mut().step_by(info.dtype.size()).for_each(|byte| *byte = draw.u8(..3)),
            _ => {}
        }
    }
    let inputs = plan.inputs.iter().zip(&given).map(|(info, bytes)| Input::from_bytes(info.dtype, bytes));
    let outputs =
        plan.outputs.iter().zip(&mut taken).map(|(info, bytes)| Output::from_bytes(info.dtype, bytes));
    let (inputs, mut outputs): (Vec<_>, Vec<_>) = (inputs.collect(), outputs.collect());
    let shapes: Vec<_> = plan.inputs.iter().map(TensorInfo::shape).collect();
    match Model::new(plan, &mut arena)?.run_traced(&inputs, &shapes, &mut outputs, &mut Budget::default()) {
        Err(Error::Cancelled) => Ok(()),
        result => result,
    }
}
