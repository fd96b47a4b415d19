//! Holds a job's command stream against its step's buffers and the firmware's NPU.

use rushlight::ethosu::Variant;
use rushlight::ethosu::payload::{ALIGNMENT, Payload, Ports};
use rushlight::kernels::NpuJob;
use rushlight::{Space, Step};

use crate::verify::room;
use crate::{Manifest, Refusal};

pub fn verify(
    manifest: &Manifest,
    constants: &[&[u8]],
    (index, step): (usize, &Step),
    job: &NpuJob,
) -> Result<(), Refusal> {
    let stays_inside = || {
        let payload = Payload {
            actions: step.reads[0].within(constants)?,
            weights: step.reads[1].within(constants)?,
            scratch_bytes: step.write.len,
            state_bytes: step.scratch.len,
            inputs: Ports(&[]),
            outputs: Ports(&[]),
            initial_state: &[],
        };
        let is_aligned = step.reads.iter().all(|read| read.span().start.is_multiple_of(ALIGNMENT))
            && [step.write, step.scratch]
                .iter()
                .all(|part| part.span().start.is_multiple_of(NpuJob::ALIGNMENT));
        Some(
            is_aligned
                && step.write.space == Space::Arena
                && payload.stream().ok()?.variant == Variant::try_from(manifest.npu).ok()?
                && payload.check().ok()? <= job.fast_scratch_bytes,
        )
    };
    if stays_inside() != Some(true) {
        return Err(Refusal::Step(index));
    }
    room("fast scratch", job.fast_scratch_bytes, manifest.fast_scratch_bytes)
}
