//! An image's body, which runs where it lies.

use bytemuck::checked::try_cast_slice;
use rushlight::kernels::Kernel;
use rushlight::{Buffer, Origin, Plan, State, StateTensor, Step, StoredKernels};
use serde::{Deserialize, Serialize};

use crate::kernels::Work;
use crate::{Kind, MAX_KINDS};

/// The lengths of the sections, and two spare words.
pub(crate) type Table = [u32; 8];

/// What an image is, and what it needs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Summary<'a> {
    pub fingerprint: u32,
    pub is_small: bool,
    pub int8_io: bool,
    pub arena_bytes: usize,
    pub isa: &'a str,
    /// These two are empty without an NPU.
    pub npu: &'a str,
    pub memory_mode: &'a str,
    /// The inputs and outputs, as text that must equal the firmware's.
    pub interface: &'a str,
    /// The names of its kinds of kernel, a line each.
    pub kinds: &'a str,
}

pub(crate) struct Sections<'a> {
    pub weights: &'a [u8],
    pub steps: &'a [Step],
    pub state: &'a [StateTensor],
    /// For each kernel, its kind in the low byte, and above that the word at which its record starts.
    pub index: &'a [u32],
    pub records: &'a [u32],
    pub summary: &'a [u8],
}

impl<'a> Sections<'a> {
    /// One step, which fails.
    const DAMAGED: Self = {
        const NONE: Buffer = Buffer::NONE;
        let steps =
            &[Step { kernel: 0, instruction: 0, rows: [0, 0], reads: [NONE; _], write: NONE, scratch: NONE }];
        Self { weights: &[], steps, state: &[], index: &[], records: &[], summary: &[] }
    };

    pub fn of(mut body: &'a [u8]) -> Option<Self> {
        let table: &Table = bytemuck::try_from_bytes(body.split_off(..size_of::<Table>())?).ok()?;
        let mut lengths = table.iter().map(|&bytes| bytes as usize);
        let mut next = || {
            let bytes = lengths.next()?;
            body.split_off(..bytes.checked_next_multiple_of(4)?)?.get(..bytes)
        };
        Some(Self {
            weights: next()?,
            steps: try_cast_slice(next()?).ok()?,
            state: try_cast_slice(next()?).ok()?,
            index: try_cast_slice(next()?).ok()?,
            records: try_cast_slice(next()?).ok()?,
            summary: next()?,
        })
    }
}

/// Proof that a body suits a firmware, and all that running it takes in RAM beside the arena.
#[derive(Clone, Copy, Debug)]
pub struct Verified {
    pub origin: Origin,
    pub arena_bytes: usize,
    /// The firmware's kind for each of the image's.
    pub(crate) kinds: [u8; MAX_KINDS],
}

pub(crate) struct Kernels<'a> {
    pub sections: &'a Sections<'a>,
    pub verified: &'a Verified,
    pub kinds: &'a [Kind],
}

impl Kernels<'_> {
    pub fn with(&self, index: u16, work: Work) -> Option<()> {
        let entry = *self.sections.index.get(usize::from(index))? as usize;
        let kind = self.kinds.get(usize::from(*self.verified.kinds.get(entry & 0xff)?))?;
        kind.lend(self.sections.records.get(entry >> 8..)?, work);
        Some(())
    }
}

impl StoredKernels for Kernels<'_> {
    fn lend(&self, index: u16, work: &mut dyn FnMut(&dyn Kernel)) {
        self.with(index, &mut |_, kernel| work(kernel));
    }
}

impl Verified {
    /// Hands `work` the plan in the body that this was made from. It takes its name and its tensors from `built_in`.
    /// If the flash has lost the sections since, every inference fails.
    pub fn with_plan<T>(
        &self,
        body: &[u8],
        built_in: &Plan,
        kinds: &[Kind],
        work: impl FnOnce(&Plan) -> T,
    ) -> T {
        let sections = &Sections::of(body).unwrap_or(Sections::DAMAGED);
        let state = State::new(sections.state, 0);
        work(&Plan {
            arena_bytes: self.arena_bytes,
            kernels: &[],
            steps: sections.steps,
            constants: &[sections.weights],
            state: Some(&state).filter(|state| state.bytes > 0),
            script: None,
            stored: Some(&Kernels { sections, verified: self, kinds }),
            ..*built_in
        })
    }
}
