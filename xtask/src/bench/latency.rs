//! How long the command keeps its user waiting.

use std::time::Instant;

use anyhow::Result;
use xshell::cmd;

use super::M55;
use super::measure::Bench;
use super::tables::{markdown, verdict};

const MODEL: &str = "ds_cnn";
/// Each is baked once, after another model, so Cargo has no build of it.
const NEW_MODELS: [&str; 3] = ["resnet8", "mobilenet_v1_025", "ds_cnn"];

/// No test holds these times against a record: they depend on the machine and its load.
pub fn measure(bench: &Bench) -> Result<String> {
    let (sh, rushlight) = (bench.sh, &bench.rushlight);
    let outputs = sh.create_temp_dir()?;
    let seconds = |model: &str, subcommand: &str, options: &[&str]| {
        let (program, input) = bench.files(model, M55, outputs.path())?;
        let mut command = cmd!(sh, "{rushlight} {subcommand} {program} {options...}").quiet().ignore_stdout();
        if subcommand == "run" {
            command = command.arg("-i").arg(input).arg("-o").arg(outputs.path());
        }
        let start = Instant::now();
        command.run()?;
        anyhow::Ok(start.elapsed().as_secs_f64())
    };
    let median = |times: Result<Vec<f64>>| {
        let mut times = times?;
        times.sort_by(f64::total_cmp);
        anyhow::Ok(times[times.len() / 2])
    };
    let of_five = |subcommand, options| median((0..5).map(|_| seconds(MODEL, subcommand, options)).collect());
    let rows = [
        (format!("`inspect` {MODEL}"), of_five("inspect", &[])?, 0.05),
        (format!("`run` {MODEL} on the host"), of_five("run", &[])?, 0.05),
        (format!("`run --loaded` {MODEL} on QEMU"), of_five("run", &["--on=cortex-m55", "--loaded"])?, 1.0),
        (
            "`run` a newly baked model on QEMU".into(),
            median(NEW_MODELS.iter().map(|model| seconds(model, "run", &["--on=cortex-m55"])).collect())?,
            10.0,
        ),
    ];
    let row = |(label, seconds, target): (String, f64, f64)| {
        vec![label, format!("{seconds:.3}"), format!("{target:.3}"), verdict(seconds < target)]
    };
    Ok(markdown(
        &["The command, from start to exit", "Seconds", "Target", "Result"],
        1,
        rows.into_iter().map(row),
    ))
}
