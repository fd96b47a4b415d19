//! Holds a body against a firmware. A signature says who made a plan, and this that it is safe to run.

use rushlight::{Buffer, Isa, Origin, Plan, Space, StateTensor};

use crate::body::{Kernels, Sections};
use crate::{BLOCK_BYTES, Firmware, MAX_KINDS, Refusal, Summary, Verified};

/// Nothing can cancel a step once it has begun.
const MOST_WORK: u64 = 1 << 32;

pub(crate) fn room(what: &'static str, needed: usize, room: usize) -> Result<(), Refusal> {
    if needed <= room { Ok(()) } else { Err(Refusal::Room { what, needed, room }) }
}

impl<'a> Summary<'a> {
    /// Of a body that is aligned to four bytes.
    pub fn read(body: &'a [u8]) -> Result<Self, Refusal> {
        let summary = Sections::of(body).and_then(|sections| postcard::from_bytes(sections.summary).ok());
        summary.ok_or(Refusal::Malformed("its sections cannot be read"))
    }
}

impl Firmware<'_> {
    /// A convolution that is tuned to a shape which the firmware lacks takes the general loop.
    fn find_kinds(&self, names: &str) -> Result<[u8; MAX_KINDS], Refusal> {
        let find = |name| self.manifest.kinds.lines().take(u8::MAX.into()).position(|known| known == name);
        let mut kinds = [u8::MAX; MAX_KINDS];
        for (index, name) in names.lines().enumerate() {
            let general = if name.starts_with("Conv/") { "Conv" } else { name };
            let found =
                find(name).or_else(|| find(general)).ok_or_else(|| Refusal::Kernel(general.into()))?;
            *kinds.get_mut(index).ok_or(Refusal::Malformed("it names too many kernels"))? = found as u8;
        }
        Ok(kinds)
    }

    fn suits(&self, summary: &Summary) -> Result<(), Refusal> {
        let manifest = &self.manifest;
        if summary.isa != manifest.isa {
            Err(Refusal::Isa(summary.isa.into()))
        } else if !["", manifest.npu].contains(&summary.npu) {
            Err(Refusal::Npu(summary.npu.into()))
        } else if !summary.npu.is_empty() && summary.memory_mode != manifest.memory_mode {
            Err(Refusal::MemoryMode(summary.memory_mode.into()))
        } else if summary.interface != manifest.interface {
            Err(Refusal::Interface(summary.interface.into()))
        } else {
            room("arena", summary.arena_bytes, manifest.arena_bytes)
        }
    }

    /// `body` is what follows an image's header.
    pub fn verify(&self, body: &[u8]) -> Result<Verified, Refusal> {
        let isa =
            Isa::named(self.manifest.isa).ok_or(Refusal::Malformed("the firmware's kernels are unknown"))?;
        if !body.as_ptr().addr().is_multiple_of(BLOCK_BYTES) {
            return Err(Refusal::Malformed("its slot is not aligned to 32 bytes"));
        }
        let summary @ Summary { fingerprint, is_small, int8_io, arena_bytes, .. } = Summary::read(body)?;
        let sections = &Sections::of(body).ok_or(Refusal::Corrupt)?;
        self.suits(&summary)?;
        let origin = Origin { fingerprint, is_small, int8_io };
        let verified = Verified { origin, arena_bytes, kinds: self.find_kinds(summary.kinds)? };

        let (inputs, outputs, constants) = (self.inputs, self.outputs, &[sections.weights]);
        let plan = Plan { inputs, outputs, arena_bytes, constants, ..Plan::EMPTY };
        for StateTensor { place, initial } in sections.state {
            let starts_right =
                *initial == Buffer::NONE || (initial.space == Space::Constant(0) && initial.len == place.len);
            if !(place.space == Space::Arena && starts_right && plan.has(place) && plan.has(initial)) {
                return Err(Refusal::Malformed("its state lies outside its buffers"));
            }
            room("state", place.span().end, self.manifest.state_bytes)?;
        }
        let kernels = Kernels { sections, verified: &verified, kinds: self.kinds };
        for (index, step) in sections.steps.iter().enumerate() {
            let mut verdict = Err(Refusal::Step(index));
            kernels.with(step.kernel, &mut |record, _| {
                if record.is_sound() && step.fits(record, isa) && plan.holds(step) {
                    verdict = if record.work() <= MOST_WORK { Ok(()) } else { Err(Refusal::Slow(index)) };
                    #[cfg(feature = "ethos-u")]
                    if let Some(job) = record.as_npu_job() {
                        verdict = crate::npu::verify(&self.manifest, constants, (index, step), job);
                    }
                }
            });
            verdict?;
        }
        Ok(verified)
    }
}
