//! `cargo xtask test`: the lints, then the suites.

use anyhow::{Result, anyhow};
use xshell::cmd;

use crate::project::Project;
use crate::summary::Summary;
use crate::zephyr::Zephyr;
use crate::{bench, fuzz, setup};

#[derive(clap::Args)]
pub struct Args {
    /// Add the long suites
    #[arg(long)]
    full: bool,
    /// Fail, rather than skip its suites, if Zephyr cannot be had
    #[arg(long)]
    require_zephyr: bool,
    /// Fail, rather than skip its tests, if Arm's ML SDK cannot be had
    #[arg(long)]
    require_vgf: bool,
}

pub fn run(project: &Project, args: &Args) -> Result<()> {
    let Project { sh, python, .. } = project;
    if args.full {
        sh.set_var("RUSHLIGHT_FULL", "1");
    }
    let mut summary = Summary::default();

    summary.run("rustfmt", || {
        // By file, because firmware crates are outside the workspace.
        let files = project.sources(&["*.rs"])?;
        let check = cmd!(sh, "rustfmt --check --edition 2024 {files...}").quiet();
        check.run().map_err(|_| anyhow!("run rustfmt on the files named above"))
    });
    summary.run("clippy", || {
        cmd!(sh, "cargo clippy --workspace --all-targets --features probe,engine -- -D warnings").run()
    });
    summary.run("clippy on the tuned kernels", || {
        let lint = "clippy --package rushlight-kernels --target thumbv8m.main-none-eabihf --all-features -- -D warnings";
        cmd!(sh, "cargo").args(lint.split(' ')).run()
    });
    summary.run("clippy on the runner", || {
        cmd!(sh, "cargo run --quiet --package rushlight-cli --example lint_runner").run()
    });
    summary.run("ruff check", || cmd!(sh, "{python} -m ruff check").run());
    summary.run("ruff format", || cmd!(sh, "{python} -m ruff format --check").run());
    summary.run("mypy", || {
        let files = project.sources(&["*.py", ":!python/tests"])?;
        anyhow::Ok(cmd!(sh, "{python} -m mypy --config-file python/pyproject.toml {files...}").run()?)
    });
    match setup::vgf(project) {
        Err(cause) if !args.require_vgf => summary.skip("the tests that run VGF", &cause.to_string()),
        // With this, pytest fails those tests where it would skip them.
        result => {
            sh.set_var("RUSHLIGHT_REQUIRE_VGF", "1");
            summary.run("setting up VGF", || result);
        }
    }
    summary.run("cargo test", || cmd!(sh, "cargo test --workspace --no-fail-fast").run());
    summary.run("pytest", || cmd!(sh, "{python} -m pytest python -n 2 --dist loadfile").run());
    if args.full {
        summary.run("cargo test under AddressSanitizer", || fuzz::sanitize(project));
        summary.run("benchmarks", || bench::run(project, &bench::Args::default()));
    } else {
        summary.run("a sample of the benchmarks", || bench::sample(project));
    }
    match Zephyr::open(project) {
        Ok(zephyr) => zephyr.test(&mut summary),
        Err(cause) if args.require_zephyr => summary.run("the Zephyr suites", || Err(cause)),
        Err(cause) => summary.skip("the Zephyr suites", &format!("{cause:#}")),
    }
    summary.finish()
}
