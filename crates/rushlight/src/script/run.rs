//! Runs a script, or rehearses it to find its faults and its memory.

use rushlight_kernels::{Isa, Kernel};

use super::{Entry, Frame, Instruction, Invocation, Range, Script, span};
use crate::error::KERNEL_FAILED;
use crate::lower::{
    Arguments, Call, Emitted, Id, Lowered, Lowering, Problem, Scalar, Sink, Value, Values, reserve, shape_of,
};
use crate::memory::Memory;
use crate::{Buffer, DType, Error, ISA, Input, Output, Plan, Snapshot, Space, Step, Tracer};

const NO_ROOM: &str = "at this shape it needs more working memory than at its largest";

impl<'a> Frame<'a> {
    fn arguments<'f>(&'f mut self, range: Range, constants: &'f [&'f [u8]]) -> Arguments<'f> {
        Arguments { ids: bytemuck::cast_slice(self.script.list(range)), values: self, constants }
    }

    /// Lowers one instruction with the values as they are now.
    pub fn lower(
        &mut self,
        index: usize,
        call: (Lowering, Range),
        constants: &[&[u8]],
        isa: Isa,
        sink: &mut dyn Sink,
    ) -> Lowered {
        let temporaries = self.script.temporaries;
        Call {
            arguments: self.arguments(call.1, constants),
            sink,
            instruction: index as u16,
            isa,
            temporaries,
        }
        .lower(call.0)
    }
}

impl<T: Tracer> Memory<'_, '_, T> {
    #[inline(never)]
    fn run_step(&mut self, step: &Step, kernel: &dyn Kernel) -> Lowered {
        let fits = step.write.span().end.max(step.scratch.span().end) <= self.arena.len();
        Ok(self.perform(step, kernel).ok_or(if fits { KERNEL_FAILED } else { NO_ROOM })?)
    }

    fn bytes(&self, buffer: Buffer) -> &[u8] {
        buffer.within(self.constants).or(self.arena.get(buffer.span())).unwrap_or_default()
    }
}

impl<T: Tracer> Sink for Memory<'_, '_, T> {
    fn emit(&mut self, kernel: &dyn Emitted, step: Step) -> Lowered {
        self.run_step(&step, kernel)
    }

    fn derive(
        &mut self,
        bytes: usize,
        temporaries: &mut usize,
    ) -> Result<(Buffer, Option<&mut [u8]>), Problem> {
        let buffer = reserve(temporaries, bytes, Space::Arena)?;
        let bytes = self.arena.get_mut(buffer.span()).ok_or(NO_ROOM)?;
        bytes.fill(0);
        Ok((buffer, Some(bytes)))
    }

    fn peek(&mut self, buffer: Buffer) -> Result<Option<&[u8]>, Problem> {
        Ok(Some(self.bytes(buffer)))
    }
}

fn receive(
    frame: &mut Frame,
    arena: &mut [u8],
    index: usize,
    input: &Input,
    shape: Option<&&[u32]>,
) -> Result<(), Error> {
    let id = *frame.script.list(frame.script.inputs).get(index).ok_or(Error::Shape(index))?;
    if let Some(tensor) = frame.script.tensor(id) {
        let shape =
            shape_of(shape.map_or(tensor.info.shape(), |shape| shape).iter().map(|&size| size as usize));
        let place = frame.resize(id, &shape).ok().and_then(|view| arena.get_mut(view.buffer.span()));
        place
            .filter(|place| place.len() == input.bytes.len())
            .ok_or(Error::Shape(index))?
            .copy_from_slice(input.bytes);
        return Ok(());
    }
    let given = Scalar::read(input.bytes, input.dtype);
    match frame.script.values.get(id as usize) {
        Some(&Entry::Scalar(fixed)) if fixed != given => Err(Error::Fixed(index)),
        Some(Entry::Variable(_)) => frame.assign(id, given).map_err(|_| Error::Fixed(index)),
        _ => Ok(()),
    }
}

fn is_true(frame: &Frame, memory: &Memory<impl Tracer>, condition: Id) -> Result<bool, Problem> {
    match frame.get(condition)? {
        Value::Scalar(value) => Ok(value.get()),
        Value::Tensor(view) if view.dtype == DType::Bool => Ok(!memory.bytes(view.buffer).contains(&0)),
        _ => Err("its condition is not a bool".into()),
    }
}

/// Gives the next instruction. Benchmarks tell instructions apart by entries to this.
#[inline(never)]
fn advance(
    plan: &Plan,
    frame: &mut Frame,
    memory: &mut Memory<impl Tracer>,
    index: usize,
) -> Result<usize, Problem> {
    match *frame.script.instructions.get(index).ok_or("it jumps out of the method")? {
        Instruction::Steps(steps) => {
            for step in plan.steps.get(span(steps)).unwrap_or_default() {
                memory.run_step(step, *plan.kernels.get(usize::from(step.kernel)).ok_or(KERNEL_FAILED)?)?;
            }
        }
        Instruction::Call { lower, arguments } => {
            frame.lower(index, (lower, arguments), plan.constants, ISA, memory)?
        }
        Instruction::Extension { run, arguments, details } => {
            let details = frame.script.list(details);
            Invocation::new(frame.arguments(arguments, plan.constants), details, memory.arena).call(run)?;
        }
        Instruction::JumpIfFalse { condition, target } if !is_true(frame, memory, condition)? => {
            return Ok(target as usize);
        }
        Instruction::JumpIfFalse { .. } => {}
    }
    Ok(index + 1)
}

/// The caller has held the tensors against the plan.
pub fn run(
    plan: &Plan,
    arena: &mut [u8],
    inputs: &[Input],
    shapes: &[&[u32]],
    outputs: &mut [Output],
) -> Result<(), Error> {
    run_traced(plan, arena, inputs, shapes, outputs, ())
}

#[inline(always)]
pub(crate) fn run_traced(
    plan: &Plan,
    arena: &mut [u8],
    inputs: &[Input],
    shapes: &[&[u32]],
    outputs: &mut [Output],
    tracer: impl Tracer,
) -> Result<(), Error> {
    let too_small = Error::ArenaTooSmall { needed: plan.arena_bytes, given: arena.len() };
    let script = plan.script.ok_or(too_small)?;
    let parts = arena
        .get_mut(..plan.arena_bytes)
        .and_then(|arena| arena.split_at_mut_checked(arena.len().wrapping_sub(script.frame_bytes)));
    let (arena, bytes) = parts.ok_or(too_small)?;
    let mut frame = Frame::new(script, bytes);
    for (index, input) in inputs.iter().enumerate() {
        receive(&mut frame, arena, index, input, shapes.get(index))?;
    }
    let (mut memory, mut index) = (
        Memory {
            arena,
            constants: plan.constants,
            inputs: &[],
            outputs: &mut [],
            tracer,
            #[cfg(feature = "ethos-u")]
            fault: None,
        },
        0,
    );
    while index < script.instructions.len() {
        if memory.tracer.cancels() {
            return Err(Error::Cancelled);
        }
        let next = advance(plan, &mut frame, &mut memory, index).map_err(|problem| {
            #[cfg(feature = "ethos-u")]
            if let Some(fault) = memory.fault {
                return Error::Npu(fault);
            }
            Error::Instruction { index, problem }
        })?;
        let values = Snapshot { frame: &frame, arena: memory.arena, constants: plan.constants };
        memory.tracer.instruction(index, &values);
        index = next;
    }
    for (&id, output) in script.list(script.outputs).iter().zip(outputs) {
        let bits;
        let bytes = match frame.get(id).map_err(|problem| Error::Instruction { index, problem })? {
            Value::Tensor(view) => memory.bytes(view.buffer),
            Value::Text(text) => memory.bytes(text),
            Value::Scalar(value) => {
                bits = value.bits(output.dtype).to_le_bytes();
                &bits
            }
            Value::None | Value::List(_) => &[],
        };
        let len = bytes.len().min(output.bytes.len());
        output.bytes[..len].copy_from_slice(&bytes[..len]);
    }
    Ok(())
}

/// What lowering needs, with the inputs at their largest.
pub struct Rehearsal {
    /// Without the frame.
    pub arena_bytes: usize,
    /// Something has depended on data, which a rehearsal lacks.
    guessing: bool,
    isa: Isa,
}

impl Sink for Rehearsal {
    fn emit(&mut self, kernel: &dyn Emitted, step: Step) -> Lowered {
        self.allow(
            step.write
                .span()
                .end
                .max(step.scratch.span().start.saturating_add(kernel.most_scratch_bytes(self.isa))),
        );
        Ok(())
    }

    fn derive(
        &mut self,
        bytes: usize,
        temporaries: &mut usize,
    ) -> Result<(Buffer, Option<&mut [u8]>), Problem> {
        let buffer = reserve(temporaries, bytes, Space::Arena)?;
        self.arena_bytes = self.arena_bytes.max(*temporaries);
        Ok((buffer, None))
    }

    fn allow(&mut self, end: usize) {
        self.arena_bytes = self.arena_bytes.max(end);
    }

    fn peek(&mut self, _: Buffer) -> Result<Option<&[u8]>, Problem> {
        self.guessing = true;
        Ok(None)
    }
}

/// Lowers every instruction once, in order, and computes nothing. A failure has the instruction's index.
pub fn rehearse(frame: &mut Frame, constants: &[&[u8]], isa: Isa) -> Result<Rehearsal, (usize, Problem)> {
    let script: &Script = frame.script;
    let is_variable = |&id: &Id| matches!(script.values.get(id as usize), Some(Entry::Variable(_)));
    let mut rehearsal = Rehearsal {
        arena_bytes: script.temporaries,
        isa,
        guessing: script.list(script.inputs).iter().any(is_variable),
    };
    frame.enlarge();
    frame.guessing = rehearsal.guessing;
    for (index, instruction) in script.instructions.iter().enumerate() {
        // A loop's results grow with each turn, and this has been only the first.
        if matches!(*instruction, Instruction::JumpIfFalse { target, .. } if target as usize <= index) {
            frame.enlarge();
        }
        let &Instruction::Call { lower, arguments } = instruction else { continue };
        let mut result = frame.lower(index, (lower, arguments), constants, isa, &mut rehearsal);
        if rehearsal.guessing && !frame.guessing {
            // Once more, so that its own guess does not shape its outputs either.
            frame.enlarge();
            frame.guessing = true;
            result = frame.lower(index, (lower, arguments), constants, isa, &mut rehearsal);
        }
        match result {
            // A guess may be what it objects to.
            Err(Problem::Other(_) | Problem::Argument { .. }) if rehearsal.guessing => {}
            result => result.map_err(|problem| (index, problem))?,
        }
    }
    rehearsal.arena_bytes = rehearsal.arena_bytes.next_multiple_of(4);
    Ok(rehearsal)
}
