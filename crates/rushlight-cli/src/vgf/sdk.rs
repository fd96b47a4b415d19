//! Arm's ML SDK and Mesa's lavapipe, in an environment of their own in the cache folder.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use anyhow::{Context, Result, ensure};

use crate::paths::{cache_dir, write_whole};
use crate::setup::start;
use crate::sources;

const REQUIREMENTS: &str = include_str!("../../../../python/requirements-vgf.txt");
/// Python is among them because the SDK's wheels are each for one version of it.
const CONDA_PACKAGES: [&str; 5] =
    ["mesa-lavapipe=26.2.3", "libvulkan-loader", "spirv-tools", "python=3.11", "pip"];
const SITE_PACKAGES: &str = "lib/python3.11/site-packages";
/// Says what was installed. It is written last, so that an interrupted installation does not count.
const STAMP: &str = "installed.txt";

pub const REMEDY: &str = "run `rushlight setup --vgf`";

pub struct Sdk {
    folder: PathBuf,
}

/// The packages that this command was made for.
pub fn packages() -> String {
    let pins = REQUIREMENTS.lines().filter(|line| !line.starts_with('#'));
    pins.chain(CONDA_PACKAGES).collect::<Vec<_>>().join(" ")
}

impl Sdk {
    fn in_cache() -> Self {
        Self { folder: cache_dir().join("vgf") }
    }

    pub fn find() -> Result<Self> {
        let sdk = Self::in_cache();
        let installed = fs::read_to_string(sdk.folder.join(STAMP)).ok();
        ensure!(
            installed.context("Arm's ML SDK is not set up")? == packages(),
            "Arm's ML SDK is out of date"
        );
        Ok(sdk)
    }

    /// Does nothing if it is installed and works.
    pub fn install() -> Result<()> {
        let sdk = Self::in_cache();
        fs::create_dir_all(cache_dir())
            .with_context(|| format!("cannot create {}", cache_dir().display()))?;
        let lock = File::create(sdk.folder.with_extension("lock")).context("cannot write to the cache")?;
        lock.lock()?;
        if Self::find().and_then(|sdk| sdk.check()).is_ok() {
            return Ok(());
        }
        let micromamba = which::which("micromamba").ok().context(
            "VGF needs Mesa's lavapipe from conda-forge; install micromamba, put it on PATH and run this again",
        )?;
        eprintln!("Installing Arm's ML SDK and Mesa's lavapipe, about 0.6 GB");
        match fs::remove_dir_all(&sdk.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            removed => removed.with_context(|| format!("cannot remove {}", sdk.folder.display()))?,
        }
        let advice = "run this again once that is mended";
        let mut create = Command::new(micromamba);
        create.args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
            "--channel=conda-forge",
            "--prefix",
        ]);
        start(create.arg(&sdk.folder).args(CONDA_PACKAGES), advice)?;
        let mut pip = Command::new(sdk.folder.join("bin/python"));
        pip.args(["-I", "-m", "pip", "install", "--quiet", "--root-user-action=ignore", "-r"]);
        start(pip.arg(sources::PYTHON.folder()?.join("python/requirements-vgf.txt")), advice)?;
        sdk.check()?;
        write_whole(&sdk.folder.join(STAMP), packages().as_bytes())
    }

    /// Installed is not yet working: this opens a Vulkan device through the emulation layer.
    pub fn check(&self) -> Result<()> {
        super::worker::Worker::start(self)?.open_device()
    }

    fn package(&self, path: &str) -> PathBuf {
        self.folder.join(SITE_PACKAGES).join(path)
    }

    pub fn vgf_dump(&self) -> Command {
        Command::new(self.package("vgf_lib/binaries/bin/vgf_dump"))
    }

    pub fn spirv_dis(&self) -> Command {
        Command::new(self.folder.join("bin/spirv-dis"))
    }

    pub fn tensor_layer(&self) -> PathBuf {
        self.package("emulation_layer/deploy/lib/libVkLayer_Tensor.so")
    }

    /// A Python whose only Vulkan device is lavapipe, under the emulation layer.
    pub fn python(&self) -> Result<Command> {
        let mut python = Command::new(self.folder.join("bin/python"));
        // A desktop's own drivers and layers must not change the results.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"VK_")) {
            python.env_remove(name);
        }
        let libraries = [self.package("emulation_layer/deploy/lib"), self.folder.join("lib")];
        python
            .arg("-I")
            .env("LD_LIBRARY_PATH", env::join_paths(libraries).context("the cache's path has a colon")?)
            .env("VK_DRIVER_FILES", self.folder.join("share/vulkan/icd.d"))
            .env("VK_LAYER_PATH", self.package("emulation_layer/deploy/share/vulkan/explicit_layer.d"))
            .env("VK_INSTANCE_LAYERS", "VK_LAYER_ML_Graph_Emulation:VK_LAYER_ML_Tensor_Emulation")
            .env("VK_LOADER_LAYERS_DISABLE", "~implicit~")
            .env("MESA_SHADER_CACHE_DIR", self.folder.join("shaders"))
            // NumPy only holds the tensors, and its threads would spin.
            .env("OPENBLAS_NUM_THREADS", "1");
        Ok(python)
    }
}
