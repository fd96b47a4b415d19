//! Shares an inference's instructions out among the model's operators.

use std::collections::BTreeMap;

use rushlight::Plan;
use rushlight_bake::{Op, owner};
use rushlight_pte::{Instruction, Method};
use serde::Serialize;

use crate::meter::Phase;

#[derive(Default, Serialize)]
pub struct Cost {
    pub operator: String,
    pub instructions: u64,
    /// That its steps write. A script's are not counted.
    pub bytes: u64,
}

/// Part of the name of the functions, of which one is entered for each step, or each of a script's instructions.
pub fn divider(plan: &Plan) -> &'static str {
    if plan.script.is_some() { "script::run::advance" } else { "Kernel>::run" }
}

/// `parts` are the inference from each entry to the next. Most costly first, or none if it jumped.
pub fn costs(method: &Method, plan: &Plan, parts: &[Phase]) -> Vec<Cost> {
    let owners: Vec<(usize, u32, Option<Op>)> = match plan.script {
        Some(script) => (0..script.instructions.len()).map(|index| (index, 0, None)).collect(),
        None => plan
            .steps
            .iter()
            .map(|step| {
                (
                    step.instruction.into(),
                    step.write.len,
                    Some(Op::of(plan.kernels[usize::from(step.kernel)])),
                )
            })
            .collect(),
    };
    let jumps =
        method.instructions().any(|instruction| matches!(instruction, Ok(Instruction::JumpIfFalse { .. })));
    let mut costs = BTreeMap::<String, Cost>::new();
    for (&(index, bytes, kernel), part) in
        owners.iter().zip(parts).filter(|_| !jumps && owners.len() == parts.len())
    {
        let operator = method.instruction(index).ok().and_then(|each| owner(&each, kernel.as_ref()));
        let Some(operator) = operator else { continue };
        let cost = costs.entry(operator).or_default();
        (cost.instructions, cost.bytes) =
            (cost.instructions + part.instructions(), cost.bytes + u64::from(bytes));
    }
    let mut costs: Vec<_> = costs.into_iter().map(|(operator, cost)| Cost { operator, ..cost }).collect();
    costs.sort_by_key(|cost| std::cmp::Reverse(cost.instructions));
    costs
}
