//! Exports the benchmark models, once, and runs `rushlight bench` on each.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use xshell::{Shell, cmd};

use super::{BYTES_OF, Counts, INSTRUCTIONS_OF, Setup, WORKLOADS};
use crate::npy;
use crate::project::Project;

/// A folder in the cache for the exports of these very models and exporter.
fn exports_folder(project: &Project) -> Result<PathBuf> {
    let sources = project.sources(&[
        "models/bench",
        "models/workloads",
        "python/rushlight",
        "python/requirements.txt",
    ])?;
    let mut hasher = DefaultHasher::new();
    sources
        .iter()
        .try_for_each(|path| project.sh.read_binary_file(path).map(|bytes| bytes.hash(&mut hasher)))?;
    Ok(project.sh.create_dir(project.cache.join(format!("bench/exports-{:016x}", hasher.finish())))?)
}

pub struct Bench<'a> {
    pub sh: &'a Shell,
    pub rushlight: PathBuf,
    exports: PathBuf,
    /// Has the models, in place of `exports`.
    cases: Option<&'a Path>,
}

impl<'a> Bench<'a> {
    pub fn new(project: &'a Project, cases: Option<&'a Path>) -> Result<Self> {
        Ok(Self {
            sh: &project.sh,
            rushlight: project.build_rushlight()?,
            exports: exports_folder(project)?,
            cases,
        })
    }

    /// The exported model.
    pub fn program(&self, model: &str, Setup { target, flow, .. }: Setup) -> Result<PathBuf> {
        let Self { sh, rushlight, exports, cases } = self;
        let file = match cases {
            Some(cases) => std::path::absolute(cases.join(model).join(flow).join("model.pte"))?,
            None => exports.join(format!("{model}-{target}.pte")),
        };
        if cases.is_none() && !file.exists() {
            let folder = if WORKLOADS.contains(&model) { "workloads" } else { "bench" };
            cmd!(sh, "{rushlight} export models/{folder}/{model}.py --target {target} -o {file}")
                .quiet()
                .ignore_stdout()
                .run()?;
        }
        Ok(file)
    }

    /// The exported model, and an input for it in `scratch`.
    pub fn files(&self, model: &str, setup: Setup, scratch: &Path) -> Result<(PathBuf, PathBuf)> {
        let (Self { sh, rushlight, .. }, file) = (self, self.program(model, setup)?);
        // Only softmax's count depends on the values, and only a little.
        let report: Value = serde_json::from_str(&cmd!(sh, "{rushlight} inspect --json {file}").read()?)?;
        let shape: Vec<u64> = serde_json::from_value(report["methods"][0]["inputs"][0]["shape"].clone())?;
        let input = scratch.join("input.npy");
        npy::write(
            &input,
            &shape,
            (0..shape.iter().product()).map(|index: u64| (index * 37 % 101) as f32 / 25.0 - 2.0),
        )?;
        Ok((file, input))
    }

    /// What `rushlight bench --json` prints.
    pub fn figures(&self, model: &str, setup @ Setup { name, core, loaded, .. }: Setup) -> Result<Value> {
        let (Self { sh, rushlight, .. }, scratch) = (self, self.sh.create_temp_dir()?);
        eprintln!("{model} on {name}");
        let (file, input) = self.files(model, setup, scratch.path())?;
        if !loaded && core != "host" {
            let check = cmd!(
                sh,
                "cargo run --quiet --package rushlight-cli --example panic_free -- {file} --core {core}"
            );
            check.quiet().run().with_context(|| format!("{model} on {name} has a path to a panic"))?;
        }
        let bench = cmd!(sh, "{rushlight} bench {file} -i {input} --on {core} --json")
            .args(loaded.then_some("--loaded"));
        Ok(serde_json::from_str(&bench.read()?)?)
    }

    pub fn counts(&self, model: &str, setup: Setup) -> Result<Counts> {
        let figures = self.figures(model, setup)?;
        let totals = figures.as_object().context("bench printed no object")?.iter();
        let mut counts: Counts =
            totals.filter_map(|(name, value)| Some((name.clone(), value.as_u64()?))).collect();
        for cost in figures["operators"].as_array().into_iter().flatten().filter(|_| setup.by_operator) {
            let operator = cost["operator"].as_str().context("an operator has no name")?;
            for (prefix, field) in [(INSTRUCTIONS_OF, "instructions"), (BYTES_OF, "bytes")] {
                counts.extend(cost[field].as_u64().map(|count| (format!("{prefix}{operator}"), count)));
            }
        }
        Ok(counts)
    }
}
