//! What a plan does for one call, seen on the host. A core takes the same way through it.

use std::time::{Duration, Instant};

use anyhow::Result;
use rushlight::kernels::{Kernel, Operation};
use rushlight::{Plan, Snapshot, Step, Tracer};
use rushlight_bake::Op;

use crate::job::{Calls, run_plan};

/// One run of a step, or of a script's instruction.
#[derive(Default)]
pub struct Part {
    /// Among the plan's parts.
    pub index: usize,
    /// The exported method's.
    pub instruction: usize,
    /// A step's, with its place in the plan.
    pub kernel: Option<(u16, Op)>,
    pub macs: u64,
    pub steps: Vec<Step>,
    pub time: Duration,
}

struct Recorder {
    is_script: bool,
    parts: Vec<Part>,
    current: Part,
    since: Instant,
}

impl Recorder {
    fn close(&mut self, index: usize, instruction: usize) {
        self.parts.push(Part { index, instruction, ..std::mem::take(&mut self.current) });
    }
}

impl Tracer for Recorder {
    fn step(&mut self, step: &Step, kernel: &dyn Kernel) {
        self.current.time += self.since.elapsed();
        // A step may do only some of its kernel's rows.
        let op = Op::of(kernel);
        let before = |row: usize| (u128::from(op.macs()) * row as u128 / op.rows().max(1) as u128) as u64;
        self.current.macs += before(step.rows().end) - before(step.rows().start);
        self.current.steps.push(*step);
        if !self.is_script {
            self.current.kernel = Some((step.kernel, op));
            self.close(self.parts.len(), step.instruction.into());
        }
        self.since = Instant::now();
    }

    fn instruction(&mut self, index: usize, _: &Snapshot) {
        self.current.time += self.since.elapsed();
        self.close(index, index);
        self.since = Instant::now();
    }
}

/// Each part has the least time of `repeats` runs.
pub fn parts(plan: &Plan, call: &Calls, repeats: usize) -> Result<Vec<Part>> {
    let once = || {
        let mut recorder = Recorder {
            is_script: plan.script.is_some(),
            parts: Vec::new(),
            current: Part::default(),
            since: Instant::now(),
        };
        run_plan(plan, call, Some(&mut recorder)).map(|_| recorder.parts)
    };
    let mut parts = once()?;
    for _ in 1..repeats {
        parts.iter_mut().zip(once()?).for_each(|(part, again)| part.time = part.time.min(again.time));
    }
    Ok(parts)
}
