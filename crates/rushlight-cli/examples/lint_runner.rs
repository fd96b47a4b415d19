//! Runs clippy on each of the runner's firmwares.

use anyhow::Result;
use rushlight_cli::bake::BakeFlags;
use rushlight_cli::cores::CORES;
use rushlight_cli::files::{Extensions, FileArgs};
use rushlight_cli::firmware::Firmware;
use rushlight_cli::paths::source_dir;

fn main() -> Result<()> {
    let model = FileArgs {
        model: source_dir().join("tests/cases/inverted_residual/cortex-m/model.pte"),
        data: Vec::new(),
    }
    .read()?;
    for core in CORES.iter().filter(|core| ["cortex-m55", "cortex-m4"].contains(&core.name)) {
        let baked = model.with(&Extensions::default(), |loader, program| {
            rushlight_bake::bake(loader, program, BakeFlags::default().options(core.isa))
        })?;
        let with_npu = (core.name == "cortex-m55").then_some(Firmware::LoadingWithNpu);
        for firmware in [Firmware::Baked(&baked), Firmware::Loading(None), Firmware::KernelTests]
            .into_iter()
            .chain(with_npu)
        {
            firmware.cargo(core, &["clippy", "--", "-Dwarnings"], None)?;
        }
    }
    Ok(())
}
