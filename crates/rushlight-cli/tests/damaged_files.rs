//! Seeded damage to real programs ends in an error or a result, never in a panic.

mod common;

use common::checkout;
use std::{env, fs};

use rushlight::kernels::Operation;
use rushlight::load::{Loader, Operators};
use rushlight::{Isa, Plan, Program};
use rushlight_bake::{AlignedBytes, Op, Optimize, Options, bake, with_loaded};
use rushlight_cli::job::{Tensor, run_plan};

/// Damage can make a sound model that is merely slow or huge.
fn is_small(plan: &Plan) -> bool {
    let boundary = plan.inputs.iter().chain(plan.outputs).map(|info| info.bytes());
    boundary.chain([plan.arena_bytes, plan.fast_scratch_bytes()]).all(|bytes| bytes < 1 << 20)
        && plan.kernels.iter().all(|&kernel| Op::of(kernel).macs() < 1 << 24)
}

/// Whether the file still loaded. If it did, it must also run.
fn try_running(file: &[u8]) -> bool {
    let Some((program, method)) =
        Program::parse(file).ok().and_then(|program| Some((program, program.default_method()?)))
    else {
        return false;
    };
    let run = |plan: &Plan| {
        let inputs = plan
            .inputs
            .iter()
            .map(|&info| Tensor { info, bytes: AlignedBytes::zeroed(info.bytes()) })
            .collect();
        let result = run_plan(plan, &[inputs], None);
        // A script, or an integer division, can still object to its data, and an NPU to its commands.
        let may_fail = plan.script.is_some()
            || plan
                .kernels
                .iter()
                .any(|&kernel| matches!(Op::of(kernel), Op::Map(_) | Op::Reduce(_) | Op::NpuJob(_)));
        assert!(result.is_ok() || may_fail, "a plan that was accepted runs");
    };
    let (loader, options) = (
        Loader::new(Operators::all()),
        Options { isa: Isa::Helium, optimize: Optimize::Speed, int8_io: false },
    );
    let small =
        with_loaded(&loader, &program, method.name(), |plan| Ok(is_small(plan).then(|| run(plan)).is_some()))
            .unwrap_or(false);
    if let Some(baked) =
        (small && program.methods().len() == 1).then(|| bake(&loader, &program, options).ok()).flatten()
    {
        baked.methods[0].with_plan(&baked.weights, run);
    }
    small
}

#[test]
fn damaged_programs_never_panic() {
    let (mut rng, mut outcomes) = (fastrand::Rng::with_seed(1), [0; 2]);
    let folders = |path| fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = folders(checkout().join("tests/cases"))
        .flat_map(folders)
        .map(|case| case.join("model.pte"))
        .collect();
    paths.push(checkout().join("tests/programs/tally.pte"));
    paths.sort();
    for original in paths.iter().filter_map(|path| fs::read(path).ok()) {
        for _ in 0..if env::var_os("RUSHLIGHT_FULL").is_some() { 3000 } else { 200 } {
            let mut file = AlignedBytes::from(&original[..]);
            for _ in 0..rng.usize(1..=3) {
                // Numbers start on words, and small changes to them get furthest.
                let at = rng.usize(..file.len() / 4) * 4 + [0, 0, 0, 1, 2, 3][rng.usize(..6)];
                file[at] = [file[at].wrapping_add(1), file[at].wrapping_sub(1), 0, 0x7f, 0xff, rng.u8(..)]
                    [rng.usize(..6)];
            }
            outcomes[usize::from(try_running(&file))] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 3000), "refused and ran: {outcomes:?}");
}
