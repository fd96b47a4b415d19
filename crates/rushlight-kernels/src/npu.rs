//! The one step that no kernel computes.

use crate::{Done, Footprint, Io, Loops, Operation, Span};

/// A command stream for an NPU. It reads the driver's actions and the weights, and writes its scratch, in
/// which earlier steps have put its inputs. Its step's own `scratch` is the state that it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NpuJob {
    pub action_bytes: usize,
    pub weight_bytes: usize,
    pub scratch_bytes: usize,
    /// Of SRAM that the NPU's driver owns.
    pub fast_scratch_bytes: usize,
}

impl NpuJob {
    /// A line of the data cache. What an NPU writes starts on one, and shares its last with nothing.
    pub const ALIGNMENT: usize = 32;
}

impl Operation for NpuJob {
    fn footprint(&self, _: Span) -> Footprint {
        Footprint::new([0..self.action_bytes, 0..self.weight_bytes], 0..self.scratch_bytes)
    }

    fn updates(&self) -> bool {
        true
    }

    #[cfg(feature = "npu")]
    fn as_npu_job(&self) -> Option<&NpuJob> {
        Some(self)
    }

    /// Declines. Only then does the executor ask whether a step is a job, so other steps pay nothing.
    fn compute<L: Loops>(&self, _: Span, _: Io) -> Done {
        None
    }
}
