//! Lowers a method whose shapes are all known to a list of steps.

use rushlight_kernels::Kernel;
use rushlight_pte::Instruction;

use super::layout::{DERIVED, Layout};
#[cfg(feature = "ethos-u")]
use super::npu;
use super::tables::Growing;
use super::values::FileValues;
use super::{LoadError, NO_MEMORY, Room};
use crate::lower::{
    Arguments, Call, Emitted, Id, Lowered, Operators, Problem, Sink, TosaLowering, TosaRefusal, Value,
    Values, View, require, reserve,
};
use crate::{Buffer, ISA, Space, StateTensor, Step};

/// Until the steps are final, their `kernel` only says whether it keeps some of what it writes to.
pub const UPDATES: u16 = 1;

/// Without tables it only counts, to find how large they must be.
#[derive(Default)]
pub struct Builder<'m> {
    pub tables: Option<Growing<'m>>,
    pub step_count: usize,
    derived_bytes: usize,
    kernels: Room,
}

impl Sink for Builder<'_> {
    fn emit(&mut self, kernel: &dyn Emitted, mut step: Step) -> Lowered {
        step.kernel = kernel.updates().into();
        require(self.step_count < u16::MAX.into(), "a method is limited to 65,535 steps")?;
        self.kernels.0 += size_of_val(kernel).next_multiple_of(Room::ALIGNMENT);
        self.step_count += 1;
        self.tables.as_mut().map_or(Ok(()), |tables| tables.push(kernel, &step).ok_or(NO_MEMORY))
    }

    fn derive(&mut self, bytes: usize, _: &mut usize) -> Result<(Buffer, Option<&mut [u8]>), Problem> {
        let buffer = reserve(&mut self.derived_bytes, bytes, Space::Constant(DERIVED))?;
        let room =
            self.tables.as_mut().map(|tables| tables.derive(bytes.next_multiple_of(4))?.get_mut(..bytes));
        Ok((buffer, room.map(|room| room.ok_or(NO_MEMORY)).transpose()?))
    }
}

impl<'m> Builder<'m> {
    pub fn storing(tables: Growing<'m>) -> Self {
        Self { tables: Some(tables), ..Self::default() }
    }

    pub fn room(&self) -> Room {
        self.kernels
            .with::<&dyn Kernel>(self.step_count)
            .with::<Step>(self.step_count)
            .with::<u8>(self.derived_bytes)
    }

    pub fn lower<'a>(
        &mut self,
        layout: &Layout<'a, '_>,
        operators: &Operators<'a>,
        state: &[StateTensor],
    ) -> Result<(), LoadError<'a>> {
        let (mut values, constants) = (FileValues::new(layout), &layout.constants());
        values.find_inputs()?;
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

    fn redirect(&mut self, from: Buffer, to: Buffer) -> bool {
        let Some(tables) = &mut self.tables else { return false };
        let mut steps = tables.steps().iter_mut().rev();
        match steps.find(|step| step.reads.iter().chain([&step.write]).any(|buffer| buffer.overlaps(&from))) {
            Some(step) if step.write == from && step.kernel != UPDATES => {
                step.write = to;
                true
            }
            _ => false,
        }
    }
}
