//! Bakes a method that is partly decided as it runs. Instructions whose shapes and numbers are all
//! known become steps or constants; the rest stay calls, with only the values that they name.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result, anyhow, ensure};
use rushlight::kernels::{Kernel, Operation};
use rushlight::lower::{DTypes, Emitted, Id, Lowered, Sink, dtypes_for, dtypes_used, reserve};
use rushlight::script::{self, Entry, Frame, Instruction, Placed, Range, Script, rehearse};
use rushlight::{Buffer, Isa, Model, Plan, Problem, Space, StateTensor, Step};
use rushlight_pte as pte;

use crate::passes::is_worth_folding;
use crate::weights::Weights;
use crate::{AlignedBytes, Method, Op, Options};

/// A [`Script`] that owns its tables.
#[derive(Default)]
pub struct BakedScript {
    pub values: Vec<Entry>,
    pub tensors: Vec<Placed>,
    pub items: Vec<Id>,
    pub instructions: Vec<Instruction>,
    /// Each instruction's operator or backend.
    pub names: Vec<Option<String>>,
    /// Those that its calls need code for.
    pub dtypes: DTypes,
    pub inputs: Range,
    pub outputs: Range,
    pub temporaries: usize,
    pub frame_bytes: usize,
}

impl BakedScript {
    pub fn borrowed(&self) -> Script<'_> {
        let &Self {
            ref values,
            ref tensors,
            ref items,
            ref instructions,
            inputs,
            outputs,
            temporaries,
            frame_bytes,
            ..
        } = self;
        Script {
            values,
            tensors,
            items,
            instructions,
            inputs,
            outputs,
            temporaries,
            frame_bytes,
            run: script::run,
        }
    }
}

/// The values that a list names, and those in the lists among them.
fn flattened(script: &Script, ids: &[Id]) -> Vec<Id> {
    let members = |&id: &Id| match script.values.get(id as usize) {
        Some(&Entry::List(range)) => script.list(range).to_vec(),
        _ => vec![id],
    };
    ids.iter().flat_map(members).collect()
}

fn arguments(instruction: &Instruction) -> Range {
    match *instruction {
        Instruction::Call { arguments, .. } | Instruction::Extension { arguments, .. } => arguments,
        Instruction::Steps(_) | Instruction::JumpIfFalse { .. } => [0; 2],
    }
}

/// One instruction's steps, and the constants that lowering worked out for them.
struct Recording {
    steps: Vec<(Op, Step)>,
    derived: Vec<u8>,
    block: u8,
}

impl Sink for Recording {
    fn emit(&mut self, kernel: &dyn Emitted, step: Step) -> Lowered {
        self.steps.push((Op::of(kernel), Step { kernel: self.steps.len() as u16, ..step }));
        Ok(())
    }

    fn derive(&mut self, bytes: usize, _: &mut usize) -> Result<(Buffer, Option<&mut [u8]>), Problem> {
        let mut end = self.derived.len();
        let buffer = reserve(&mut end, bytes, Space::Constant(self.block))?;
        self.derived.resize(end, 0);
        Ok((buffer, self.derived.get_mut(buffer.span())))
    }
}

impl Recording {
    /// The arena after the steps, if they read only constants and what they wrote themselves.
    fn fold(&self, constants: &[&[u8]]) -> Option<AlignedBytes> {
        for (index, (op, step)) in self.steps.iter().enumerate() {
            let is_own = |buffer: &Buffer| {
                self.steps[..index].iter().any(|(_, earlier)| earlier.write.contains(buffer))
            };
            let is_known = step.reads.iter().all(|read| read.space != Space::Arena || is_own(read))
                && (!op.updates() || is_own(&step.write));
            let read_bytes = step.reads.iter().map(|read| read.len as usize).sum();
            (is_known && is_worth_folding(op, read_bytes, step.write.len as usize)).then_some(())?;
        }
        let (kernels, steps): (Vec<_>, Vec<_>) =
            self.steps.iter().map(|(op, step)| (op as &dyn Kernel, *step)).unzip();
        let arena_bytes = steps.iter().map(end_of).max()?;
        let mut arena = AlignedBytes::zeroed(arena_bytes);
        let plan = Plan { arena_bytes, kernels: &kernels, steps: &steps, constants, ..Plan::EMPTY };
        Model::new(&plan, &mut arena).ok()?.run(&[], &mut []).ok()?;
        Some(arena)
    }
}

fn end_of(step: &Step) -> usize {
    step.write.span().end.max(step.scratch.span().end).next_multiple_of(4)
}

/// For each instruction, its results if nothing else depends on their being in the arena: nothing
/// changes them later, and no view, which the exporter makes by address alone, could be of them.
fn movable_results(
    script: &Script,
    exported: &[pte::Instruction],
    state: &[StateTensor],
) -> Vec<Option<Vec<Id>>> {
    let (mut results, mut pinned, mut defined) = (Vec::new(), HashSet::new(), HashSet::new());
    defined.extend(script.list(script.inputs).iter().copied());
    for (instruction, exported) in script.instructions.iter().zip(exported) {
        let ids = script.list(arguments(instruction));
        let result = flattened(script, &ids[ids.len().saturating_sub(1)..]);
        match exported {
            // These change their first argument, or make a view of it.
            pte::Instruction::Kernel { operator, .. }
                if operator.name.ends_with('_') || operator.name.contains("::et_") =>
            {
                pinned.extend(ids.first().into_iter().chain(ids.last()).copied());
            }
            pte::Instruction::Kernel { .. } => {}
            // Loading made its steps, which name the arena.
            pte::Instruction::Delegate { arguments, .. } if matches!(instruction, Instruction::Steps(_)) => {
                pinned.extend(arguments.iter().map(|id| id as Id));
            }
            _ => pinned.extend(result.iter().copied()),
        }
        pinned.extend(result.iter().filter(|&&id| !defined.insert(id)));
        results.push(result);
    }
    let views =
        (0..script.values.len() as Id).filter(|id| !defined.contains(id)).filter_map(|id| script.tensor(id));
    let fixed: Vec<_> = views
        .map(|view| view.buffer)
        .chain(state.iter().map(|tensor| tensor.place))
        .filter(|buffer| buffer.space == Space::Arena)
        .collect();
    let is_movable = |id: &Id| {
        !pinned.contains(id)
            && script
                .tensor(*id)
                .is_some_and(|tensor| !fixed.iter().any(|place| place.overlaps(&tensor.buffer)))
    };
    results.into_iter().map(|result| result.iter().all(is_movable).then_some(result)).collect()
}

/// Copies into a new script just the values that something still names.
struct Pruning<'a> {
    old: Script<'a>,
    new: BakedScript,
    ids: HashMap<Id, Id>,
    constants: &'a [&'a [u8]],
    weights: &'a mut Weights,
}

impl Pruning<'_> {
    fn value(&mut self, id: Id) -> Id {
        if let Some(&id) = self.ids.get(&id) {
            return id;
        }
        // Its number is taken first, so that a list that holds itself ends.
        let new_id = self.new.values.len() as Id;
        self.ids.insert(id, new_id);
        self.new.values.push(Entry::None);
        self.new.values[new_id as usize] =
            match self.old.values.get(id as usize).copied().unwrap_or(Entry::None) {
                Entry::List(range) => Entry::List(self.list(range)),
                Entry::Text(text) => {
                    Entry::Text(self.weights.payload(text.within(self.constants).unwrap_or_default()))
                }
                Entry::Tensor(index) => {
                    let tensor = self.old.tensors[index as usize];
                    self.new.dtypes |= dtypes_for(tensor.info.dtype);
                    self.new
                        .tensors
                        .push(Placed { buffer: self.weights.moved(tensor.buffer, self.constants), ..tensor });
                    Entry::Tensor(self.new.tensors.len() as u32 - 1)
                }
                other => other,
            };
        new_id
    }

    fn list(&mut self, range: Range) -> Range {
        let ids: Vec<_> = self.old.list(range).iter().map(|&id| self.value(id)).collect();
        self.new.items.extend(&ids);
        [self.new.items.len() - ids.len(), self.new.items.len()].map(|at| at as u32)
    }

    fn finish(mut self, exported: &[pte::Instruction]) -> BakedScript {
        for (instruction, exported) in self.old.instructions.iter().zip(exported) {
            let instruction = match *instruction {
                Instruction::Call { lower, arguments } => {
                    Instruction::Call { lower, arguments: self.list(arguments) }
                }
                Instruction::Extension { run, arguments, details } => Instruction::Extension {
                    run,
                    arguments: self.list(arguments),
                    details: self.list(details),
                },
                Instruction::JumpIfFalse { condition, target } => {
                    Instruction::JumpIfFalse { condition: self.value(condition), target }
                }
                steps @ Instruction::Steps(_) => steps,
            };
            self.new.instructions.push(instruction);
            self.new.names.push(name(exported));
        }
        let (inputs, outputs) = (self.list(self.old.inputs), self.list(self.old.outputs));
        BakedScript {
            inputs,
            outputs,
            temporaries: self.old.temporaries,
            frame_bytes: self.old.frame_bytes,
            ..self.new
        }
    }
}

fn name(instruction: &pte::Instruction) -> Option<String> {
    match instruction {
        pte::Instruction::Kernel { operator, .. } => Some(operator.to_string()),
        pte::Instruction::Delegate { delegate, .. } => Some(delegate.backend.into()),
        _ => None,
    }
}

/// The step as a baked plan has it, with its kernel and its constants added to the plan's.
fn kept(
    step: &Step,
    op: Op,
    kernels: &mut Vec<Op>,
    constants: &[&[u8]],
    weights: &mut Weights,
) -> Result<Step> {
    let kernel = kernels.len().try_into().context("a method is limited to 65,535 steps")?;
    if op.as_npu_job().is_some() {
        step.reads
            .iter()
            .filter_map(|read| read.within(constants))
            .for_each(|bytes| _ = weights.payload(bytes));
    }
    kernels.push(op);
    Ok(Step { kernel, reads: step.reads.map(|read| weights.moved(read, constants)), ..*step })
}

pub fn bake(exported: &pte::Method, plan: &Plan, options: &Options, weights: &mut Weights) -> Result<Method> {
    ensure!(
        !options.int8_io,
        "a method with control flow, dynamic shapes or extensions cannot take and give int8"
    );
    let (loaded, exported) =
        (*plan.script.context("it has no script")?, exported.instructions().collect::<Result<Vec<_>, _>>()?);
    let state = plan.state.map_or(&[][..], |state| state.tensors);
    let (mut tensors, mut instructions) = (loaded.tensors.to_vec(), loaded.instructions.to_vec());
    let (mut kernels, mut steps, mut folded) = (Vec::new(), Vec::new(), Vec::<u32>::new());
    let [folded_block, derived_block] = [0, 1].map(|extra| (plan.constants.len() + extra) as u8);

    for (index, results) in movable_results(&loaded, &exported, state).into_iter().enumerate() {
        if let Instruction::Steps([start, end]) = loaded.instructions[index] {
            let (first, made) = (steps.len() as u32, &plan.steps[start as usize..end as usize]);
            // These have the host's scratch.
            let free = made.iter().map(end_of).fold(loaded.temporaries, usize::max);
            for step in made {
                let op = Op::of(plan.kernels[usize::from(step.kernel)]);
                let scratch = reserve(&mut { free }, op.scratch_bytes(options.isa), Space::Arena)?;
                steps.push(Step { scratch, ..kept(step, op, &mut kernels, plan.constants, weights)? });
            }
            instructions[index] = Instruction::Steps([first, steps.len() as u32]);
        }
        let (script, Instruction::Call { lower, arguments }) =
            (&Script { tensors: &tensors, ..loaded }, loaded.instructions[index])
        else {
            continue;
        };
        let varies = |id: Id| {
            matches!(script.values.get(id as usize), Some(Entry::Variable(_)))
                || script.tensor(id).is_some_and(|tensor| tensor.info.is_dynamic)
        };
        if flattened(script, script.list(arguments)).into_iter().any(varies) {
            continue;
        }
        let mut constants = [plan.constants, &[bytemuck::cast_slice(&folded)]].concat();
        let mut recording = Recording { steps: Vec::new(), derived: Vec::new(), block: derived_block };
        match Frame::new(script, &mut []).lower(
            index,
            (lower, arguments),
            &constants,
            options.isa,
            &mut recording,
        ) {
            Err(Problem::Dynamic) => continue,
            lowered => lowered.with_context(|| format!("instruction {index} cannot run"))?,
        }
        let (derived, first) = (AlignedBytes::from(&recording.derived[..]), steps.len() as u32);
        constants.push(&derived);
        if let Some((results, arena)) =
            results.and_then(|results| Some((results, recording.fold(&constants)?)))
        {
            for id in results {
                let Entry::Tensor(tensor) = loaded.values[id as usize] else { continue };
                let buffer = &mut tensors[tensor as usize].buffer;
                // An output that the operator leaves unwritten may lie past the others.
                let Some(bytes) = arena.get(buffer.span()).filter(|_| buffer.space == Space::Arena) else {
                    continue;
                };
                *buffer = Buffer {
                    space: Space::Constant(folded_block),
                    offset: 4 * folded.len() as u32,
                    ..*buffer
                };
                folded.extend(bytemuck::pod_collect_to_vec::<u8, u32>(bytes));
            }
        } else {
            for (op, step) in recording.steps {
                steps.push(kept(&step, op, &mut kernels, &constants, weights)?);
            }
        }
        instructions[index] = Instruction::Steps([first, steps.len() as u32]);
    }

    let constants = &[plan.constants, &[bytemuck::cast_slice(&folded)]].concat();
    let script = Script { tensors: &tensors, instructions: &instructions, ..loaded };
    let (for_calls, dtypes) = dtypes_used(|| arena_for_calls(&script, constants, options.isa));
    let arena_bytes = steps.iter().map(end_of).fold(for_calls?, usize::max) + script.frame_bytes;
    let new = BakedScript { dtypes, ..BakedScript::default() };
    let state = state
        .iter()
        .map(|tensor| StateTensor { initial: weights.moved(tensor.initial, constants), ..*tensor })
        .collect();
    Ok(Method {
        name: plan.name.into(),
        inputs: plan.inputs.into(),
        outputs: plan.outputs.into(),
        arena_bytes,
        kernels,
        steps,
        state,
        shared_bytes: plan.state.map_or(0, |state| state.shared_bytes),
        script: Some(Pruning { old: script, new, ids: HashMap::new(), constants, weights }.finish(&exported)),
    })
}

fn arena_for_calls(script: &Script, constants: &[&[u8]], isa: Isa) -> Result<usize> {
    let rehearsal = rehearse(&mut Frame::new(script, &mut vec![0; script.frame_bytes]), constants, isa);
    Ok(rehearsal
        .map_err(|(index, problem)| anyhow!("instruction {index} cannot run: {problem}"))?
        .arena_bytes)
}
