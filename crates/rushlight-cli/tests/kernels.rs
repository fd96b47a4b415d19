//! Runs the runner's property tests on the emulated cores, under the plugin that guards memory.

use std::{env, fs};

use rushlight_cli::cores::Core;
use rushlight_cli::firmware::Firmware;
use rushlight_cli::meter;
use rushlight_cli::session::Session;

fn boot(core: &str, seed: u32, rounds: u32) -> anyhow::Result<String> {
    let core = Core::named(core).unwrap();
    let (session, fence) = (Session::new(core, Firmware::KernelTests, None)?, core.memory.bulk);
    fs::write(session.file("request.bin"), bytemuck::cast_slice(&[seed, rounds, fence]))?;
    session.boot(&["-plugin", &meter::install(&session, "fence", &[fence.into()])?])
}

fn kernels_match_their_references(core: &str, seed: u32, loops: &str) {
    let rounds = if env::var_os("RUSHLIGHT_FULL").is_some() { 3000 } else { 300 };
    let report = boot(core, seed, rounds).unwrap();
    let checks: u32 = report.split(' ').next().unwrap().parse().unwrap();
    assert!(checks > 15 * rounds && report.contains(loops), "{report}");
}

#[test]
fn helium_kernels_match_their_references() {
    kernels_match_their_references("cortex-m55", 1, "Helium");
}

#[test]
fn dsp_kernels_match_their_references() {
    kernels_match_their_references("cortex-m4", 2, "DSP");
}

#[test]
fn the_guard_notices_a_stray_read_and_a_misaligned_vector() {
    for (how, fault) in [(0, "touches a fence"), (1, "is misaligned")] {
        let error = boot("cortex-m55", how, 0).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
}
