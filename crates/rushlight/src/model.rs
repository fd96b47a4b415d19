//! The executor.

use core::mem;
use core::ops::{Deref, DerefMut, Range};

use crate::memory::Memory;
use crate::trace::Cancelling;
use crate::{Error, Input, Output, Plan, Role, TensorInfo, Tracer, script};

#[repr(C, align(16))]
pub struct Aligned<T>(pub T);

/// Working memory for a model. Between calls, only its first [`Plan::state_bytes`] matter.
#[cfg_attr(feature = "ethos-u", repr(align(32)))]
pub struct Arena<const BYTES: usize>(Aligned<[u8; BYTES]>);

impl<const BYTES: usize> Arena<BYTES> {
    pub const fn new() -> Self {
        Self(Aligned([0; BYTES]))
    }
}

impl<const BYTES: usize> Default for Arena<BYTES> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const BYTES: usize> Deref for Arena<BYTES> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0.0
    }
}

impl<const BYTES: usize> DerefMut for Arena<BYTES> {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0.0
    }
}

/// A plan with an arena that is large enough for it.
pub struct Model<'a> {
    plan: &'a Plan<'a>,
    arena: &'a mut [u8],
}

fn fits(plan: &Plan, arena: &[u8]) -> Result<(), Error> {
    if arena.len() < plan.arena_bytes {
        return Err(Error::ArenaTooSmall { needed: plan.arena_bytes, given: arena.len() });
    }
    if plan.arena_bytes > 0 && !arena.as_ptr().addr().is_multiple_of(4) {
        return Err(Error::ArenaMisaligned);
    }
    Ok(())
}

impl<'a> Model<'a> {
    /// Any mutable buffers get their initial values.
    pub fn new(plan: &'a Plan<'a>, arena: &'a mut [u8]) -> Result<Self, Error> {
        let mut model = Self::resume(plan, arena)?;
        model.reset();
        Ok(model)
    }

    /// Goes on with the mutable buffers that an earlier instance of the same plan left in the arena.
    pub fn resume(plan: &'a Plan<'a>, arena: &'a mut [u8]) -> Result<Self, Error> {
        fits(plan, arena)?;
        Ok(Self { plan, arena })
    }

    pub fn plan(&self) -> &'a Plan<'a> {
        self.plan
    }

    /// Where the arena lies, for callers that must keep other buffers out of it.
    pub fn arena_range(&self) -> Range<*const u8> {
        self.arena.as_ptr_range()
    }

    /// Gives the mutable buffers their initial values again.
    pub fn reset(&mut self) {
        if let Some(state) = self.plan.state {
            (state.reset)(self.plan, self.arena, 0);
        }
    }

    /// Turns to another method of the same program. Buffers that the export shared between its methods
    /// keep their values, and the method's own are reset.
    pub fn switch_to(&mut self, plan: &'a Plan<'a>) -> Result<(), Error> {
        fits(plan, self.arena)?;
        let shared = |plan: &Plan| plan.state.map_or(0, |state| state.shared_bytes);
        if let Some(state) = plan.state {
            (state.reset)(plan, self.arena, shared(plan).min(shared(self.plan)));
        }
        self.plan = plan;
        Ok(())
    }

    /// Gives `work` a second instance, of `plan`, in the same arena. That one's mutable buffers are kept in
    /// `state`, which is as long as either plan's [state](Plan::state_bytes), and this one's are unharmed.
    pub fn lend<T>(
        &mut self,
        plan: &Plan,
        state: &mut [u8],
        work: impl FnOnce(&mut Model) -> T,
    ) -> Result<T, Error> {
        fits(plan, self.arena)?;
        let needed = plan.state_bytes().max(self.plan.state_bytes());
        let too_small = Error::ArenaTooSmall { needed, given: state.len() };
        let state = state.get_mut(..needed).ok_or(too_small)?;
        let swap = |arena: &mut [u8], state: &mut [u8]| {
            arena.iter_mut().zip(state).for_each(|(a, b)| mem::swap(a, b))
        };
        swap(self.arena, state);
        let result = work(&mut Model { plan, arena: self.arena });
        swap(self.arena, state);
        Ok(result)
    }

    /// Runs one inference, with any dynamic input at its largest. Allocates nothing, and writes nothing
    /// if it refuses the tensors.
    #[inline]
    pub fn run(&mut self, inputs: &[Input], outputs: &mut [Output]) -> Result<(), Error> {
        self.run_shaped(inputs, &[], outputs)
    }

    /// The same, with a shape for each of the first inputs. An output needs room for its largest shape,
    /// and is written densely from the start of that; [`Self::output`] then gives its shape.
    #[inline(always)]
    pub fn run_shaped(
        &mut self,
        inputs: &[Input],
        shapes: &[&[u32]],
        outputs: &mut [Output],
    ) -> Result<(), Error> {
        self.accept(inputs, shapes, outputs)?;
        match self.plan.script {
            Some(script) => (script.run)(self.plan, self.arena, inputs, shapes, outputs),
            None => self.run_steps(inputs, outputs, ()),
        }
    }

    /// The same, telling `tracer` of each step. This links the code for scripts, whatever the plan.
    pub fn run_traced(
        &mut self,
        inputs: &[Input],
        shapes: &[&[u32]],
        outputs: &mut [Output],
        tracer: &mut dyn Tracer,
    ) -> Result<(), Error> {
        self.accept(inputs, shapes, outputs)?;
        let result = match self.plan.script {
            Some(_) => script::run_traced(self.plan, self.arena, inputs, shapes, outputs, &mut *tracer),
            None => self.run_steps(inputs, outputs, &mut *tracer),
        };
        if result.is_err() && tracer.cancels() {
            self.reset();
            return Err(Error::Cancelled);
        }
        result
    }

    /// The same, asking `cancels` before each step and each instruction. If it says so, the outputs are
    /// incomplete, and the mutable buffers, which may be half updated, get their initial values.
    pub fn run_cancellable(
        &mut self,
        inputs: &[Input],
        shapes: &[&[u32]],
        outputs: &mut [Output],
        cancels: impl FnMut() -> bool,
    ) -> Result<(), Error> {
        self.run_traced(inputs, shapes, outputs, &mut Cancelling { asks: cancels, has_cancelled: false })
    }

    #[inline(always)]
    fn accept(&self, inputs: &[Input], shapes: &[&[u32]], outputs: &[Output]) -> Result<(), Error> {
        let plan = self.plan;
        let count = |role, expected, given| {
            if expected == given { Ok(()) } else { Err(Error::Count { role, expected, given }) }
        };
        count(Role::Input, plan.inputs.len(), inputs.len().max(shapes.len()))?;
        count(Role::Input, plan.inputs.len(), inputs.len())?;
        count(Role::Output, plan.outputs.len(), outputs.len())?;
        for (index, (info, input)) in plan.inputs.iter().zip(inputs).enumerate() {
            let resized =
                shapes.get(index).map(|shape| info.resized(shape).ok_or(Error::Shape(index))).transpose()?;
            resized.as_ref().unwrap_or(info).accept(Role::Input, index, input.dtype, input.bytes)?;
        }
        for (index, (info, output)) in plan.outputs.iter().zip(outputs).enumerate() {
            info.accept(Role::Output, index, output.dtype, output.bytes)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn run_steps(
        &mut self,
        inputs: &[Input],
        outputs: &mut [Output],
        tracer: impl Tracer,
    ) -> Result<(), Error> {
        let plan = self.plan;
        let mut memory = Memory {
            arena: self.arena,
            constants: plan.constants,
            inputs,
            outputs,
            tracer,
            #[cfg(feature = "ethos-u")]
            fault: None,
        };
        #[cfg(feature = "stored")]
        if let Some(kernels) = plan.stored {
            return { memory }.perform_stored(plan.steps, kernels);
        }
        let mut steps = plan.steps;
        while let [step, later @ ..] = steps {
            if memory.tracer.cancels() {
                return Err(Error::Cancelled);
            }
            let kernel = plan.kernels.get(usize::from(step.kernel));
            let done = kernel.and_then(|kernel| memory.execute(step, *kernel));
            #[cfg(feature = "ethos-u")]
            let done = match (done, kernel) {
                (None, Some(kernel)) => crate::npu::offload(memory.arena, plan.constants, step, *kernel)
                    .transpose()
                    .map_err(Error::Npu)?,
                _ => done,
            };
            done.ok_or_else(|| Error::Step(plan.steps.len() - steps.len()))?;
            if let Some(kernel) = kernel {
                memory.tracer.step(step, *kernel);
            }
            steps = later;
        }
        Ok(())
    }

    /// An output as the last call left it, until the arena is used for something else.
    pub fn output(&self, index: usize) -> Option<TensorInfo> {
        let info = self.plan.outputs.get(index)?;
        match self.plan.script.filter(|_| info.is_dynamic) {
            Some(script) => script.output(self.arena.get(..self.plan.arena_bytes)?, index),
            None => Some(*info),
        }
    }
}
