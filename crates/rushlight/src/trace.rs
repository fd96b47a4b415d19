//! Watching an inference. [`Model::run`](crate::Model::run) has none of this code.

use rushlight_kernels::Kernel;

use crate::lower::{Id, Value, Values};
use crate::script::Frame;
use crate::{Step, TensorInfo};

/// What [`Model::run_traced`](crate::Model::run_traced) tells of its progress.
pub trait Tracer {
    /// A kernel, or the NPU, has done a step.
    fn step(&mut self, _step: &Step, _kernel: &dyn Kernel) {}

    /// A script has done an instruction, after any steps of that.
    fn instruction(&mut self, _index: usize, _values: &Snapshot) {}

    /// Is asked before each step and each instruction. Once true, it must stay so.
    fn cancels(&mut self) -> bool {
        false
    }
}

pub(crate) struct Cancelling<F> {
    pub asks: F,
    pub has_cancelled: bool,
}

impl<F: FnMut() -> bool> Tracer for Cancelling<F> {
    fn cancels(&mut self) -> bool {
        self.has_cancelled = self.has_cancelled || (self.asks)();
        self.has_cancelled
    }
}

impl Tracer for () {}

impl<T: Tracer + ?Sized> Tracer for &mut T {
    fn step(&mut self, step: &Step, kernel: &dyn Kernel) {
        T::step(self, step, kernel);
    }

    fn instruction(&mut self, index: usize, values: &Snapshot) {
        T::instruction(self, index, values);
    }

    fn cancels(&mut self) -> bool {
        T::cancels(self)
    }
}

/// A script's tensors between two instructions.
pub struct Snapshot<'a> {
    pub(crate) frame: &'a Frame<'a>,
    pub(crate) arena: &'a [u8],
    pub(crate) constants: &'a [&'a [u8]],
}

impl Snapshot<'_> {
    /// A tensor in the shape that it has now. A loaded script numbers them as its file does.
    pub fn tensor(&self, id: Id) -> Option<(TensorInfo, &[u8])> {
        let Ok(Value::Tensor(view)) = self.frame.get(id) else { return None };
        let bytes = view.buffer.within(self.constants).or(self.arena.get(view.buffer.span()))?;
        Some((self.frame.info(id)?, bytes))
    }
}
