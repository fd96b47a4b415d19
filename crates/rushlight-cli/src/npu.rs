//! The Ethos-U as the command sees it: the one that a build has, and the simulated one that runs models.

use std::cell::Cell;
use std::sync::Once;

use rushlight::ethosu::payload::FAST_SCRATCH;
use rushlight::ethosu::stream::Stream;
use rushlight::ethosu::{self, Fault, Job, Npu, Region, Variant};
use rushlight::load::{Loader, NpuChoice, Operators};

pub const SIMULATED: &str = "The NPU is simulated: it models results, not timing.";

#[derive(clap::Args, Default)]
pub struct NpuFlags {
    /// Refuse a model that is not for this NPU, such as ethos-u55-128, or with "none" one that needs any
    #[arg(long, value_parser = choice)]
    npu: Option<NpuChoice<'static>>,
    /// Refuse a model that Vela did not compile for this memory mode, such as Shared_Sram
    #[arg(long, value_name = "NAME", requires = "npu")]
    memory_mode: Option<String>,
}

fn choice(name: &str) -> Result<NpuChoice<'static>, String> {
    match Variant::try_from(name) {
        Ok(variant) => Ok(NpuChoice::Only { variant, memory_mode: None }),
        Err(_) if name == "none" => Ok(NpuChoice::None),
        Err(error) => Err(format!("{error}; give one such as ethos-u55-128, or none")),
    }
}

impl NpuFlags {
    pub fn choice(&self) -> NpuChoice<'_> {
        match self.npu.unwrap_or(NpuChoice::Any) {
            NpuChoice::Only { variant, .. } => {
                NpuChoice::Only { variant, memory_mode: self.memory_mode.as_deref() }
            }
            other => other,
        }
    }

    pub fn apply<'a, 'd>(&'a self, loader: &Loader<'a, 'd>) -> Loader<'a, 'd> {
        Loader { operators: Operators { npu: self.choice(), ..loader.operators }, ..*loader }
    }
}

/// Is whichever NPU a job was compiled for. Each job has memory of its own, so threads need not take turns.
pub struct Simulator;

impl Npu for Simulator {
    fn run(&self, job: &Job) -> Result<(), Fault> {
        let stream = Stream::from_actions(job.actions).map_err(Fault::Refused)?;
        let (fast_scratch, mut regions) = (vec![Cell::new(0); job.fast_scratch_bytes], job.regions);
        regions[FAST_SCRATCH] = Region::Writable(&fast_scratch);
        let mut workspace = vec![0; rushlight_ethosu_sim::workspace_words(&stream)];
        // The reason says more than a status register could.
        rushlight_ethosu_sim::execute(&stream, &regions, &mut workspace)
            .map_err(|error| Fault::Refused(format!("the simulated NPU stopped: {error}").leak()))
    }
}

/// Unless the process has installed another.
pub fn install_simulator() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| _ = ethosu::install(&Simulator));
}
