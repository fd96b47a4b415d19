//! Models that are all on the NPU: what is left for the CPU, and how long the host takes to simulate them.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::measure::Bench;
use super::tables::{grouped, markdown, verdict};
use super::{Counts, INSTRUCTIONS_OF, M55, Setup};

const U55: Setup =
    Setup { name: "M55 and U55", target: "ethos-u55-128", flow: "ethos-u55", by_operator: true, ..M55 };
const ON_HOST: Setup = Setup { name: "the host's simulated U55", core: "host", ..U55 };

/// The CPU's work does not depend on the layers, and the simulator is slow on QEMU, so this one is small.
const COUNTED: &str = "ds_cnn";
const TIMED: &str = "mobilenet_v2";
const MOST_INSTRUCTIONS: u64 = 2000;
const MOST_SECONDS: f64 = 2.0;

/// Gives the table, and the counts to hold against their record. A time is not one of them: it depends on
/// the machine and its load.
pub fn measure(bench: &Bench) -> Result<(String, BTreeMap<String, Counts>)> {
    let counts = bench.counts(COUNTED, U55)?;
    let converts = |name: &&String| name.starts_with(INSTRUCTIONS_OF) && name.contains("quantize");
    let total = counts["instructions"];
    let rest = total - counts.keys().filter(converts).map(|name| counts[name]).sum::<u64>();
    let seconds = bench.figures(TIMED, ON_HOST)?["seconds"].as_f64().context("bench gave no time")?;

    let rows = [
        vec![
            format!("{COUNTED}: the CPU's instructions, outside the driver"),
            grouped(total),
            String::new(),
            String::new(),
        ],
        vec![
            format!("{COUNTED}: the same, without quantising and dequantising"),
            grouped(rest),
            grouped(MOST_INSTRUCTIONS),
            verdict(rest < MOST_INSTRUCTIONS),
        ],
        vec![
            format!("{TIMED}: seconds to simulate on the host"),
            format!("{seconds:.2}"),
            format!("{MOST_SECONDS:.2}"),
            verdict(seconds < MOST_SECONDS),
        ],
    ];
    let table =
        markdown(&["On the simulated Ethos-U55-128", "Measured", "Target", "Result"], 1, rows.into_iter());
    let recorded =
        Counts::from([("instructions".into(), total), ("arena_bytes".into(), counts["arena_bytes"])]);
    Ok((table, [(format!("{COUNTED} on {}", U55.name), recorded)].into()))
}
