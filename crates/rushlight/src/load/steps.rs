//! Lowers a method whose shapes are all known to a list of steps.

use bump_into::BumpInto;
use rushlight_kernels::{Fill, Kernel};
use rushlight_pte::Instruction;

use super::layout::{DERIVED, Layout};
#[cfg(feature = "ethos-u")]
use super::npu;
use super::values::FileValues;
use super::{LoadError, Room, filled};
use crate::lower::{
    Arguments, Call, Emitted, Id, Lowered, Operators, Problem, Sink, TosaLowering, TosaRefusal, Value,
    Values, View, require, reserve,
};
use crate::{Buffer, ISA, Space, StateTensor, Step};

/// Until the steps are final, their `kernel` only says whether it keeps some of what it writes to.
pub const UPDATES: u16 = 1;

pub struct Tables<'t, 'm> {
    memory: &'t BumpInto<'m>,
    pub kernels: &'m mut [&'m dyn Kernel],
    pub steps: &'m mut [Step],
    pub derived: &'m mut [u8],
}

/// Without tables it only counts, to find how large they must be.
#[derive(Default)]
pub struct Builder<'t, 'm> {
    pub tables: Option<Tables<'t, 'm>>,
    pub step_count: usize,
    derived_bytes: usize,
    kernels: Room,
}

impl Sink for Builder<'_, '_> {
    fn emit(&mut self, kernel: &dyn Emitted, mut step: Step) -> Lowered {
        let index = self.step_count;
        step.kernel = kernel.updates().into();
        require(index < u16::MAX.into(), "a method is limited to 65,535 steps")?;
        self.kernels.0 += size_of_val(kernel).next_multiple_of(Room::ALIGNMENT);
        if let Some(tables) = &mut self.tables {
            let slot = tables.kernels.get_mut(index).zip(kernel.copy_to(tables.memory));
            slot.map(|(slot, kernel)| *slot = kernel).ok_or("its kernels do not fit")?;
            tables.steps[index] = step;
        }
        self.step_count += 1;
        Ok(())
    }

    fn derive(&mut self, bytes: usize, _: &mut usize) -> Result<(Buffer, Option<&mut [u8]>), Problem> {
        let buffer = reserve(&mut self.derived_bytes, bytes, Space::Constant(DERIVED))?;
        Ok((buffer, self.tables.as_mut().and_then(|tables| tables.derived.get_mut(buffer.span()))))
    }
}

impl<'t, 'm> Builder<'t, 'm> {
    pub fn room(&self) -> Room {
        self.kernels
            .with::<&dyn Kernel>(self.step_count)
            .with::<Step>(self.step_count)
            .with::<u8>(self.derived_bytes)
    }

    /// A builder that stores what this one counted.
    pub fn with_tables(&self, memory: &'t BumpInto<'m>) -> Option<Self> {
        let none = Buffer::NONE;
        let step =
            Step { kernel: 0, instruction: 0, rows: [0; 2], reads: [none; 3], write: none, scratch: none };
        let tables = Tables {
            memory,
            kernels: filled(memory, self.step_count, &Fill { bytes: 0, value: 0 } as &dyn Kernel)?,
            steps: filled(memory, self.step_count, step)?,
            derived: bytemuck::cast_slice_mut(filled(memory, self.derived_bytes / 4, 0u32)?),
        };
        Some(Self { tables: Some(tables), ..Self::default() })
    }

    pub fn lower<'a>(
        &mut self,
        layout: &Layout<'a, '_>,
        operators: &Operators<'a>,
        state: &[StateTensor],
    ) -> Result<(), LoadError<'a>> {
        let (mut values, constants) = (FileValues::new(layout)?, &layout.constants());
        let temporaries = values.outputs_end(usize::MAX)?;
        for (index, instruction) in layout.method.instructions().enumerate() {
            let (operator, ids) = match instruction? {
                Instruction::Kernel { operator, arguments } => (operator, arguments.bytes().as_chunks().0),
                #[cfg(feature = "ethos-u")]
                Instruction::Delegate { delegate, arguments: ids } if npu::is_ours(delegate.backend) => {
                    let partition = npu::Partition::new(layout, operators.npu, (index, delegate, ids))?;
                    values.instruction = index;
                    let arguments =
                        Arguments { values: &mut values, ids: ids.bytes().as_chunks().0, constants };
                    partition.lower(&mut Call {
                        arguments,
                        sink: self,
                        instruction: index as u16,
                        isa: ISA,
                        temporaries,
                    })?;
                    continue;
                }
                Instruction::Delegate { delegate, arguments: ids } => {
                    let lower = operators.tosa_for(delegate.backend).ok_or(Problem::Dynamic)?;
                    values.instruction = index;
                    let arguments =
                        Arguments { values: &mut values, ids: ids.bytes().as_chunks().0, constants };
                    self.lower_tosa(lower, (index, layout.text(delegate.payload)), arguments, temporaries)?;
                    continue;
                }
                Instruction::Free => continue,
                _ => return Err(Problem::Dynamic.into()),
            };
            values.instruction = index;
            let arguments = Arguments { values: &mut values, ids, constants };
            let call = Call { arguments, sink: self, instruction: index as u16, isa: ISA, temporaries };
            // What is not in the table is an extension.
            let lowered = operators
                .find(operator.name, operator.overload)
                .map_or(Err(Problem::Dynamic), |found| call.lower(found.lower));
            lowered.map_err(|problem| LoadError::Operator { instruction: index, operator, problem })?;
        }

        // Each output's last step writes to the caller's buffer, or a copy is added where it cannot.
        let outputs = layout.method.outputs();
        for (index, id) in (0..).zip(outputs) {
            let view = |id: i32| {
                if let Value::Tensor(view) = values.get(id as Id)? { Ok(view) } else { Err(Problem::Dynamic) }
            };
            let (from, mut sharing) = (view(id)?, 0);
            let target = Buffer { space: Space::Output(index), offset: 0, len: from.buffer.len };
            for other in outputs {
                sharing += usize::from(view(other)?.buffer.overlaps(&from.buffer));
            }
            if sharing > 1
                || state.iter().any(|tensor| tensor.place.overlaps(&from.buffer))
                || !self.redirect(from.buffer, target)
            {
                let (instruction, arguments) =
                    (values.instruction as u16, Arguments { values: &mut values, ids: &[], constants });
                Call { arguments, sink: self, instruction, isa: ISA, temporaries }
                    .copy(&from, &View { buffer: target, ..from })?;
            }
        }
        if let Some(tables) = &mut self.tables {
            let (first, count) = (tables.drop_unread(self.step_count, state), self.step_count);
            #[cfg(feature = "ethos-u")]
            let first = first
                + npu::direct::remove_copies(
                    &mut tables.steps[first..count],
                    &mut tables.kernels[first..count],
                    &layout.npu.scratch,
                    (state, layout.shared_bytes),
                );
            self.step_count = tables.number(first..count);
            require(
                reads_only_what_it_wrote(&tables.steps[..self.step_count], state),
                "it reads memory before writing it",
            )?;
        }
        Ok(())
    }

    pub fn lower_tosa<'a>(
        &mut self,
        lower: TosaLowering,
        (instruction, payload): (usize, Buffer),
        arguments: Arguments,
        temporaries: usize,
    ) -> Result<(), LoadError<'a>> {
        let Arguments { values, ids, constants } = arguments;
        let arguments = Arguments { values, ids, constants };
        let mut call = Call { arguments, sink: self, instruction: instruction as u16, isa: ISA, temporaries };
        lower(&mut call, payload).map_err(|refusal| match refusal {
            TosaRefusal::Graph(Problem::Dynamic) => Problem::Dynamic.into(),
            refusal => LoadError::Tosa { instruction, refusal },
        })
    }

    /// Makes the steps final, as a script's are.
    pub fn keep_all(&mut self) {
        self.tables.iter_mut().for_each(|tables| _ = tables.number(0..self.step_count));
    }

    fn redirect(&mut self, from: Buffer, to: Buffer) -> bool {
        let Some(tables) = &mut self.tables else { return false };
        let mut steps = tables.steps[..self.step_count].iter_mut().rev();
        match steps.find(|step| step.reads.iter().chain([&step.write]).any(|buffer| buffer.overlaps(&from))) {
            Some(step) if step.write == from && step.kernel != UPDATES => {
                step.write = to;
                true
            }
            _ => false,
        }
    }
}

impl Tables<'_, '_> {
    /// Drops the steps whose results nothing reads, such as a pooling's indices, and gives where those that
    /// are left start. What is written is soon read or written over, so this is quick.
    fn drop_unread(&mut self, count: usize, state: &[StateTensor]) -> usize {
        let mut first = count;
        for index in (0..count).rev() {
            let (step, kept) = (self.steps[index], &self.steps[first..count]);
            let reads = |later: &Step| {
                later.reads.iter().any(|read| read.overlaps(&step.write))
                    || (later.kernel == UPDATES && later.write.overlaps(&step.write))
            };
            let is_read = kept
                .iter()
                .find(|later| reads(later) || later.write.overlaps(&step.write))
                .is_some_and(reads);
            if is_read
                || step.write.space != Space::Arena
                || state.iter().any(|tensor| tensor.place.overlaps(&step.write))
            {
                first -= 1;
                (self.steps[first], self.kernels[first]) = (step, self.kernels[index]);
            }
        }
        first
    }

    /// Moves the steps that are left to the front, and gives how many they are.
    fn number(&mut self, left: core::ops::Range<usize>) -> usize {
        for (index, from) in left.clone().enumerate() {
            (self.steps[index], self.kernels[index]) =
                (Step { kernel: index as u16, ..self.steps[from] }, self.kernels[from]);
        }
        left.end - left.start
    }
}

/// The arena starts with anything in it. A tensor's writer is seldom far back, so this is quick.
fn reads_only_what_it_wrote(steps: &[Step], state: &[StateTensor]) -> bool {
    steps.iter().enumerate().all(|(index, step)| {
        step.reads.iter().filter(|read| read.space == Space::Arena).all(|read| {
            let written =
                state.iter().map(|tensor| &tensor.place).chain(steps[..index].iter().map(|step| &step.write));
            { written }.rfind(|write| write.overlaps(read)).is_some_and(|write| write.contains(read))
        })
    })
}
