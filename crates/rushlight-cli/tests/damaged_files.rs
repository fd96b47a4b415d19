//! Seeded damage to real programs ends in an error or a result, never in a panic.

use std::{env, fs};

use rushlight::{Isa, Program};
use rushlight_bake::{AlignedBytes, Optimize, Options, bake, with_loaded};
use rushlight_cli::job::run_plan;
use rushlight_cli::paths::source_dir;

/// Damage can make a sound model that is merely slow or huge.
fn is_small(plan: &rushlight::Plan<rushlight::Op>) -> bool {
    use rushlight::kernels::Operation;
    let boundary = plan.inputs.iter().chain(plan.outputs).map(|info| info.bytes());
    boundary.chain([plan.arena_bytes]).all(|bytes| bytes < 1 << 20)
        && plan.kernels.iter().all(|op| op.macs() < 1 << 24)
}

/// Whether the file still loaded. If it did, it must also run.
fn try_running(file: &[u8]) -> bool {
    let Some((program, method)) =
        Program::parse(file).ok().and_then(|program| Some((program, program.default_method()?)))
    else {
        return false;
    };
    let run = |plan: &rushlight::Plan<rushlight::Op>| {
        let inputs = plan.inputs.iter().map(|info| AlignedBytes::zeroed(info.bytes())).collect();
        run_plan(plan, &vec![inputs]).expect("a plan that was accepted runs");
    };
    let small = with_loaded(&program, method.name(), |plan| Ok(is_small(plan).then(|| run(plan)).is_some()))
        .unwrap_or(false);
    let options = Options { isa: Isa::Helium, optimize: Optimize::Speed, int8_io: false };
    if let Some(baked) =
        (small && program.methods().len() == 1).then(|| bake(&program, options).ok()).flatten()
    {
        run(&baked.methods[0].plan(&baked.weights));
    }
    small
}

#[test]
fn damaged_programs_never_panic() {
    let (mut rng, mut outcomes) = (fastrand::Rng::with_seed(1), [0; 2]);
    let folders = |path| fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = folders(source_dir().join("tests/cases"))
        .flat_map(folders)
        .map(|case| case.join("model.pte"))
        .collect();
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
