//! `cargo xtask fuzz`, and the tests under AddressSanitizer.

use anyhow::Result;
use xshell::cmd;

use crate::project::{Project, target_folder};
use crate::summary::Summary;

/// A stable compiler has the sanitizer, but offers it only with this.
const UNSTABLE_FLAGS: (&str, &str) = ("RUSTC_BOOTSTRAP", "1");

#[derive(clap::Args)]
pub struct Args {
    #[arg(default_values = ["pte", "ptd", "bpte", "tosa", "ethos-u", "plan", "link"])]
    readers: Vec<String>,
    /// For each reader
    #[arg(long, default_value_t = 20)]
    minutes: u32,
}

pub fn run(project: &Project, args: &Args) -> Result<()> {
    let (sh, folder, mut summary) = (&project.sh, target_folder()?.join("fuzz"), Summary::default());
    cmd!(sh, "cargo install --quiet --locked cargo-fuzz@0.13.2").run()?;
    for reader in &args.readers {
        let (inputs, seconds) = (folder.join(reader), (60 * args.minutes).to_string());
        cmd!(sh, "cargo run --quiet --package rushlight-fuzz --example seeds {reader} {inputs}").run()?;
        let fuzz = cmd!(
            sh,
            "cargo fuzz run --fuzz-dir crates/rushlight-fuzz --target-dir {folder} --features engine --codegen-units 16
             reader {inputs} -- -max_total_time={seconds} -max_len=32768 -timeout=30 -artifact_prefix={inputs}-"
        );
        summary.run(reader, || fuzz.envs([UNSTABLE_FLAGS, ("RUSHLIGHT_READER", reader)]).run());
    }
    summary.finish()
}

/// Runs the tests that reach the host's `unsafe` code.
pub fn sanitize(project: &Project) -> Result<()> {
    let (sh, folder) = (&project.sh, target_folder()?.join("sanitized"));
    // With a target named, build scripts and macros are left alone.
    let host = cmd!(sh, "rustc --print host-tuple").read()?;
    let tests = cmd!(
        sh,
        "cargo test --target {host} --target-dir {folder} --package rushlight-cli --package rushlight-fuzz
         --package rushlight-ethosu-sim --test library --test npu --test updates --test seeded --test driver"
    );
    // The driver's tests leak their devices, which must be static.
    let tests = tests.env("ASAN_OPTIONS", "detect_leaks=0");
    Ok(tests
        .envs([UNSTABLE_FLAGS, ("RUSTFLAGS", "-Zsanitizer=address")])
        .env_remove("RUSHLIGHT_FULL")
        .run()?)
}
