//! The results of each exported instruction. Baking fuses many away, so these come from an unfused run on the host.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::MaybeUninit;

use anyhow::{Context, Result, anyhow};
use rushlight::load::LoadError;
use rushlight::{Snapshot, Tracer};
use rushlight_pte::{Instruction, Method, Value};

use crate::job::{Job, Tensor, run_plan};

/// By instruction. In a loop, the last turn's.
pub type Intermediates = BTreeMap<usize, Vec<Tensor>>;

struct Collector {
    results: Vec<Vec<u32>>,
    collected: Intermediates,
}

impl Tracer for Collector {
    fn instruction(&mut self, index: usize, values: &Snapshot) {
        let tensors = self.results[index].iter().filter_map(|&id| values.tensor(id));
        self.collected
            .insert(index, tensors.map(|(info, bytes)| Tensor { info, bytes: bytes.into() }).collect());
    }
}

/// The values that each instruction gives.
fn results(method: &Method) -> Result<Vec<Vec<u32>>> {
    let mut seen = BTreeSet::from_iter(method.inputs());
    let mut of = |instruction| {
        let ids: Vec<i32> = match instruction {
            Instruction::Kernel { arguments, .. } => match arguments.iter().next_back() {
                Some(last) => match method.value(last.into())? {
                    Value::TensorList(ids) => ids.iter().collect(),
                    _ => vec![last],
                },
                None => Vec::new(),
            },
            // Its inputs come first, and are known by then.
            Instruction::Delegate { arguments, .. } => {
                let is_planned = |&id: &i32| matches!(method.value(id.into()), Ok(Value::Tensor(tensor)) if tensor.place.is_some());
                arguments.iter().filter(|id| !seen.contains(id)).filter(is_planned).collect()
            }
            _ => Vec::new(),
        };
        seen.extend(&ids);
        anyhow::Ok(ids.into_iter().map(|id| id as u32).collect())
    };
    method.instructions().map(|instruction| of(instruction?)).collect()
}

pub fn collect(job: &Job) -> Result<Intermediates> {
    job.with_program(|loader, program| {
        let needed = match loader.load_as_script(program, &job.method, &mut []) {
            Err(LoadError::Memory { needed, .. }) => needed,
            _ => 0,
        };
        let mut memory = vec![MaybeUninit::uninit(); needed];
        let plan =
            loader.load_as_script(program, &job.method, &mut memory).map_err(|error| anyhow!("{error}"))?;
        let results = results(&program.method(&job.method).context("no such method")?)?;
        let mut collector = Collector { results, collected: Intermediates::new() };
        run_plan(&plan, &job.calls, Some(&mut collector)).context("cannot run it unfused")?;
        Ok(collector.collected)
    })
}
