//! What loading costs beside the peer, and how loading and baking grow with a model.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::time::Instant;

use anyhow::{Context, Result};
use rushlight_pte::{Program, Storage, Value};
use xshell::cmd;

use super::measure::Bench;
use super::tables::{grouped, markdown, verdict};
use super::{CNNS, Counts, FLOAT, LOADED, SMALL_CNNS, Setup, key};

const FLOAT_LOADED: Setup = Setup { name: "M55, float, loaded", loaded: true, ..FLOAT };
const DEEP: [&str; 2] = ["deep_1x", "deep_10x"];
/// How much more a large model may take for each operator than a small one.
const MOST_GROWTH: f64 = 1.25;

type Measured = BTreeMap<String, Counts>;

fn counts<'m>(bench: &Bench, measured: &'m mut Measured, model: &str, setup: Setup) -> Result<&'m Counts> {
    Ok(match measured.entry(key(model, setup)) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => place.insert(bench.counts(model, setup)?),
    })
}

/// A model's operators, and the bytes of its constants.
fn size(bench: &Bench, model: &str, setup: Setup) -> Result<(usize, u64)> {
    let file = bench.sh.read_binary_file(bench.program(model, setup)?)?;
    let method = Program::parse(&file)?.default_method().context("it has no method")?;
    let starts = (0..method.value_count() as i64).filter_map(|id| match method.value(id) {
        Ok(Value::Tensor(rushlight_pte::Tensor { storage: Storage::Internal(place), .. })) => {
            Some(place.start)
        }
        _ => None,
    });
    // They end the file.
    Ok((method.instructions().len(), starts.min().map_or(0, |start| file.len() - start) as u64))
}

pub fn beside_the_peer(bench: &Bench, peer: &Measured, measured: &mut Measured) -> Result<String> {
    let int8 = CNNS.iter().chain(&["autoencoder"]).map(|model| (model, LOADED));
    let row = |(model, setup): (&&str, Setup)| {
        let ours = counts(bench, measured, model, setup)?["load_instructions"];
        let theirs = peer[&format!("{model}/{}", setup.target)]["load_instructions"];
        let (_, weights) = size(bench, model, setup)?;
        let most = 2 * theirs + weights;
        let figures = [ours, theirs, weights, most].map(grouped);
        Ok([[model.to_string(), setup.name.into()].as_slice(), &figures, &[verdict(ours <= most)]].concat())
    };
    let rows = int8.chain(SMALL_CNNS.iter().map(|model| (model, FLOAT_LOADED))).map(row);
    let columns = ["Model", "Build", "To load", "Peer's", "Bytes of weights", "Target", "Result"];
    Ok(markdown(&columns, 2, rows.collect::<Result<Vec<_>>>()?.into_iter()))
}

/// The least microseconds of five bakes, and the most bytes that one holds.
fn baking(bench: &Bench, model: &str) -> Result<[u64; 2]> {
    let (Bench { sh, rushlight, .. }, program) = (bench, bench.program(model, LOADED)?);
    let (folder, mut least) = (sh.create_temp_dir()?, [u64::MAX; 2]);
    for _ in 0..5 {
        let bake =
            cmd!(sh, "time --format %M {rushlight} bake {program} --core cortex-m55 -o").arg(folder.path());
        let start = Instant::now();
        let kibibytes: u64 = bake.ignore_stdout().read_stderr()?.parse()?;
        least = [least[0].min(start.elapsed().as_micros() as u64), least[1].min(1024 * kibibytes)];
    }
    Ok(least)
}

pub fn growth(bench: &Bench, measured: &mut Measured) -> Result<String> {
    let mut figures = |model| {
        let loaded = counts(bench, measured, model, LOADED)?;
        let ([time, memory], (operators, _)) = (baking(bench, model)?, size(bench, model, LOADED)?);
        anyhow::Ok((operators, [loaded["load_instructions"], loaded["ram_bytes"], time, memory]))
    };
    let ((few, small), (many, large)) = (figures(DEEP[0])?, figures(DEEP[1])?);
    let most = MOST_GROWTH * many as f64 / few as f64;
    let names = ["Instructions to load", "RAM when loaded", "Microseconds to bake", "Host memory to bake"];
    let row = |index: usize| {
        let factor = large[index] as f64 / small[index] as f64;
        let figures =
            [grouped(small[index]), grouped(large[index]), format!("{factor:.1}×"), format!("{most:.1}×")];
        [[names[index].into()].as_slice(), &figures, &[verdict(factor <= most)]].concat()
    };
    let columns =
        ["Growth", &format!("{few} operators"), &format!("{many} operators"), "Factor", "Target", "Result"];
    Ok(markdown(&columns, 1, (0..names.len()).map(row)))
}
