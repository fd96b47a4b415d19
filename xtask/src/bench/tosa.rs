//! The same models through the TOSA flow and through the Cortex-M one.

use std::collections::BTreeMap;

use anyhow::Result;

use super::measure::Bench;
use super::tables::{grouped, markdown, verdict};
use super::{Counts, M55, SMALL_CNNS, Setup, key, with_sums};

pub const TOSA: Setup = Setup { name: "M55, TOSA", target: "TOSA-1.0+INT", flow: "tosa-int", ..M55 };
const LOADED: Setup = Setup { name: "M55, TOSA, loaded", loaded: true, ..TOSA };

/// The Cortex-M flow leaves much of these in float.
const SEQUENCES: &[&str] = &["lstm", "transformer"];
/// Of the Cortex-M flow's instructions, for a CNN.
const MOST_SHARE: f64 = 1.15;

/// Gives the table, and the counts to hold against their record. `known` has some of the Cortex-M flow's.
pub fn measure(
    bench: &Bench,
    known: &BTreeMap<String, Counts>,
    has_all: bool,
) -> Result<(String, BTreeMap<String, Counts>)> {
    let (mut rows, mut measured) = (Vec::new(), BTreeMap::new());
    for &model in SMALL_CNNS.iter().chain(SEQUENCES.iter().filter(|_| has_all)) {
        let is_cnn = SMALL_CNNS.contains(&model);
        let usual = known.get(&key(model, M55)).cloned().map_or_else(|| bench.counts(model, M55), Ok)?;
        let others = [TOSA, LOADED].map(|setup| anyhow::Ok((setup, bench.counts(model, setup)?)));
        for each in [Ok((M55, usual.clone()))].into_iter().filter(|_| !is_cnn).chain(others) {
            let (setup, counts) = each?;
            let (share, sums) =
                (counts["instructions"] as f64 / usual["instructions"] as f64, with_sums(counts.clone()));
            let result = match is_cnn && setup == TOSA {
                true => format!("{MOST_SHARE}: {}", verdict(share <= MOST_SHARE)),
                false => String::new(),
            };
            let speed = [
                model.into(),
                setup.name.into(),
                grouped(counts["instructions"]),
                format!("{share:.3}"),
                result,
            ];
            let costs = ["estimated_cycles", "ram_bytes", "code_bytes", "flash_bytes", "load_instructions"];
            rows.push(speed.into_iter().chain(costs.map(|name| grouped(sums[name]))).collect());
            measured.insert(key(model, setup), counts);
        }
    }
    let columns = [
        "Model",
        "Build",
        "Instructions",
        "÷ baked Cortex-M flow",
        "Target",
        "Estimated cycles",
        "RAM",
        "Code",
        "Code and model",
        "To load",
    ];
    Ok((markdown(&columns, 2, rows.into_iter()), measured))
}
