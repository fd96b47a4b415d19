//! The tasks that need Zephyr: the demo, the twister suites and the firmware's lints.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::{Cmd, cmd};

use crate::project::{Project, heading, target_folder};
use crate::summary::Summary;
use crate::zephyr_workspace;

pub const BOARD: &str = "mps3/corstone300/an547";
const OTHER_BOARDS: [&str; 3] = ["mps2/an521/cpu0", "mps3/corstone300/fvp", "mps4/corstone320/fvp"];
const MACHINE: &str = "mps3-an547";
const RESULTS: &str = "twister-out";

/// Between them, these builds compile every line of the firmware crates but for updates, whose test lints them.
const LINTED_SCENARIOS: [&str; 11] = [
    "rushlight.c.self_test",
    "sample.rushlight.live",
    "sample.rushlight.u55",
    "rushlight.c.features",
    "sample.rushlight.uart",
    "rushlight.c.baked",
    "rushlight.c.loaded",
    "rushlight.c.named",
    "rushlight.npu.u65",
    "rushlight.npu.rust.u85",
    "rushlight.rust.outside",
];

/// A project with a west workspace to build in.
pub struct Zephyr<'a> {
    project: &'a Project,
    base: PathBuf,
}

impl<'a> Zephyr<'a> {
    /// The error says why Zephyr cannot be had.
    pub fn open(project: &'a Project) -> Result<Self> {
        let base = zephyr_workspace::find_or_create(project).context("Zephyr is not available")?;
        Ok(Self { project, base })
    }

    pub fn demo(&self) -> Result<()> {
        let environment = self.environment()?;
        heading("Building the sample");
        self.west(&environment).args(["build", "--pristine=auto", "--board", "mps3/corstone300"]).run()?;
        heading("Running it on QEMU, and decoding what it streams");
        let monitor = ["monitor", "--qemu", MACHINE, "--elf", "build/zephyr/zephyr.elf", "--timeout", "60"];
        Ok(self.project.sh.cmd(self.project.build_rushlight()?).args(monitor).run()?)
    }

    pub fn test(&self, summary: &mut Summary) {
        if let Err(error) = self.run_suites(summary) {
            summary.run("preparing the Zephyr suites", || Err(error));
        }
    }

    fn run_suites(&self, summary: &mut Summary) -> Result<()> {
        let Project { sh, python, .. } = self.project;
        let root = sh.current_dir();
        let mut environment = self.environment()?;
        environment.push(("EXTRA_ZEPHYR_MODULES", root.clone().into()));
        environment.push(("RUSHLIGHT_CARGO_BUILD_DIR", target_folder()?.join("zephyr").into()));
        let outside = sh.create_temp_dir()?;
        sh.remove_path(RESULTS)?;

        let twister = |suites: &Path, results: &str| {
            let options =
                ["twister", "--inline-logs", "--verbose", "--overflow-as-errors", "--platform", BOARD];
            let command = self.west(&environment).args(options).arg("--testsuite-root").arg(suites);
            let is_full = sh.var_os("RUSHLIGHT_FULL").is_some_and(|value| !value.is_empty());
            command
                .args(is_full.then_some("--enable-slow"))
                .arg("--outdir")
                .arg(Path::new(RESULTS).join(results))
        };
        summary.run("twister: the sample and the test applications", || {
            let boards = OTHER_BOARDS.map(|board| format!("--platform={board}"));
            twister(&root, "inside").args(boards).args(["--exclude-tag", "outside"]).run()
        });
        summary.run("twister: a Rust application outside the repository", || {
            let copy = outside.path().join("rust_app");
            cmd!(sh, "cp -R tests/zephyr/rust_app {copy}").run()?;
            twister(&copy, "outside").run()
        });
        summary.run("Zephyr builds with one model after another", || {
            let folder = "tests/zephyr/pytest";
            let by_twister = ["sample", "live"].map(|name| format!("--ignore={folder}/test_{name}.py"));
            let pytest = cmd!(sh, "{python} -m pytest -rsP {folder} {by_twister...}");
            pytest.envs(environment.clone()).run()
        });
        summary.run("clippy on the Zephyr crates", || {
            LINTED_SCENARIOS.iter().try_for_each(|scenario| {
                let builds = format!("*/{}/*/{scenario}", BOARD.replace('/', "_"));
                let build = cmd!(sh, "find {RESULTS} -type d -path {builds} -print -quit").read()?;
                ensure!(!build.is_empty(), "twister did not build {scenario}");
                Ok(cmd!(sh, "cmake --build {build} --target clippy").envs(environment.clone()).run()?)
            })
        });
        Ok(())
    }

    pub fn west(&self, environment: &Environment) -> Cmd<'a> {
        let Project { sh, python, .. } = self.project;
        cmd!(sh, "{python} -m west").envs(environment.clone())
    }

    /// Also builds the `rushlight` command, so that CMake need not build a second copy.
    pub fn environment(&self) -> Result<Environment> {
        let (sh, search_path) = (&self.project.sh, self.project.search_path()?);
        let mut environment = vec![
            ("ZEPHYR_BASE", self.base.clone().into()),
            ("PATH", search_path.clone()),
            ("RUSHLIGHT_COMMAND", self.project.build_rushlight()?.into()),
        ];
        if sh.var_os("ZEPHYR_TOOLCHAIN_VARIANT").is_none() && sh.var_os("ZEPHYR_SDK_INSTALL_DIR").is_none() {
            let bin = env::split_paths(&search_path).find(|folder| folder.join("arm-none-eabi-gcc").exists());
            let prefix = bin.as_deref().and_then(Path::parent).context("arm-none-eabi-gcc is not on PATH")?;
            environment.push(("ZEPHYR_TOOLCHAIN_VARIANT", "gnuarmemb".into()));
            environment.push(("GNUARMEMB_TOOLCHAIN_PATH", prefix.into()));
        }
        Ok(environment)
    }
}

pub type Environment = Vec<(&'static str, OsString)>;
