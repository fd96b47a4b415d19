//! Runs clippy on each of the runner's firmwares.

use anyhow::Result;
use rushlight_bake::{Isa, Options, bake};
use rushlight_cli::cores::CORES;
use rushlight_cli::files::{Extensions, FileArgs};
use rushlight_cli::firmware::{Firmware, Source};
use rushlight_pte::Bundle;

fn main() -> Result<()> {
    let model = FileArgs {
        model: Some(concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/programs/tally.bpte").into()),
        data: Vec::new(),
    }
    .read()?;
    let bundle = Bundle::parse(model.program.whole())?;
    let bake =
        |isa| model.with(&Extensions::default(), |loader, program| bake(loader, program, Options::new(isa)));
    let (helium, dsp) = (bake(Isa::Helium)?, bake(Isa::Dsp)?);
    for (core, firmware) in [
        ("cortex-m55", Firmware::Baked(&helium)),
        ("cortex-m55", Firmware::Standalone(Source::Baked(&helium, None))),
        ("cortex-m55", Firmware::LoadingWithNpu),
        ("cortex-m55", Firmware::KernelTests),
        ("cortex-m4", Firmware::Standalone(Source::Baked(&dsp, bundle.as_ref()))),
        ("cortex-m4", Firmware::KernelTests),
        ("cortex-m4", Firmware::PanicFree(&dsp)),
        ("corstone-300", Firmware::Standalone(Source::Semihosting)),
    ] {
        firmware.cargo(&CORES[core], &["clippy", "--", "-Dwarnings"], None)?;
    }
    Ok(())
}
