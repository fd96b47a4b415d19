//! The Ethos-U delegate. A call of it becomes a job, between copies to and from the job's scratch, which
//! [`direct`] then removes.
//!
//! After the exporter's arenas comes each partition's state, and then one scratch that all of them use.

mod choice;
pub mod direct;
mod placing;

use rushlight_ethosu::payload::{self, ALIGNMENT, BACKEND, Payload, Port, Ports};
use rushlight_kernels::{DenseCopy, NpuJob};
use rushlight_pte::{DataFile, Delegate, Instruction, List, Method};

pub use self::choice::{NpuChoice, Refusal};
pub use self::placing::Placing;
use super::LoadError;
use super::layout::{Layout, dense};
use crate::lower::{Call, Id, Lowered, Problem, Scalar, Value, require, reserve};
use crate::script::Entry;
use crate::{Buffer, Space, StateTensor, Step};

pub fn is_ours(backend: &str) -> bool {
    backend == BACKEND
}

/// A delegate's payload, with any external blocks from `data`.
pub fn payload<'a>(
    delegate: &Delegate<'a>,
    data: &[DataFile<'a>],
) -> Result<Payload<'a>, payload::Error<'a>> {
    Payload::parse(delegate.payload, &|key| {
        data.iter().find_map(|file| file.bytes().get(file.get(key)?.place))
    })
}

/// Each call of the delegate, with its instruction's index and its arguments.
pub fn calls<'a>(
    method: &Method<'a>,
) -> impl Iterator<Item = (usize, Delegate<'a>, List<'a, i32>)> + use<'a> {
    let count = if method.needs().backends().any(is_ours) { usize::MAX } else { 0 };
    method.instructions().take(count).enumerate().filter_map(|(index, instruction)| match instruction {
        Ok(Instruction::Delegate { delegate, arguments }) if is_ours(delegate.backend) => {
            Some((index, delegate, arguments))
        }
        _ => None,
    })
}

/// Takes whole cache lines from `end`.
fn reserve_lines(end: &mut usize, bytes: u32) -> Result<Buffer, Problem> {
    *end = end.next_multiple_of(NpuJob::ALIGNMENT);
    let buffer = reserve(end, bytes as usize, Space::Arena)?;
    *end = end.next_multiple_of(NpuJob::ALIGNMENT);
    Ok(buffer)
}

/// A job always writes something, so that it has a place in a plan.
fn scratch_bytes(payload: &Payload) -> u32 {
    payload.scratch_bytes.max(1).checked_next_multiple_of(NpuJob::ALIGNMENT as u32).unwrap_or(u32::MAX)
}

/// The NPU's part of the arena.
#[derive(Clone, Copy)]
pub struct Area {
    start: usize,
    pub scratch: Buffer,
}

impl Area {
    pub const NONE: Self = Self { start: 0, scratch: Buffer::NONE };
}

impl<'a> Layout<'a, '_> {
    pub(super) fn reserve_for_npu(&mut self) -> Result<(), LoadError<'a>> {
        let (mut end, mut most) = (self.planned_bytes, 0);
        self.npu.start = end;
        self.each_partition(&mut |_, payload, state| {
            (end, most) = (end.max(state.place.span().end), most.max(scratch_bytes(payload)));
        })?;
        if most > 0 {
            self.npu.scratch = reserve_lines(&mut end, most)?;
            self.planned_bytes = end;
        }
        Ok(())
    }

    /// Calls `visit` with each partition's instruction, its payload, and its state, which may be empty.
    pub(super) fn each_partition(
        &self,
        visit: &mut dyn FnMut(usize, &Payload, StateTensor),
    ) -> Result<(), LoadError<'a>> {
        let mut end = self.npu.start;
        for (instruction, delegate, _) in calls(&self.method) {
            let payload = payload(&delegate, self.data)
                .map_err(|error| LoadError::Npu { instruction, refusal: error.into() })?;
            let place = reserve_lines(&mut end, payload.state_bytes)?;
            visit(instruction, &payload, StateTensor { place, initial: self.locate(payload.initial_state) });
        }
        Ok(())
    }

    /// Where some bytes of one of the files are.
    fn locate(&self, part: &[u8]) -> Buffer {
        let within = |(block, file): (u8, &&[u8])| {
            let offset = file
                .as_ptr_range()
                .contains(&part.as_ptr())
                .then(|| part.as_ptr().addr() - file.as_ptr().addr())?;
            Some(Buffer { space: Space::Constant(block), offset: offset as u32, len: part.len() as u32 })
        };
        (0..).zip(&self.constants()).find_map(within).filter(|buffer| buffer.len > 0).unwrap_or(Buffer::NONE)
    }

    fn check_tensor(&self, id: Id, port: Port) -> Lowered {
        let view = dense(&self.tensor(id).or(Err("one of its arguments is not a tensor of a fixed shape"))?)?;
        require(
            port.offset.is_none()
                || (view.buffer.len, view.dtype.size()) == (port.bytes(), port.element_bytes as usize),
            "one of its tensors does not have the size that Vela compiled for",
        )
    }
}

/// One call of the delegate. Holding one proves that its stream stays within these buffers, and that the
/// call's tensors are those of its tables.
pub struct Partition {
    actions: Buffer,
    weights: Buffer,
    inputs: Buffer,
    outputs: Buffer,
    scratch: Buffer,
    state: Buffer,
    fast_scratch_bytes: usize,
}

impl Partition {
    /// The values that a script keeps for one, after the call's own arguments.
    pub const ENTRIES: usize = 7;

    #[inline(never)]
    pub fn new<'a>(
        layout: &Layout<'a, '_>,
        choice: NpuChoice<'a>,
        (instruction, delegate, ids): (usize, Delegate<'a>, List<'a, i32>),
    ) -> Result<Self, LoadError<'a>> {
        let checked = || -> Result<_, Refusal<'a>> {
            let payload = payload(&delegate, layout.data)?;
            let stream = payload.stream()?;
            choice.accept(&delegate, stream.variant)?;
            require(
                [stream.commands, payload.weights]
                    .iter()
                    .all(|bytes| bytes.as_ptr().addr().is_multiple_of(ALIGNMENT)),
                "its command stream or its weights are misaligned; place each file at a multiple of 16",
            )?;
            let (inputs, outputs) = (payload.inputs.iter(), payload.outputs.iter());
            require(
                ids.len() == inputs.len() + outputs.len(),
                "it does not have the tensors that Vela compiled for",
            )?;
            ids.iter()
                .zip(inputs.chain(outputs))
                .try_for_each(|(id, port)| layout.check_tensor(id as Id, port))?;
            Ok((payload, payload.check()?))
        };
        let (payload, fast_scratch_bytes) =
            checked().map_err(|refusal| LoadError::Npu { instruction, refusal })?;
        let mut state = Buffer::NONE;
        if payload.state_bytes > 0 {
            layout.each_partition(&mut |index, _, tensor| {
                state = if index == instruction { tensor.place } else { state }
            })?;
        }
        let [actions, weights, inputs, outputs] =
            [payload.actions, payload.weights, payload.inputs.0, payload.outputs.0]
                .map(|part| layout.locate(part));
        let scratch = Buffer { len: scratch_bytes(&payload), ..layout.npu.scratch };
        Ok(Self { actions, weights, inputs, outputs, scratch, state, fast_scratch_bytes })
    }

    /// For each argument, whether it is an output, and its place in the scratch unless the NPU ignores it.
    pub fn places<'c>(
        &self,
        constants: &[&'c [u8]],
    ) -> impl Iterator<Item = (bool, Option<Buffer>)> + Clone + use<'c> {
        let scratch = self.scratch;
        let [inputs, outputs] = [(false, self.inputs), (true, self.outputs)].map(|(is_output, table)| {
            Ports(table.within(constants).unwrap_or_default()).iter().map(move |port| {
                let place = |offset| Buffer { offset: scratch.offset + offset, len: port.bytes(), ..scratch };
                (is_output, port.offset.map(place))
            })
        });
        inputs.chain(outputs)
    }

    /// Vela compiled for each tensor's own dim order, so its bytes go across as they are.
    pub fn lower(&self, call: &mut Call) -> Lowered {
        let copy = |call: &mut Call, from: Buffer, to: Buffer| {
            if from == to { Ok(()) } else { call.emit(&DenseCopy { bytes: to.len as usize }, &[from], to) }
        };
        let constants = call.constants;
        let places = |outputs: bool| {
            let all = self.places(constants).enumerate();
            all.filter_map(move |(index, (is_output, place))| {
                Some((index, place.filter(|_| is_output == outputs)?))
            })
        };
        for (index, place) in places(false) {
            copy(call, call.tensor(index)?.buffer, place)?;
        }
        let job = NpuJob {
            action_bytes: self.actions.len as usize,
            weight_bytes: self.weights.len as usize,
            scratch_bytes: self.scratch.len as usize,
            fast_scratch_bytes: self.fast_scratch_bytes,
        };
        let (reads, instruction) = ([self.actions, self.weights, Buffer::NONE], call.instruction);
        call.sink.emit(
            &job,
            Step { kernel: 0, instruction, rows: [0, 1], reads, write: self.scratch, scratch: self.state },
        )?;
        for (index, place) in places(true) {
            let (id, view) = (call.id(index)?, call.tensor(index)?);
            let output = call.values.resize(id, view.shape())?;
            copy(call, place, output.buffer)?;
        }
        Ok(())
    }

    pub fn entries(&self) -> [Entry; Self::ENTRIES] {
        let [a, b, c, d, e, f] =
            [self.actions, self.weights, self.inputs, self.outputs, self.scratch, self.state]
                .map(Entry::Text);
        [a, b, c, d, e, f, Entry::Scalar(Scalar::Int(self.fast_scratch_bytes as i64))]
    }

    /// The lowering of a script's call, whose arguments end in [`Self::entries`].
    pub fn lower_entries(call: &mut Call) -> Lowered {
        let first = call.count().wrapping_sub(Self::ENTRIES);
        let [actions, weights, inputs, outputs, scratch, state] = core::array::from_fn(|index| {
            if let Ok(Value::Text(buffer)) = call.value(first.wrapping_add(index)) {
                buffer
            } else {
                Buffer::NONE
            }
        });
        let fast_scratch_bytes = call.int(call.count().wrapping_sub(1))?;
        Self { actions, weights, inputs, outputs, scratch, state, fast_scratch_bytes }.lower(call)
    }
}
