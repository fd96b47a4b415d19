//! `cargo xtask build-times`: how long a Zephyr build takes after each kind of change.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::project::{Project, heading};
use crate::zephyr::{BOARD, Environment, Zephyr};

const MOST_IDLE_SECONDS: f64 = 2.0;
const LEAST_GAIN: f64 = 8.0;
/// Each rebuild is timed this often, and the median counts.
const REPEATS: usize = 3;

/// A name, a folder, and one of its source files.
const APPLICATIONS: [(&str, &str, &str); 2] =
    [("The sample, in Rust", ".", "app/src/lib.rs"), ("A C application", "tests/zephyr/run_model", "main.c")];
/// The model that is timed, and the one that it replaces.
const MODELS: [&str; 2] = ["digits", "ds_cnn"];

#[derive(Clone, Copy)]
struct Timing {
    seconds: f64,
    cpu_seconds: f64,
    started_python: bool,
}

enum Goal {
    None,
    Idle,
    Gain,
    NoPython,
}

struct Bench<'a> {
    zephyr: &'a Zephyr<'a>,
    project: &'a Project,
    environment: Environment,
    folder: PathBuf,
    application: PathBuf,
}

/// Of the child processes that have ended.
fn cpu_seconds() -> Result<f64> {
    let status = fs::read_to_string("/proc/self/stat")?;
    let fields = status.rsplit_once(") ").context("/proc/self/stat is garbled")?.1.split(' ');
    Ok(fields.skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

impl<'a> Bench<'a> {
    /// Nothing is shared with other builds but the `rushlight` command.
    fn new(zephyr: &'a Zephyr, project: &'a Project, folder: &Path, application: &str) -> Result<Self> {
        let (sh, python) = (&project.sh, folder.join("python"));
        let script = "#!/bin/sh\ntouch \"$0.started\"\nexec \"$REAL_PYTHON\" \"$@\"\n";
        sh.write_file(&python, script)?;
        cmd!(sh, "chmod +x {python}").quiet().run()?;
        let models = ["models", "models/bench"].map(|each| sh.current_dir().join(each));
        let mut environment = zephyr.environment()?;
        environment.extend([
            ("EXTRA_ZEPHYR_MODULES", sh.current_dir().into()),
            ("PYTHONPATH", std::env::join_paths(models)?),
            ("REAL_PYTHON", project.python.clone().into()),
            ("RUSHLIGHT_CACHE", folder.join("cache").into()),
            ("RUSHLIGHT_CARGO_BUILD_DIR", "".into()),
            ("RUSHLIGHT_PYTHON", python.into()),
            ("USE_CCACHE", "0".into()),
        ]);
        let application = sh.current_dir().join(application);
        Ok(Self { zephyr, project, environment, folder: folder.into(), application })
    }

    fn build(&self, settings: &[String]) -> Result<Timing> {
        let mark = self.folder.join("python.started");
        self.project.sh.remove_path(&mark)?;
        let west = self.zephyr.west(&self.environment).args(["build", "--board", BOARD, "--build-dir"]);
        let west = west.arg(self.folder.join("build")).arg(&self.application);
        let west = if settings.is_empty() { west } else { west.arg("--").args(settings) };
        let (start, cpu_before) = (Instant::now(), cpu_seconds()?);
        let output = west.quiet().ignore_status().output()?;
        let log = [output.stdout, output.stderr].concat();
        ensure!(output.status.success(), "the build failed:\n{}", String::from_utf8_lossy(&log));
        let (seconds, cpu_seconds) = (start.elapsed().as_secs_f64(), cpu_seconds()? - cpu_before);
        Ok(Timing { seconds, cpu_seconds, started_python: mark.exists() })
    }

    fn median(&self, mut change_and_build: impl FnMut() -> Result<Timing>) -> Result<Timing> {
        let mut timings = (0..REPEATS).map(|_| change_and_build()).collect::<Result<Vec<_>>>()?;
        timings.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let started_python = timings.iter().any(|each| each.started_python);
        Ok(Timing { started_python, ..timings[REPEATS / 2] })
    }

    /// Times going back to the first model, after building with the second.
    fn swap(&self, use_model: impl Fn(&str) -> Result<Timing>) -> Result<Timing> {
        self.median(|| use_model(MODELS[1]).and_then(|_| use_model(MODELS[0])))
    }

    fn measure(&self, source: &str) -> Result<Vec<(&'static str, Timing, Goal)>> {
        let (sh, source) = (&self.project.sh, self.application.join(source));
        let (model, settings) = (self.folder.join("model.py"), self.folder.join("model.conf"));
        let program = |name: &str| self.folder.join(format!("{name}.pte"));
        let write_model = |name: &str| sh.write_file(&model, format!("from {name} import *\n"));
        let name_model = |path: &Path| {
            sh.write_file(&settings, format!("CONFIG_EXECUTORCH_MODEL=\"{}\"\n", path.display()))
        };

        write_model(MODELS[0])?;
        name_model(&model)?;
        let clean = self.build(&[format!("-DEXTRA_CONF_FILE={}", settings.display())])?;
        let idle = self.median(|| self.build(&[]))?;
        let edited = self.median(|| {
            cmd!(sh, "touch {source}").quiet().run()?;
            self.build(&[])
        })?;
        let cached = self.swap(|name| {
            write_model(name)?;
            let timing = self.build(&[])?;
            sh.copy_file(self.folder.join("build/modules/rushlight/model.pte"), program(name))?;
            Ok(timing)
        })?;
        let renamed = self.swap(|name| {
            name_model(&program(name))?;
            self.build(&[])
        })?;
        name_model(&program("swapped"))?;
        let swapped = self.swap(|name| {
            sh.write_file(program("swapped"), sh.read_binary_file(program(name))?)?;
            self.build(&[])
        })?;
        let pointed =
            self.swap(|name| self.build(&[format!("-DET_PTE_FILE_PATH={}", program(name).display())]))?;
        Ok(vec![
            ("Clean, with the export", clean, Goal::None),
            ("Nothing changed", idle, Goal::Idle),
            ("Application code edited", edited, Goal::NoPython),
            ("Model file changed, export cached", cached, Goal::Gain),
            ("`.pte` file replaced", swapped, Goal::Gain),
            ("Another `ET_PTE_FILE_PATH`", pointed, Goal::NoPython),
            ("Another `.pte` named in Kconfig", renamed, Goal::NoPython),
        ])
    }
}

pub fn run(project: &Project) -> Result<()> {
    let (zephyr, mut misses) = (Zephyr::open(project)?, Vec::new());
    for (name, application, source) in APPLICATIONS {
        heading(name);
        let folder = project.sh.create_temp_dir()?;
        let rows = Bench::new(&zephyr, project, folder.path(), application)?.measure(source)?;
        let clean = rows[0].1.seconds;
        println!(
            "| Build | Seconds | CPU seconds | Times faster than clean | Starts Python |\n|---|---:|---:|---:|---|"
        );
        for (change, Timing { seconds, cpu_seconds, started_python }, goal) in rows {
            let (gain, python) = (clean / seconds, if started_python { "yes" } else { "no" });
            println!("| {change} | {seconds:.1} | {cpu_seconds:.1} | {gain:.1} | {python} |");
            let is_met = match goal {
                Goal::None => true,
                Goal::Idle => !started_python && seconds < MOST_IDLE_SECONDS,
                Goal::Gain => !started_python && gain >= LEAST_GAIN,
                Goal::NoPython => !started_python,
            };
            misses.extend((!is_met).then(|| format!("{name}: {change}")));
        }
    }
    ensure!(misses.is_empty(), "these miss their targets:\n{}", misses.join("\n"));
    Ok(())
}
