//! Runs the model for a host, in buffers of its own.

use core::fmt::Write;

use heapless::{String, Vec};
use rushlight::kernels::Kernel;
use rushlight::{Error, Input, MAX_TENSORS, Model, Origin, Output, Plan, Snapshot, Step, TensorInfo, Tracer};
use rushlight_wire::{Answer, Description, Frame, Inference, MAX_CHUNK_BYTES, NpuCounts, Request};

use crate::{tensor, top_of};

/// What the server needs of the system around it.
pub trait Device {
    /// Without this, the image has no code for tracing.
    const PROFILES: bool;
    /// The application's plan may be replaced, and the server then runs the new one.
    const UPDATES: bool = false;

    /// Lends the application's model, once nothing else is using it.
    fn with_model<T>(&self, work: impl FnOnce(&mut Model) -> T) -> T;

    /// A count that wraps.
    fn cycles(&self) -> u32;

    /// Counts and reports an inference, given its largest output.
    fn record(
        &self,
        result: Result<(u32, f32), Error>,
        label: Option<u32>,
        cycles: u32,
    ) -> Result<Inference, Error>;

    /// What an NPU's counters gain during `work`.
    fn count_npu(&self, work: impl FnOnce()) -> Option<NpuCounts> {
        work();
        None
    }
}

pub struct Server<'a, D> {
    device: D,
    plan: &'a Plan<'a>,
    origin: Origin,
    /// The inputs and then the outputs, in the shapes that they have now.
    infos: &'a mut [TensorInfo],
    tensors: &'a mut [u8],
    /// Cycles for each of the plan's parts.
    profile: &'a mut [u8],
    state: &'a mut [u8],
    is_open: bool,
    has_state: bool,
    /// The last request to run and its answer, so that a repeat makes no second call.
    last_run: Option<(u16, Result<Answer<'static>, Error>)>,
    refusal: String<160>,
}

/// Adds the time since the last part to each part's total.
struct Stopwatch<'a, D> {
    device: &'a D,
    totals: &'a mut [[u8; 4]],
    since: u32,
    /// `None` in a script, whose parts are its instructions.
    next_step: Option<usize>,
}

impl<D: Device> Stopwatch<'_, D> {
    fn lap(&mut self, part: usize) {
        let cycles = self.device.cycles().wrapping_sub(self.since);
        if let Some(total) = self.totals.get_mut(part) {
            *total = u32::from_le_bytes(*total).saturating_add(cycles).to_le_bytes();
        }
        self.since = self.since.wrapping_add(cycles);
    }
}

impl<D: Device> Tracer for Stopwatch<'_, D> {
    fn step(&mut self, _: &Step, _: &dyn Kernel) {
        if let Some(step) = self.next_step {
            self.lap(step);
            self.next_step = Some(step + 1);
        }
    }

    fn instruction(&mut self, index: usize, _: &Snapshot) {
        self.lap(index);
    }
}

const NO_BUFFER: &str = "it has no such buffer, or that is shorter";

impl<'a, D: Device> Server<'a, D> {
    const fn profile_bytes(plan: &Plan) -> usize {
        if D::PROFILES { 4 * plan.parts() } else { 0 }
    }

    /// `state_bytes` is the most state that any method of the model keeps.
    pub const fn room_bytes(plan: &Plan, state_bytes: usize) -> usize {
        TensorInfo::room_for(plan.inputs)
            + TensorInfo::room_for(plan.outputs)
            + Self::profile_bytes(plan)
            + state_bytes
    }

    /// `room` is aligned to four bytes, and `infos` has a place for each input and output. `None` if either is too short.
    pub fn new(
        device: D,
        plan: &'a Plan<'a>,
        origin: Origin,
        mut room: &'a mut [u8],
        infos: &'a mut [TensorInfo],
    ) -> Option<Self> {
        let tensors =
            room.split_off_mut(..TensorInfo::room_for(plan.inputs) + TensorInfo::room_for(plan.outputs))?;
        let profile = room.split_off_mut(..Self::profile_bytes(plan))?;
        let infos = infos.get_mut(..plan.inputs.len() + plan.outputs.len())?;
        let (is_open, last_run, refusal) = (false, None, String::new());
        Some(Self {
            device,
            plan,
            origin,
            infos,
            tensors,
            profile,
            state: room,
            is_open,
            has_state: false,
            last_run,
            refusal,
        })
    }

    /// `None` for a greeting, which the platform answers.
    pub fn answer(&mut self, Frame { sequence, message }: Frame<Request>) -> Option<Answer<'_>> {
        let last_run = self.last_run.take().filter(|&(last, _)| last == sequence);
        let result = match message {
            Request::Greet => return None,
            Request::Open => self.open().map(|()| Answer::Opened(self.description())),
            _ if !self.is_open => Ok(Answer::Closed),
            Request::Run { profile: true, .. } if !D::PROFILES => {
                Ok(Answer::Refused("the firmware was built without CONFIG_EXECUTORCH_LINK_PROFILE"))
            }
            Request::Run { label, profile } => {
                let result = last_run.map_or_else(|| self.run_for_host(label, profile), |(_, result)| result);
                self.last_run = Some((sequence, result));
                result
            }
            other => return Some(self.access(other).unwrap_or(Answer::Refused(NO_BUFFER))),
        };
        Some(result.unwrap_or_else(|error| {
            self.refusal.clear();
            // Its start says enough.
            let _ = write!(self.refusal, "{error}");
            Answer::Refused(&self.refusal)
        }))
    }

    /// Calls a fresh instance with the last inputs that a host sent, or with zeros. A host must then open again.
    pub fn run_alone(&mut self) -> Result<Inference, Error> {
        let opened = self.open();
        self.is_open = false;
        opened.and_then(|()| self.call(None, false).0)
    }

    /// The device has another model now, with the same tensors. A host must open again.
    pub fn replace_model(&mut self, origin: Origin) {
        (self.origin, self.is_open, self.last_run) = (origin, false, None);
    }

    fn open(&mut self) -> Result<(), Error> {
        let bounds = self.plan.inputs.iter().chain(self.plan.outputs);
        self.infos.iter_mut().zip(bounds).for_each(|(info, bound)| *info = *bound);
        self.has_state = Self::lend(&self.device, self.plan, self.state, |model| {
            model.reset();
            model.plan().state_bytes() > 0
        })?;
        self.is_open = true;
        Ok(())
    }

    fn lend<T>(
        device: &D,
        plan: &Plan,
        state: &mut [u8],
        work: impl FnOnce(&mut Model) -> T,
    ) -> Result<T, Error> {
        device.with_model(|model| model.lend(if D::UPDATES { model.plan() } else { plan }, state, work))
    }

    fn description(&self) -> Description {
        let Origin { fingerprint, is_small, int8_io } = self.origin;
        let (inputs, outputs) = (self.plan.inputs.len() as u8, self.plan.outputs.len() as u8);
        Description { inputs, outputs, has_state: self.has_state, fingerprint, is_small, int8_io }
    }

    fn buffer(&mut self, index: u8) -> Option<&mut [u8]> {
        let (inputs, outputs) = self.tensors.split_at_mut_checked(TensorInfo::room_for(self.plan.inputs))?;
        let tensors = TensorInfo::share_out(self.plan.inputs, inputs)
            .chain(TensorInfo::share_out(self.plan.outputs, outputs));
        tensors.map(|(_, bytes)| bytes).chain([&mut *self.profile]).nth(index.into())
    }

    fn access(&mut self, request: Request) -> Option<Answer<'_>> {
        match request {
            Request::Describe { buffer } => {
                let info = self.plan.inputs.get(usize::from(buffer)).or(self.infos.get(usize::from(buffer)));
                Some(Answer::Tensor(tensor::to_wire(info?)))
            }
            Request::Resize { buffer, sizes } => {
                let bound = self.plan.inputs.get(usize::from(buffer))?;
                *self.infos.get_mut(usize::from(buffer))? =
                    bound.resized(sizes.get(..bound.shape().len())?)?;
                Some(Answer::Done)
            }
            Request::Write { buffer, offset, bytes } => {
                self.buffer(buffer)?
                    .get_mut(offset as usize..)?
                    .get_mut(..bytes.len())?
                    .copy_from_slice(bytes);
                Some(Answer::Done)
            }
            Request::Read { buffer, offset, length } if usize::from(length) <= MAX_CHUNK_BYTES => {
                self.buffer(buffer)?.get(offset as usize..)?.get(..length.into()).map(Answer::Bytes)
            }
            _ => None,
        }
    }

    fn run_for_host(&mut self, label: Option<u32>, profile: bool) -> Result<Answer<'static>, Error> {
        let (inference, npu) = self.call(label, profile);
        Ok(Answer::Ran { cycles: inference?.cycles, npu })
    }

    fn call(&mut self, label: Option<u32>, profile: bool) -> (Result<Inference, Error>, Option<NpuCounts>) {
        let Self { device, plan, state, .. } = self;
        let (given, results) = self.infos.split_at_mut(plan.inputs.len());
        let (inputs, outputs) = self.tensors.split_at_mut(TensorInfo::room_for(plan.inputs));
        let inputs = TensorInfo::share_out(plan.inputs, inputs).zip(&*given);
        let inputs = inputs.map(|((_, bytes), info)| Input::from_bytes(info.dtype, &bytes[..info.bytes()]));
        let outputs = TensorInfo::share_out(plan.outputs, outputs)
            .map(|(info, bytes)| Output::from_bytes(info.dtype, bytes));
        let (inputs, mut outputs): (Vec<_, MAX_TENSORS>, Vec<_, MAX_TENSORS>) =
            (inputs.collect(), outputs.collect());
        let shapes: Vec<_, MAX_TENSORS> = given.iter().map(TensorInfo::shape).collect();

        let (mut cycles, mut npu) = (0, None);
        let work = |model: &mut Model| {
            let mut result = Ok(());
            if D::PROFILES && profile {
                self.profile.fill(0);
                npu = device.count_npu(|| {
                    let (since, next_step) = (device.cycles(), plan.script.is_none().then_some(0));
                    let totals = self.profile.as_chunks_mut().0;
                    let mut stopwatch = Stopwatch { device: &*device, totals, since, next_step };
                    result = model.run_traced(&inputs, &shapes, &mut outputs, &mut stopwatch);
                    cycles = device.cycles().wrapping_sub(since);
                });
            } else {
                let since = device.cycles();
                result = model.run_shaped(&inputs, &shapes, &mut outputs);
                cycles = device.cycles().wrapping_sub(since);
            }
            result?;
            let shaped = (0..).map_while(|index| model.output(index));
            results.iter_mut().zip(shaped).for_each(|(info, shaped)| *info = shaped);
            Ok(top_of(model, &outputs))
        };
        let result = Self::lend(device, plan, state, work).flatten();
        (device.record(result, label, cycles), npu)
    }
}
