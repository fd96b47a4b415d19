//! Collects a method's steps, and finds where its tensors are.

use core::ops::Range;

use rushlight_kernels::{DenseCopy, MAX_READS, Operation, StridedCopy};
use rushlight_pte::{List, Method, Storage, Tensor, Value};

use super::MAX_TENSORS;
use super::error::{LoadError, Problem, require};
use super::view::{self, MAX_BYTES, Order, View};
use crate::{Buffer, DType, ISA, Op, Plan, Space, Step, TensorInfo};

pub struct Tables<'m> {
    pub kernels: &'m mut [Op],
    pub steps: &'m mut [Step],
    pub derived: &'m mut [u8],
}

/// Without tables it only counts, to find how large they must be.
pub struct Builder<'a, 'm> {
    pub method: Method<'a>,
    tables: Option<Tables<'m>>,
    step_count: usize,
    derived_bytes: usize,
    instruction: u16,
    /// The exporter's arenas end here. Each instruction's temporaries and scratch follow.
    planned_bytes: usize,
    temporaries_end: usize,
    /// Where the exporter put each input, until a step writes there. A view of an input is a tensor
    /// at the same place, with no instruction to say so.
    input_places: [Buffer; MAX_TENSORS],
}

const TOO_LARGE: &str = "it needs more than 1 GiB of memory";

/// Takes `bytes` from `end`, which stays a multiple of four.
fn reserve(end: &mut usize, bytes: usize, space: Space) -> Result<Buffer, Problem> {
    require(bytes <= MAX_BYTES - *end, TOO_LARGE)?;
    let buffer = Buffer { space, offset: *end as u32, len: bytes as u32 };
    *end += bytes.next_multiple_of(4);
    Ok(buffer)
}

fn position(list: List<i32>, value: i32) -> Option<u8> {
    list.iter().position(|other| other == value).map(|index| index as u8)
}

impl<'a, 'm> Builder<'a, 'm> {
    pub fn new(method: Method<'a>, tables: Option<Tables<'m>>) -> Result<Self, LoadError<'a>> {
        let mut builder = Self {
            method,
            tables,
            step_count: 0,
            derived_bytes: 0,
            instruction: 0,
            planned_bytes: 0,
            temporaries_end: 0,
            input_places: [Buffer::NONE; MAX_TENSORS],
        };
        builder.find_inputs().map_err(LoadError::Method)?;
        Ok(builder)
    }

    fn find_inputs(&mut self) -> Result<(), Problem> {
        let (inputs, outputs) = (self.method.inputs(), self.method.outputs());
        require(inputs.len().max(outputs.len()) <= MAX_TENSORS, "it has more than 32 inputs or outputs")?;
        require(self.method.program().bytes().len() <= MAX_BYTES, "the file is larger than 1 GiB")?;
        let arenas = self.method.arena_sizes().len();
        require(arenas <= 16, "it has more than 15 arenas")?;
        self.planned_bytes =
            if arenas > 1 { self.arena(arenas as u32 - 1)?.end.next_multiple_of(4) } else { 0 };
        for (index, value) in inputs.iter().enumerate() {
            let tensor = self.tensor(value)?;
            if let Storage::Planned { arena, offset, .. } = tensor.storage {
                self.input_places[index] = self.planned(&Self::dense(&tensor)?, arena, offset)?;
            }
        }
        Ok(())
    }

    pub fn step_count(&self) -> usize {
        self.step_count
    }

    pub fn derived_bytes(&self) -> usize {
        self.derived_bytes
    }

    pub fn begin(&mut self, instruction: usize) -> Result<(), Problem> {
        self.instruction =
            instruction.try_into().map_err(|_| "a method is limited to 65,535 instructions")?;
        self.temporaries_end = self.planned_bytes;
        Ok(())
    }

    /// The exporter's arenas lie one after the other in ours.
    fn arena(&self, id: u32) -> Result<Range<usize>, Problem> {
        let sizes = self.method.arena_sizes();
        require((1..sizes.len()).contains(&(id as usize)), "a tensor is in an arena that does not exist")?;
        let (mut end, mut last) = (0, Buffer::NONE);
        for size in sizes.iter().take(id as usize + 1).skip(1) {
            last = reserve(&mut end, usize::try_from(size).map_err(|_| TOO_LARGE)?, Space::Arena)?;
        }
        Ok(last.span())
    }

    fn planned(&self, view: &View, arena: u32, offset: u64) -> Result<Buffer, Problem> {
        let (arena, len) = (self.arena(arena)?, view.buffer.len);
        require(offset.saturating_add(len.into()) <= arena.len() as u64, "a tensor lies outside its arena")?;
        require(view.dtype.is_aligned(offset as usize), "a tensor is misaligned in its arena")?;
        Ok(Buffer { space: Space::Arena, offset: arena.start as u32 + offset as u32, len })
    }

    fn tensor(&self, value: i32) -> Result<Tensor<'a>, Problem> {
        match self.method.value(value.into())? {
            Value::Tensor(tensor) => Ok(tensor),
            _ => Err("a value that must be a tensor is not".into()),
        }
    }

    fn dense(tensor: &Tensor) -> Result<View, Problem> {
        let dtype = DType::from_code(tensor.scalar_type).ok_or("a tensor's dtype is not supported")?;
        require(tensor.sizes.len() <= 8, "a tensor has more than 8 dimensions")?;
        let order = view::permutation(tensor.sizes.len(), tensor.dim_order.iter().map(|&dim| dim.into()))?;
        View::new(dtype, tensor.sizes.iter(), &order)
    }

    pub fn describe(&self, value: i32) -> Result<TensorInfo, Problem> {
        let tensor = self.tensor(value)?;
        let view = Self::dense(&tensor)?;
        Ok(TensorInfo::new(
            view.dtype,
            &view.sizes.map(|size| size as u32)[..view.rank],
            tensor.dim_order,
            None,
        ))
    }

    fn within_input(&self, place: &Buffer) -> Option<Buffer> {
        let inputs = &self.input_places[..self.method.inputs().len()];
        let index = inputs.iter().rposition(|input| input.contains(place))?;
        Some(Buffer {
            space: Space::Input(index as u8),
            offset: place.offset - inputs[index].offset,
            len: place.len,
        })
    }

    /// The tensor of a value, to read or to write.
    pub fn view(&self, value: i32, written: bool) -> Result<View, Problem> {
        let tensor = self.tensor(value)?;
        let view = Self::dense(&tensor)?;
        let whole = |space| Buffer { space, offset: 0, len: view.buffer.len };
        let buffer = match (tensor.storage, position(self.method.inputs(), value)) {
            _ if view.elements() == 0 => Buffer::NONE,
            (_, Some(_)) if written => return Err("it changes an input, which is not supported".into()),
            (_, Some(index)) => whole(Space::Input(index)),
            (Storage::Constant { offset, room }, _) => {
                require(!written, "it writes to a constant")?;
                require(view.buffer.len as usize <= room, "a constant runs past the end of its segment")?;
                let address = self.method.program().bytes().as_ptr().addr() + offset;
                require(
                    view.dtype.is_aligned(address),
                    "a constant is misaligned; place the file at a multiple of 4",
                )?;
                Buffer { offset: offset as u32, ..whole(Space::Weights) }
            }
            (Storage::Planned { has_initial_value: true, .. }, _) => {
                return Err("mutable buffers are not supported".into());
            }
            (Storage::Planned { arena, offset, .. }, _) => {
                let place = self.planned(&view, arena, offset)?;
                if written { place } else { self.within_input(&place).unwrap_or(place) }
            }
            (Storage::Unplanned, _) => {
                whole(Space::Output(position(self.method.outputs(), value).ok_or("a tensor has no memory")?))
            }
            (Storage::External, _) => return Err("weights in a separate .ptd file are not supported".into()),
        };
        Ok(View { buffer, ..view })
    }

    /// Room for constants that lowering works out, and the zeroed bytes to fill unless it is only counting.
    pub fn derive(&mut self, bytes: usize) -> Result<(Buffer, Option<&mut [u8]>), Problem> {
        let buffer = reserve(&mut self.derived_bytes, bytes, Space::Derived)?;
        Ok((buffer, self.tables.as_mut().and_then(|tables| tables.derived.get_mut(buffer.span()))))
    }

    /// A tensor of the same shape in `order`, which lasts until the next instruction.
    pub fn temporary(&mut self, like: &View, order: &Order) -> Result<View, Problem> {
        let view = like.laid_out(order);
        Ok(View {
            buffer: reserve(&mut self.temporaries_end, view.buffer.len as usize, Space::Arena)?,
            ..view
        })
    }

    /// Adds a step that computes all of `write`.
    pub fn emit(&mut self, op: Op, operands: &[Buffer], write: Buffer) -> Result<(), Problem> {
        const MISMATCH: &str = "its tensors' sizes do not agree with its parameters";
        let footprint = op.footprint(0..op.rows());
        require(footprint.write == (0..write.len as usize), MISMATCH)?;
        let mut reads = [Buffer::NONE; MAX_READS];
        for (index, span) in footprint.reads.iter().enumerate().filter(|(_, span)| !span.is_empty()) {
            reads[index] = operands.get(index).and_then(|operand| operand.part(span)).ok_or(MISMATCH)?;
            require(
                !matches!(reads[index].space, Space::Output(_)),
                "it reads an output that has no planned memory",
            )?;
        }
        let scratch = match op.scratch_bytes(ISA) {
            0 => Buffer::NONE,
            bytes => reserve(&mut { self.temporaries_end }, bytes, Space::Arena)?,
        };
        for input in self
            .input_places
            .iter_mut()
            .take(self.method.inputs().len())
            .filter(|input| input.overlaps(&write))
        {
            *input = Buffer::NONE;
        }
        let kernel = self.step_count.try_into().map_err(|_| "a method is limited to 65,535 steps")?;
        if let Some(tables) = &mut self.tables {
            let rows = [0, op.rows() as u32];
            tables.steps[self.step_count] =
                Step { kernel, instruction: self.instruction, rows, reads, write, scratch };
            tables.kernels[self.step_count] = op;
        }
        self.step_count += 1;
        Ok(())
    }

    /// Copies `from` to `to`, which has its shape.
    pub fn copy(&mut self, from: &View, to: &View) -> Result<(), Problem> {
        self.copy_into(from, to, 0, false)
    }

    /// Copies `from` into a part of `to` that starts at element `offset`.
    pub fn copy_into(&mut self, from: &View, to: &View, offset: usize, updates: bool) -> Result<(), Problem> {
        require(from.dtype == to.dtype, "it changes dtype, which is not supported")?;
        let walk = view::walk([&View { sizes: from.sizes, ..*to }, from]);
        if walk.is_dense() && from.elements() == to.elements() {
            return self.emit(DenseCopy { bytes: to.buffer.len as usize }.into(), &[from.buffer], to.buffer);
        }
        let copy = StridedCopy {
            walk: walk.with_long_runs(),
            element_bytes: to.dtype.size(),
            offset,
            output_len: to.elements(),
            updates,
        };
        self.emit(copy.into(), &[from.buffer], to.buffer)
    }

    /// Has each output's last step write to the caller's buffer, or adds a copy where it cannot.
    pub fn deliver_outputs(&mut self) -> Result<(), LoadError<'a>> {
        let outputs = self.method.outputs();
        let mut deliver = |index: u8, value: i32| {
            let from = self.view(value, false)?;
            let target = Buffer { space: Space::Output(index), offset: 0, len: from.buffer.len };
            let mut sharing = 0;
            for other in outputs {
                sharing += usize::from(self.view(other, false)?.buffer.overlaps(&from.buffer));
            }
            if from.elements() == 0
                || from.buffer == target
                || (sharing == 1 && self.redirect(from.buffer, target))
            {
                return Ok(());
            }
            self.copy(&from, &View { buffer: target, ..from })
        };
        (0..).zip(outputs).try_for_each(|(index, value)| deliver(index, value)).map_err(LoadError::Method)
    }

    fn redirect(&mut self, from: Buffer, to: Buffer) -> bool {
        let Some(tables) = &mut self.tables else { return false };
        let mut steps = tables.steps[..self.step_count].iter_mut().rev();
        match steps.find(|step| step.reads.iter().chain([&step.write]).any(|buffer| buffer.overlaps(&from))) {
            Some(step) if step.write == from && !tables.kernels[usize::from(step.kernel)].updates() => {
                step.write = to;
                true
            }
            _ => false,
        }
    }
}

impl<'a> Builder<'a, 'a> {
    pub fn into_plan(self, inputs: &'a [TensorInfo], outputs: &'a [TensorInfo]) -> Plan<'a, Op> {
        let (kernels, steps, derived) = match self.tables {
            Some(tables) => {
                (&tables.kernels[..self.step_count], &tables.steps[..self.step_count], &*tables.derived)
            }
            None => Default::default(),
        };
        let buffers = steps.iter().flat_map(|step| step.reads.iter().chain([&step.write, &step.scratch]));
        let arena_bytes =
            buffers.filter(|buffer| buffer.space == Space::Arena).map(|buffer| buffer.span().end).max();
        let (name, weights) = (self.method.name(), self.method.program().bytes());
        Plan {
            name,
            inputs,
            outputs,
            arena_bytes: arena_bytes.unwrap_or(0),
            kernels,
            steps,
            weights,
            derived,
        }
    }
}
