//! Finds a west workspace, or makes one in the cache folder from `west.yml`.

use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, Result, ensure};
use xshell::cmd;

use crate::project::{Project, heading};

/// Returns the folder of Zephyr itself, or why Zephyr cannot be had.
pub fn find_or_create(project: &Project) -> Result<PathBuf> {
    let Project { sh, python, .. } = project;
    let base = if let Some(base) = env::var_os("ZEPHYR_BASE").filter(|base| !base.is_empty()) {
        path::absolute(base)?
    } else if let Ok(top) = cmd!(sh, "{python} -m west topdir").ignore_stderr().read() {
        project_folder(project, top.into(), "zephyr")?
    } else {
        create(project)?
    };
    ensure!(base.join("Kconfig.zephyr").exists(), "{} does not hold Zephyr", base.display());
    for module in ["zephyr-lang-rust", "hal_ethos_u"] {
        project_folder(project, base.clone(), module)?;
    }
    Ok(base)
}

/// Where the workspace around `inside` keeps a project.
fn project_folder(Project { sh, python, .. }: &Project, inside: PathBuf, name: &str) -> Result<PathBuf> {
    let _in_workspace = sh.push_dir(&inside);
    let format = "{abspath}";
    let listed = cmd!(sh, "{python} -m west list --format {format} {name}").ignore_stderr().read();
    listed.ok().map(PathBuf::from).filter(|folder| folder.exists()).with_context(|| {
        format!(
            "the west workspace at {} lacks {name}; list it as west.yml does, and run `west update`",
            inside.display()
        )
    })
}

fn create(Project { sh, cache, python }: &Project) -> Result<PathBuf> {
    let top = cache.join("zephyr-workspace");
    let manifest = sh.read_file("west.yml")?;
    // Written last, so that an interrupted download is taken up again.
    let stamp = top.join("fetched-west.yml");
    if sh.read_file(&stamp).is_ok_and(|fetched| fetched == manifest) {
        return Ok(top.join("zephyr"));
    }

    // Without a network, west can take minutes to give up.
    let remote = manifest.lines().find_map(|line| line.trim().strip_prefix("url-base: "));
    let url = format!("{}/zephyr", remote.context("west.yml names no remote")?);
    let probe = cmd!(sh, "timeout 20 git ls-remote {url} HEAD").env("GIT_TERMINAL_PROMPT", "0");
    ensure!(
        probe.ignore_stderr().read().is_ok(),
        "{url} cannot be reached, and neither ZEPHYR_BASE nor a west workspace around this checkout offers Zephyr"
    );

    heading(&format!("Fetching Zephyr into {}", top.display()));
    sh.write_file(top.join("manifest/west.yml"), &manifest)?;
    let _in_workspace = sh.push_dir(&top);
    if !sh.path_exists(".west") {
        cmd!(sh, "{python} -m west init --local manifest").run()?;
    }
    cmd!(sh, "{python} -m west update --narrow --fetch-opt=--depth=1")
        .run()
        .context("Zephyr's download failed")?;
    sh.write_file(stamp, manifest)?;
    Ok(top.join("zephyr"))
}
