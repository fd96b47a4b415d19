//! `cargo xtask bench`: our counts beside the peer's, held against the recorded ones.

mod chart;
mod latency;
mod loading;
mod measure;
mod npu;
mod tables;
mod tosa;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::project::{Project, heading};

const PEER: &str = "xtask/bench/peer.json";
const RECORDED: &str = "xtask/bench/recorded.json";
const PAGE: &str = "docs/performance.md";
const CHART: &str = "docs/performance.svg";
/// The page's tables stand between two of these.
const FENCE: &str = "<!-- Written by cargo xtask bench --record -->\n";
const MOST_RISE: f64 = 1.02;

const SMALL_CNNS: &[&str] = &["ds_cnn", "resnet8", "mobilenet_v1_025"];
const CNNS: &[&str] = &["ds_cnn", "resnet8", "mobilenet_v1_025", "mobilenet_v2"];
const COMPARED: &[&str] = &["ds_cnn", "resnet8", "mobilenet_v1_025", "mobilenet_v2", "autoencoder"];
/// These find the layers that fall off the fast path. The peer has no figures for them.
const OTHERS: &[&str] =
    &["dense_stack", "large_kernels", "odd_channels", "segmenter", "squeeze_excite", "temporal"];

/// Float models, whose costs are given by operator.
const WORKLOADS: &[&str] = &["lstm", "gru", "transformer", "conv1d", "unet", "streaming", "dynamic_batch"];
/// Counts by operator have names that start with these.
const INSTRUCTIONS_OF: &str = "instructions of ";
const BYTES_OF: &str = "bytes of ";

#[derive(clap::Args, Default)]
pub struct Args {
    /// Make these the recorded counts, and rewrite the tables and the chart in the docs
    #[arg(long)]
    record: bool,
    /// Only print the figures of DIR/MODEL/FLOW/model.pte, in place of exporting the models
    #[arg(long, value_name = "DIR", conflicts_with = "record")]
    cases: Option<PathBuf>,
}

/// A way to export and run a model.
#[derive(Clone, Copy, PartialEq)]
struct Setup {
    name: &'static str,
    target: &'static str,
    flow: &'static str,
    core: &'static str,
    loaded: bool,
    by_operator: bool,
}

const M55: Setup = Setup {
    name: "M55",
    target: "cortex-m55",
    flow: "cortex-m",
    core: "cortex-m55",
    loaded: false,
    by_operator: false,
};
const M4: Setup = Setup {
    name: "M4",
    target: "cortex-m4",
    flow: "cortex-m4",
    core: "cortex-m4",
    loaded: false,
    by_operator: false,
};
const FLOAT: Setup = Setup { name: "M55, float", target: "portable", flow: "portable", ..M55 };
const BY_OPERATOR: Setup = Setup { by_operator: true, ..FLOAT };
const LOADED: Setup = Setup { name: "M55, loaded", loaded: true, ..M55 };

const SAMPLE: [(&str, Setup); 6] = [
    ("ds_cnn", M55),
    ("resnet8", M55),
    ("ds_cnn", M4),
    ("ds_cnn", LOADED),
    ("ds_cnn", tosa::TOSA),
    ("conv1d", BY_OPERATOR),
];

type Counts = BTreeMap<String, u64>;

struct Row {
    model: &'static str,
    setup: Setup,
    ours: Counts,
    peer: Counts,
}

fn key(model: &str, setup: Setup) -> String {
    format!("{model} on {}", setup.name)
}

impl Row {
    /// The peer's count divided by ours.
    fn gain(&self, count: &str) -> Option<f64> {
        Some(*self.peer.get(count)? as f64 / *self.ours.get(count)? as f64)
    }
}

/// Adds the sums that the tables compare. The peer's RAM has a float copy of the input already.
fn with_sums(mut counts: Counts) -> Counts {
    let sum = |counts: &Counts, names: [&str; 2]| names.iter().filter_map(|name| counts.get(*name)).sum();
    if !counts.is_empty() {
        counts.insert("flash_bytes".into(), sum(&counts, ["code_bytes", "model_bytes"]));
        counts.insert("ram_and_input_bytes".into(), sum(&counts, ["ram_bytes", "input_bytes"]));
    }
    counts
}

/// Describes each count that is more than 2% above its record, or has none.
fn rises(measured: &BTreeMap<String, Counts>, recorded: &BTreeMap<String, Counts>) -> Vec<String> {
    let counts =
        measured.iter().flat_map(|(key, counts)| counts.iter().map(move |(name, count)| (key, name, *count)));
    let rise = |(key, name, count): (&String, &String, u64)| match recorded
        .get(key)
        .and_then(|counts| counts.get(name))
    {
        Some(&before) => (count as f64 > before as f64 * MOST_RISE)
            .then(|| format!("{key}: {name} rose from {before} to {count}")),
        None => Some(format!("{key}: {name} has no record")),
    };
    counts.filter_map(rise).collect()
}

pub fn run(project: &Project, args: &Args) -> Result<()> {
    let sh = &project.sh;
    let peer: BTreeMap<String, Counts> = serde_json::from_str(&sh.read_file(PEER)?)?;
    let with_peer = [(M55, COMPARED), (M4, SMALL_CNNS), (FLOAT, SMALL_CNNS), (LOADED, CNNS)];
    let alone = [(M55, OTHERS), (BY_OPERATOR, WORKLOADS), (BY_OPERATOR, &["elementwise"])];
    let groups = [&with_peer[..], if args.cases.is_some() { &[] } else { &alone }].concat();
    let wanted: Vec<_> =
        groups.iter().flat_map(|(setup, models)| models.iter().map(|model| (*model, *setup))).collect();

    heading("Exporting and measuring");
    let bench = measure::Bench::new(project, args.cases.as_deref())?;
    let counts =
        wanted.iter().map(|&(model, setup)| bench.counts(model, setup)).collect::<Result<Vec<_>>>()?;
    let (npu_table, npu_counts) = npu::measure(&bench)?;
    let row = |(&(model, setup), ours): (&(&'static str, Setup), &Counts)| {
        let peer = peer.get(&format!("{model}/{}", setup.target)).cloned().unwrap_or_default();
        Row { model, setup, ours: with_sums(ours.clone()), peer: with_sums(peer) }
    };
    let rows: Vec<_> = wanted.iter().zip(&counts).map(row).collect();
    let mut measured: BTreeMap<_, _> =
        rows.iter().map(|row| key(row.model, row.setup)).zip(counts).chain(npu_counts).collect();
    let (tosa_table, tosa_counts) = tosa::measure(&bench, &measured, args.cases.is_none())?;
    measured.extend(tosa_counts);
    let mut tables = vec![tables::all(&rows), tosa_table, npu_table];
    tables.push(loading::beside_the_peer(&bench, &peer, &mut measured)?);
    if args.cases.is_none() {
        tables.push(loading::growth(&bench, &mut measured)?);
    }
    tables.push(latency::measure(&bench)?);
    let tables = tables.join("\n");
    println!("\n{tables}");

    if args.record {
        let page = sh.read_file(PAGE)?;
        let [before, _, after] =
            page.split(FENCE).collect::<Vec<_>>().try_into().ok().context("the page's markers are gone")?;
        sh.write_file(PAGE, format!("{before}{FENCE}\n{tables}\n{FENCE}{after}"))?;
        sh.write_file(CHART, chart::svg(&rows))?;
        sh.write_file(RECORDED, serde_json::to_string_pretty(&measured)? + "\n")?;
    } else if args.cases.is_none() {
        hold_to_record(project, &measured)?;
    }
    Ok(())
}

/// Holds a model to its record in each way of running one. Exporting them all would double a test run.
pub fn sample(project: &Project) -> Result<()> {
    let bench = measure::Bench::new(project, None)?;
    let measure =
        |(model, setup): (&'static str, Setup)| Ok((key(model, setup), bench.counts(model, setup)?));
    hold_to_record(project, &SAMPLE.into_iter().map(measure).collect::<Result<_>>()?)
}

fn hold_to_record(project: &Project, measured: &BTreeMap<String, Counts>) -> Result<()> {
    let rises = rises(measured, &serde_json::from_str(&project.sh.read_file(RECORDED)?)?);
    ensure!(rises.is_empty(), "{}\nIf that is meant, run cargo xtask bench --record.", rises.join("\n"));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rise_of_more_than_two_percent_or_a_new_count_is_reported() {
        let counts =
            |name: &str, count| BTreeMap::from([("model".to_string(), Counts::from([(name.into(), count)]))]);
        let recorded = counts("ram", 1000);
        assert!(
            rises(&counts("ram", 1020), &recorded).is_empty()
                && rises(&counts("ram", 10), &recorded).is_empty()
        );
        assert_eq!(rises(&counts("ram", 1021), &recorded), ["model: ram rose from 1000 to 1021"]);
        assert_eq!(rises(&counts("code", 1), &recorded), ["model: code has no record"]);
    }
}
