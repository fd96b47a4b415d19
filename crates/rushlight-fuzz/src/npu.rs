//! Ethos-U payloads, on a simulated NPU that panics if a verified stream leaves its buffers.

use std::cell::Cell;
use std::sync::Once;

use rushlight::ethosu::payload::{self, FAST_SCRATCH, Payload, SCRATCH, STATE, WEIGHTS};
use rushlight::ethosu::stream::Stream;
use rushlight::ethosu::stream::operation::{Operation, Window, Work};
use rushlight::ethosu::{self, Fault, Job, Npu, REGIONS, Region};
use rushlight_bake::AlignedBytes;
use rushlight_ethosu_sim::{OUTSIDE, execute_turns, workspace_words};

use crate::running::MOST_BYTES;

const MOST_WORK: u64 = 1 << 22;
const MOST_TURNS: u32 = 4;

/// About how many values a pass through the stream reads.
fn work(stream: &Stream) -> u64 {
    let product = |sizes: &[u32]| sizes.iter().fold(1, |all: u64, &size| all.saturating_mul(size.into()));
    let taps = |window: &Window| product(&window.axes.map(|axis| axis.taps));
    let mut total = 0u64;
    let _ = stream.each_operation(&mut |operation| {
        let values = match operation {
            Operation::Compute(computation) => product(&computation.shape).saturating_mul(match &computation
                .work
            {
                Work::Convolution { input, window, .. } => taps(window).saturating_mul(input.shape[2].into()),
                Work::Pool { window, .. } => taps(window),
                Work::Product { input, .. } => input.shape[2].into(),
                _ => 1,
            }),
            Operation::Transfer(transfer) => {
                product(&transfer.counts).saturating_mul(transfer.source.first.len.into())
            }
            _ => 0,
        };
        total = total.saturating_add(values);
        Ok(())
    });
    total
}

struct Watchful;

impl Npu for Watchful {
    fn run(&self, job: &Job) -> Result<(), Fault> {
        let stream = Stream::from_actions(job.actions).map_err(Fault::Refused)?;
        let words = workspace_words(&stream);
        if words.max(job.fast_scratch_bytes) > MOST_BYTES || work(&stream) > MOST_WORK {
            return Err(Fault::Refused("it would take too long"));
        }
        let (fast_scratch, mut regions) = (vec![Cell::new(0); job.fast_scratch_bytes], job.regions);
        regions[FAST_SCRATCH] = Region::Writable(&fast_scratch);
        execute_turns(&stream, &regions, &mut vec![0; words], MOST_TURNS).map_err(|error| {
            assert_ne!(error.reason, OUTSIDE, "at byte {} of a verified stream", error.position);
            Fault::Refused(error.reason)
        })
    }
}

pub fn install() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| assert!(ethosu::install(&Watchful)));
}

pub fn payload(input: &[u8]) -> bool {
    let file = AlignedBytes::from(input);
    let checked = Payload::parse(&file, &|_| None).and_then(|payload| Ok((payload, payload.check()?)));
    let Ok((payload, fast_scratch_bytes)) = checked.map_err(|error| error.to_string()) else { return false };
    let sizes = [payload.scratch_bytes, payload.state_bytes].map(|bytes| bytes as usize);
    if sizes.iter().any(|&bytes| bytes > MOST_BYTES) {
        return false;
    }
    let [scratch, state] =
        sizes.map(|bytes| (0..bytes).map(|at| Cell::new((at * 37) as u8)).collect::<Vec<_>>());
    let mut regions = [Region::NONE; REGIONS];
    (regions[WEIGHTS], regions[SCRATCH], regions[STATE]) =
        (Region::ReadOnly(payload.weights), Region::Writable(&scratch), Region::Writable(&state));
    Watchful.run(&Job { actions: payload.actions, regions, fast_scratch_bytes }).is_ok()
}

pub fn payloads() -> Vec<Vec<u8>> {
    crate::files::payloads(payload::BACKEND)
}
