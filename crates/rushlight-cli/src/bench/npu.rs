//! Takes the NPU's driver, and the simulator behind it, out of an inference's counts.

use std::ops::Range;

use anyhow::{Context, Result};

use super::image::Image;
use crate::meter::{Block, Phase};

pub struct Boundary {
    /// The executor's function that calls the driver.
    caller: Range<u64>,
    driver: u64,
}

impl Boundary {
    pub fn of(image: &Image) -> Result<Self> {
        let function = |name| image.function(name).with_context(|| format!("the image has no {name}"));
        Ok(Self {
            caller: function("rushlight::npu::offload")?,
            driver: function("rushlight_drive_npu")?.start,
        })
    }

    /// Wherever the driver could return to, so that a phase ends when it does.
    pub fn marks(&self) -> impl Iterator<Item = u64> {
        self.caller.clone().step_by(2)
    }

    /// Gives the phases as they would be with only the caller's entry marked, and that only if it
    /// `starts_steps`; and the instructions that were taken out.
    pub fn separate(&self, phases: Vec<Phase>, starts_steps: bool) -> (Vec<Phase>, u64) {
        let (mut kept, mut taken) = (Vec::<Phase>::new(), 0);
        let is_callers = |block: &Block| self.caller.contains(&block.address);
        for mut phase in phases {
            if phase.0.iter().any(|block| block.address == self.driver) {
                taken += phase.instructions();
                phase.0.retain(is_callers);
                taken -= phase.instructions();
            }
            let continues =
                |block: &Block| is_callers(block) && !(starts_steps && block.address == self.caller.start);
            match kept.last_mut().filter(|_| phase.0.iter().any(continues)) {
                Some(last) => last.0.append(&mut phase.0),
                None => kept.push(phase),
            }
        }
        (kept, taken)
    }
}
