//! Reads a method into a [`Script`]. Its values keep their ids, and those that the file has no id for follow.

use bump_into::BumpInto;
use rushlight_pte::{self as pte, OperatorName};

use super::layout::{Layout, alias, dense, describe, item, lie_alike};
#[cfg(feature = "ethos-u")]
use super::npu::{self, Partition};
use super::steps::Builder as Steps;
use super::tosa::Unplaced;
use super::{LoadError, NO_MEMORY, Room, filled};
use crate::lower::{Group, Id, Lowered, Operators, Problem, Value, Values, assign, require, reserve};
use crate::script::{self, Entry, Frame, Instruction, Placed, Range, SCALAR_BYTES, Script};
use crate::{Buffer, DType, ISA, Space, TensorInfo};

/// The means to load scripts, as pointers so that an image can leave them out.
#[derive(Clone, Copy)]
pub struct Scripts {
    pub(super) survey: Survey,
    pub(super) load: Load,
}

/// Counts its steps, and gives the room for its other tables.
type Survey = for<'a> fn(&Layout<'a, '_>, &Operators<'a>, &mut Steps) -> Result<Room, LoadError<'a>>;

/// Describes the inputs and outputs, and gives the script and the arena that it needs beside its steps'.
type Load = for<'a> fn(
    &Layout<'a, '_>,
    &Operators<'a>,
    (&BumpInto<'a>, &mut Steps),
    &mut [TensorInfo],
) -> Result<(&'a Script<'a>, usize), LoadError<'a>>;

pub const SCRIPTS: Scripts = Scripts { survey, load };

const NO_VALUE: Problem = Problem::Other("it refers to a value that does not exist");

/// At most.
#[derive(Default)]
struct Counts {
    values: usize,
    tensors: usize,
    items: usize,
    frame_bytes: usize,
}

fn count<'a>(layout: &Layout<'a, '_>) -> Result<Counts, LoadError<'a>> {
    let method = &layout.method;
    let (boundary, mut counts) = (method.inputs().len() + method.outputs().len(), Counts::default());
    let mut add = |values: usize, items: usize, frame_bytes: usize| {
        counts.values = counts.values.saturating_add(values);
        counts.items = counts.items.saturating_add(items);
        counts.frame_bytes = counts.frame_bytes.saturating_add(frame_bytes);
    };
    let mut tensors = 0;
    add(method.value_count() + 1, boundary, (boundary + method.instructions().len()) * SCALAR_BYTES);
    for id in 0..method.value_count() {
        match method.value(id as i64)? {
            pte::Value::Tensor(tensor) => {
                add(0, 0, if tensor.is_dynamic { 4 * tensor.sizes.len() } else { 0 });
                tensors += 1;
            }
            pte::Value::IntList(list) => add(0, list.len(), 0),
            pte::Value::TensorList(list) => add(0, list.len(), 0),
            pte::Value::DoubleList(list) => add(list.len(), list.len(), 0),
            pte::Value::BoolList(list) => add(list.len(), list.len(), 0),
            _ => {}
        }
    }
    for instruction in method.instructions() {
        match instruction? {
            pte::Instruction::Kernel { arguments, .. } => add(0, arguments.len(), 0),
            #[cfg(feature = "ethos-u")]
            pte::Instruction::Delegate { delegate, arguments } if npu::is_ours(delegate.backend) => {
                add(Partition::ENTRIES, Partition::ENTRIES + arguments.len(), 0)
            }
            pte::Instruction::Delegate { delegate, arguments } => {
                let details = 1 + 2 * delegate.compile_specs().count();
                add(details, details + arguments.len(), 0);
            }
            _ => add(0, 2, 0),
        }
    }
    Ok(Counts { tensors, ..counts })
}

fn survey<'a>(
    layout: &Layout<'a, '_>,
    operators: &Operators<'a>,
    steps: &mut Steps,
) -> Result<Room, LoadError<'a>> {
    steps.lower_delegates(
        (layout, operators),
        (&mut Unplaced(layout), layout.planned_bytes),
        &mut |_, _| (),
    )?;
    let Counts { values, tensors, items, frame_bytes } = count(layout)?;
    let tables = Room::default().with::<Entry>(values).with::<Placed>(tensors).with::<Id>(items);
    Ok(tables
        .with::<Instruction>(layout.method.instructions().len())
        .with::<Script>(1)
        .with::<u8>(frame_bytes))
}

/// A table that is filled from its start.
struct Filling<'m, T> {
    slots: &'m mut [T],
    len: usize,
}

impl<T> Filling<'_, T> {
    fn push(&mut self, value: T) -> Result<u32, Problem> {
        *self.slots.get_mut(self.len).ok_or(NO_MEMORY)? = value;
        self.len += 1;
        Ok(self.len as u32 - 1)
    }
}

struct Builder<'l, 'a> {
    layout: &'l Layout<'a, 'l>,
    values: Filling<'a, Entry>,
    tensors: Filling<'a, Placed>,
    items: Filling<'a, Id>,
    frame_bytes: usize,
}

/// Marks a tensor that has no memory yet.
const UNPLACED: Space = Space::Output(0);

impl<'a> Builder<'_, 'a> {
    fn list(&mut self, ids: impl IntoIterator<Item = i32>) -> Result<Range, Problem> {
        let start = self.items.len as u32;
        for id in ids {
            require(
                (id as usize) < self.layout.method.value_count(),
                "it refers to a value that does not exist",
            )?;
            self.items.push(id as Id)?;
        }
        Ok([start, self.items.len as u32])
    }

    fn entry(&mut self, value: &pte::Value<'a>) -> Result<Entry, Problem> {
        if let pte::Value::Tensor(tensor) = value {
            let (info, (mut view, placed)) = (describe(tensor)?, self.layout.view(tensor)?);
            view.buffer.space = if placed { view.buffer.space } else { UNPLACED };
            let shape_at = self.frame_bytes as u32;
            self.frame_bytes += if info.is_dynamic { 4 * view.rank } else { 0 };
            return Ok(Entry::Tensor(self.tensors.push(Placed {
                info,
                buffer: view.buffer,
                shape_at,
                mentions: 0,
            })?));
        }
        Ok(match self.layout.plain(value) {
            Value::Scalar(scalar) => Entry::Scalar(scalar),
            Value::Text(buffer) => Entry::Text(buffer),
            Value::List(len) => {
                let start = self.items.len as u32;
                for index in 0..len {
                    let id = match item(value, index).ok_or(NO_VALUE)? {
                        Ok(id) => id,
                        Err(Some(scalar)) => self.values.push(Entry::Scalar(scalar))?,
                        Err(None) => self.layout.method.value_count() as Id,
                    };
                    self.items.push(id)?;
                }
                Entry::List([start, self.items.len as u32])
            }
            Value::None | Value::Tensor(_) => Entry::None,
        })
    }

    fn make_variable(&mut self, id: i32) {
        if let Some(entry @ Entry::Scalar(_)) = self.values.slots.get_mut(id as usize) {
            *entry = Entry::Variable(self.frame_bytes as u32);
            self.frame_bytes += SCALAR_BYTES;
        }
    }

    fn instruction(
        &mut self,
        instruction: pte::Instruction<'a>,
        operators: &Operators,
    ) -> Result<Instruction, Problem> {
        let extension = |name, overload| {
            operators.extension(name, overload).map(|found| found.run).ok_or("it is not supported")
        };
        Ok(match instruction {
            pte::Instruction::Kernel { operator: OperatorName { name, overload }, arguments: ids } => {
                let arguments = self.list(ids)?;
                let Some(operator) = operators.find(name, overload) else {
                    return Ok(Instruction::Extension {
                        run: extension(name, overload)?,
                        arguments,
                        details: [0; 2],
                    });
                };
                if let (Group::Numbers, Some(result)) = (operator.group, ids.iter().next_back()) {
                    self.make_variable(result);
                }
                Instruction::Call { lower: operator.lower, arguments }
            }
            // `add_partitions` completes it, once the tensors have their places.
            #[cfg(feature = "ethos-u")]
            pte::Instruction::Delegate { delegate, arguments } if npu::is_ours(delegate.backend) => {
                let [start, _] = self.list(arguments)?;
                for _ in 0..Partition::ENTRIES {
                    self.items.push(self.values.push(Entry::None)?)?;
                }
                Instruction::Call {
                    lower: Partition::lower_entries,
                    arguments: [start, self.items.len as u32],
                }
            }
            // Its steps come once the tensors have their places.
            pte::Instruction::Delegate { delegate, arguments }
                if operators.tosa_for(delegate.backend).is_some() =>
            {
                self.list(arguments)?;
                Instruction::Steps([0; 2])
            }
            pte::Instruction::Delegate { delegate, arguments } => {
                let (arguments, start) = (self.list(arguments)?, self.items.len as u32);
                let specs = delegate.compile_specs().flat_map(|(key, value)| [key.as_bytes(), value]);
                for bytes in [delegate.payload].into_iter().chain(specs) {
                    self.items.push(self.values.push(Entry::Text(self.layout.text(bytes)))?)?;
                }
                Instruction::Extension {
                    run: extension(delegate.backend, "")?,
                    arguments,
                    details: [start, self.items.len as u32],
                }
            }
            pte::Instruction::Move { from, to } => {
                self.make_variable(to);
                Instruction::Call { lower: assign, arguments: self.list([from, to])? }
            }
            pte::Instruction::JumpIfFalse { condition, target } => {
                require(
                    target as usize <= self.layout.method.instructions().len(),
                    "it jumps out of the method",
                )?;
                self.list([condition])?;
                Instruction::JumpIfFalse { condition: condition as Id, target: target as u32 }
            }
            pte::Instruction::Free => Instruction::Steps([0; 2]),
        })
    }

    fn tensor(&mut self, id: Id) -> Option<&mut Placed> {
        let Entry::Tensor(index) = *self.values.slots.get(id as usize)? else { return None };
        self.tensors.slots.get_mut(index as usize)
    }

    fn place(&mut self, id: Id, end: &mut usize) -> Lowered {
        if let Some(tensor) = self.tensor(id).filter(|tensor| tensor.buffer.space == UNPLACED) {
            tensor.buffer = reserve(end, tensor.buffer.len as usize, Space::Arena)?;
        }
        Ok(())
    }

    #[cfg(feature = "ethos-u")]
    fn add_partitions(
        &mut self,
        instructions: &[Instruction],
        choice: npu::NpuChoice<'a>,
    ) -> Result<(), LoadError<'a>> {
        let layout = self.layout;
        for call @ (index, ..) in npu::calls(&layout.method) {
            let Instruction::Call { arguments: [_, end], .. } = instructions[index] else { continue };
            let partition = Partition::new(layout, choice, call)?;
            for (&id, entry) in
                self.items.slots[end as usize - Partition::ENTRIES..].iter().zip(partition.entries())
            {
                self.values.slots[id as usize] = entry;
            }
            npu::Placing { layout, values: self.values.slots, tensors: self.tensors.slots }
                .around(index, partition.places(&layout.constants()));
        }
        Ok(())
    }

    /// Gives memory to the tensors that have none: that of what they are a view of, or their own.
    fn place_the_rest(&mut self) -> Result<usize, Problem> {
        let (method, mut end) = (self.layout.method, self.layout.planned_bytes);
        for ids @ [view, base] in method.instructions().filter_map(|instruction| alias(&instruction.ok()?)) {
            let [pte::Value::Tensor(a), pte::Value::Tensor(b)] =
                [method.value(ids[0].into())?, method.value(ids[1].into())?]
            else {
                continue;
            };
            self.place(base, &mut end)?;
            let (buffer, alike) =
                (self.tensor(base).ok_or(NO_VALUE)?.buffer, lie_alike(&dense(&a)?, &dense(&b)?));
            if let Some(tensor) = self.tensor(view).filter(|tensor| tensor.buffer.space == UNPLACED && alike)
            {
                tensor.buffer = buffer;
            }
        }
        (0..method.value_count() as Id).try_for_each(|id| self.place(id, &mut end))?;
        Ok(end)
    }
}

fn load<'a>(
    layout: &Layout<'a, '_>,
    operators: &Operators<'a>,
    (memory, steps): (&BumpInto<'a>, &mut Steps),
    boundary: &mut [TensorInfo],
) -> Result<(&'a Script<'a>, usize), LoadError<'a>> {
    let (method, counts, nothing) =
        (layout.method, count(layout)?, TensorInfo::new(DType::U8, &[0], &[0], None));
    let no_tensor = Placed { info: nothing, buffer: Buffer::NONE, shape_at: 0, mentions: 0 };
    let mut builder = Builder {
        layout,
        values: Filling {
            slots: filled(memory, counts.values, Entry::None).ok_or(NO_MEMORY)?,
            len: method.value_count() + 1,
        },
        tensors: Filling { slots: filled(memory, counts.tensors, no_tensor).ok_or(NO_MEMORY)?, len: 0 },
        items: Filling { slots: filled(memory, counts.items, 0).ok_or(NO_MEMORY)?, len: 0 },
        frame_bytes: 0,
    };
    for id in 0..method.value_count() {
        builder.values.slots[id] = builder.entry(&method.value(id as i64)?)?;
    }
    let instructions =
        filled(memory, method.instructions().len(), Instruction::Steps([0; 2])).ok_or(NO_MEMORY)?;
    for (slot, instruction) in instructions.iter_mut().zip(method.instructions()) {
        *slot = builder.instruction(instruction?, operators)?;
    }
    // A number that nothing reads was built into the graph, and the caller cannot change it.
    let traced = |id: i32| method.value(id.into()).map(|value| layout.plain(&value));
    for id in method.inputs() {
        if builder.items.slots[..builder.items.len].contains(&(id as Id)) {
            builder.make_variable(id);
        }
    }
    let (inputs, outputs, temporaries) =
        (builder.list(method.inputs())?, builder.list(method.outputs())?, builder.place_the_rest()?);
    for item in 0..builder.items.len {
        if let Some(tensor) = builder.tensor(builder.items.slots[item]) {
            tensor.mentions = tensor.mentions.saturating_add(1);
        }
    }
    #[cfg(feature = "ethos-u")]
    builder.add_partitions(instructions, operators.npu)?;
    let Builder { values, tensors, items, frame_bytes, .. } = builder;
    let (values, tensors, items) = (&*values.slots, &*tensors.slots, &*items.slots);
    let script = Script {
        values,
        tensors,
        items,
        instructions: &[],
        inputs,
        outputs,
        temporaries,
        frame_bytes,
        run: script::run,
    };
    let frame_bytes = filled(memory, frame_bytes, 0).ok_or(NO_MEMORY)?;
    steps.lower_delegates(
        (layout, operators),
        (&mut Frame::new(&script, frame_bytes), temporaries),
        &mut |index, steps| instructions[index] = Instruction::Steps(steps),
    )?;
    let script = &*memory.alloc(Script { instructions, ..script }).map_err(|_| NO_MEMORY)?;

    let mut frame = Frame::new(script, frame_bytes);
    for id in method.inputs() {
        if let (Value::Scalar(value), Some(Entry::Variable(_))) = (traced(id)?, values.get(id as usize)) {
            frame.assign(id as Id, value)?;
        }
    }
    let rehearsal = script::rehearse(&mut frame, &layout.constants(), ISA).map_err(|(index, problem)| {
        match method.instruction(index) {
            Ok(pte::Instruction::Kernel { operator, .. }) => {
                LoadError::Operator { instruction: index, operator, problem }
            }
            _ => problem.into(),
        }
    })?;
    for (index, (info, &id)) in boundary.iter_mut().zip(script.list([inputs[0], outputs[1]])).enumerate() {
        *info = match (script.tensor(id), frame.get(id)?) {
            (Some(tensor), _) => tensor.info,
            (_, Value::Scalar(value)) => TensorInfo::new(value.dtype(), &[], &[], None),
            (_, Value::Text(text)) => TensorInfo::new(DType::U8, &[text.len], &[0], None),
            _ => nothing,
        };
        let place = script.tensor(id).filter(|tensor| index < method.inputs().len() && tensor.buffer.len > 0);
        require(place.is_none_or(|tensor| tensor.buffer.space == Space::Arena), "an input is a constant")?;
    }
    Ok((script, rehearsal.arena_bytes))
}
