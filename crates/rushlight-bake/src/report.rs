//! Says what a baked program costs, and where each of its operators runs.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use rushlight::ethosu::payload::BACKEND;
use rushlight::kernels::Operation;
use rushlight::{Isa, Program, Step, script};
use rushlight_pte::Instruction;

use crate::{Baked, Method, Op};

/// All the uses of one operator that run in the same way.
pub struct Placement {
    pub operator: String,
    /// Such as "Helium", or "removed" for an operator that was folded or fused away. A "dynamic" one
    /// is lowered as it runs, and a "custom" one is the application's.
    pub runs_on: &'static str,
    pub count: usize,
    pub macs: u64,
}

/// What to charge an instruction's work to. A TOSA delegate is a whole network, so there it is the step's kernel.
pub fn owner(instruction: &Instruction, kernel: Option<&Op>) -> Option<String> {
    match (instruction, kernel) {
        (Instruction::Kernel { operator, .. }, _) => Some(operator.to_string()),
        (Instruction::Delegate { delegate, .. }, Some(op)) if delegate.backend == rushlight_tosa::BACKEND => {
            Some(format!("{}: {}", delegate.backend, op.label()))
        }
        (Instruction::Delegate { delegate, .. }, _) => Some(delegate.backend.escape_debug().to_string()),
        _ => None,
    }
}

/// In order of first use.
pub fn placements(exported: &rushlight_pte::Method, baked: &Method, isa: Isa) -> Vec<Placement> {
    let mut kernels = BTreeMap::<usize, BTreeSet<usize>>::new();
    for step in &baked.steps {
        kernels.entry(step.instruction.into()).or_default().insert(step.kernel.into());
    }
    let mut placements: Vec<Placement> = Vec::new();
    let mut add = |operator: String, runs_on, macs| match placements
        .iter_mut()
        .find(|other| other.operator == operator && other.runs_on == runs_on)
    {
        Some(placement) => (placement.count, placement.macs) = (placement.count + 1, placement.macs + macs),
        None => placements.push(Placement { operator, runs_on, count: 1, macs }),
    };
    for (index, instruction) in exported.instructions().enumerate() {
        let ops = || kernels.get(&index).into_iter().flatten().map(|&kernel| &baked.kernels[kernel]);
        let operator = match instruction {
            Ok(Instruction::Kernel { operator, .. }) => operator.to_string(),
            Ok(Instruction::Delegate { delegate, .. }) if delegate.backend == BACKEND => BACKEND.into(),
            Ok(instruction @ Instruction::Delegate { delegate, .. })
                if delegate.backend == rushlight_tosa::BACKEND =>
            {
                for op in ops() {
                    add(owner(&instruction, Some(op)).unwrap_or_default(), op.loops(isa).name(), op.macs());
                }
                continue;
            }
            _ => continue,
        };
        // Copies only serve the kernel that does the work, if there is one.
        let main = ops().min_by_key(|op| matches!(op, Op::DenseCopy(_) | Op::StridedCopy(_)));
        let runs_on = match baked.script.as_ref().map(|script| script.instructions[index]) {
            Some(script::Instruction::Call { .. }) => "dynamic",
            Some(script::Instruction::Extension { .. }) => "custom",
            _ if matches!(main, Some(Op::NpuJob(_))) => "NPU",
            _ => main.map_or("removed", |op| op.loops(isa).name()),
        };
        add(operator, runs_on, ops().map(Op::macs).sum());
    }
    placements
}

impl Baked {
    /// The flash that the weights and the steps take. Kernels come on top.
    pub fn model_bytes(&self) -> usize {
        self.weights.len()
            + self.methods.iter().map(|method| method.steps.len() * size_of::<Step>()).sum::<usize>()
    }

    pub fn report(&self, program: &Program) -> String {
        let mut text = format!(
            "Flash: {} bytes of weights and steps\nRAM:   {} bytes of arena\n",
            self.model_bytes(),
            self.arena_bytes()
        );
        if self.fast_scratch_bytes() > 0 {
            let _ = writeln!(text, "SRAM:  {} bytes of fast scratch for the NPU", self.fast_scratch_bytes());
        }
        for (baked, exported) in
            self.methods.iter().filter_map(|method| Some((method, program.method(&method.name)?)))
        {
            let _ = writeln!(text, "Method {:?}", baked.name);
            if baked.state_bytes() > 0 {
                let _ = writeln!(text, "  state: {} bytes of the arena", baked.state_bytes());
            }
            for (role, infos) in [("input", &baked.inputs), ("output", &baked.outputs)] {
                for (index, info) in infos.iter().enumerate() {
                    let _ = write!(
                        text,
                        "  {role} {index}: {} {}{:?}, dim order {:?}",
                        info.dtype,
                        if info.is_dynamic { "up to " } else { "" },
                        info.shape(),
                        info.dim_order()
                    );
                    let scale = info
                        .quantization
                        .map(|q| format!(", scale {}, zero point {}", q.scale, q.zero_point));
                    let _ = writeln!(text, "{}", scale.unwrap_or_default());
                }
            }
            let _ = writeln!(text, "  {:<52} {:>5}  {:<8} {:>12}", "operator", "count", "runs on", "MACs");
            for Placement { operator, runs_on, count, macs } in placements(&exported, baked, self.options.isa)
            {
                let _ = writeln!(text, "  {operator:<52} {count:>5}  {runs_on:<8} {macs:>12}");
            }
        }
        text
    }
}
