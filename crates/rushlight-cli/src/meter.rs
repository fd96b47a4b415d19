//! Builds the QEMU plugin that counts instructions, and reads its counts.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result};

use crate::firmware::output_of;
use crate::paths::write_whole;
use crate::session::Session;
use crate::simulator::QEMU;
use crate::sources;

/// Instructions that run together.
pub struct Block {
    pub address: u64,
    pub instructions: u64,
    pub runs: u64,
}

/// What ran between two marks.
pub struct Phase(pub Vec<Block>);

impl Phase {
    pub fn joined(parts: &[Self]) -> Self {
        let mut runs = BTreeMap::<_, u64>::new();
        parts
            .iter()
            .flat_map(|part| &part.0)
            .for_each(|block| *runs.entry((block.address, block.instructions)).or_default() += block.runs);
        Self(
            runs.into_iter()
                .map(|((address, instructions), runs)| Block { address, instructions, runs })
                .collect(),
        )
    }

    pub fn instructions(&self) -> u64 {
        self.0.iter().map(|block| block.instructions * block.runs).sum()
    }
}

/// Puts the plugin beside the image, and gives the argument of QEMU's `-plugin`.
pub fn install(session: &Session, setting: &str, addresses: &[u64]) -> Result<String> {
    let version = output_of(Command::new(QEMU).arg("--version"))?;
    let major: u32 =
        version.split([' ', '.']).find_map(|word| word.parse().ok()).context("QEMU gave no version")?;
    let sources = sources::FIRMWARE.folder()?;
    let plugin = sources.join(format!("meter-for-qemu-{major}.so"));
    if !plugin.exists() {
        let mut rustc = Command::new("rustc");
        rustc.args([
            "--edition=2024",
            "--crate-type=cdylib",
            "--crate-name=meter",
            "-Copt-level=3",
            "-Cstrip=symbols",
        ]);
        rustc.arg(sources.join("crates/rushlight-meter/src/lib.rs")).arg("-o").arg(session.file("meter.so"));
        output_of(rustc.args((major >= 9).then_some("--cfg=feature=\"qemu-9\"")))?;
        write_whole(&plugin, &fs::read(session.file("meter.so"))?)?;
    }
    fs::copy(plugin, session.file("meter.so"))?;
    Ok(format!("./meter.so,{setting}={}", addresses.iter().map(u64::to_string).collect::<Vec<_>>().join("+")))
}

pub fn phases(session: &Session) -> Result<Vec<Phase>> {
    let block = |text: &str| {
        let mut numbers = text.split(':').map(|number| number.parse().ok());
        Some(Block { address: numbers.next()??, instructions: numbers.next()??, runs: numbers.next()?? })
    };
    let phase = |line: &str| line.split_whitespace().map(block).collect::<Option<_>>().map(Phase);
    fs::read_to_string(session.file("counts.txt"))?
        .lines()
        .map(phase)
        .collect::<Option<_>>()
        .context("the counts are garbled")
}
