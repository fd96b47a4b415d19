//! Seeded damage to real programs ends in an error or a result, never in a panic.

mod common;

use std::alloc::System;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, panic, thread};

use common::checkout;
use rushlight::kernels::Operation;
use rushlight::load::{Loader, Operators};
use rushlight::{Bundle, DataFile, Isa, Plan, Program};
use rushlight_bake::{AlignedBytes, Op, Optimize, Options, bake, with_loaded};
use rushlight_cli::job::{Tensor, run_plan};

/// Going past it ends the process.
#[global_allocator]
static MEMORY: cap::Cap<System> = cap::Cap::new(System, 512 << 20);
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// Damage can make a sound model that is merely slow or huge.
fn is_small(plan: &Plan) -> bool {
    let boundary = plan.inputs.iter().chain(plan.outputs).map(|info| info.bytes());
    boundary.chain([plan.arena_bytes, plan.fast_scratch_bytes()]).all(|bytes| bytes < 1 << 20)
        && plan.kernels.iter().all(|&kernel| Op::of(kernel).macs() < 1 << 24)
}

/// Whether the file still loaded. If it did, it must also run.
fn try_running(file: &[u8], data: &[DataFile], bakes: bool) -> bool {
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
        Loader { operators: Operators::all(), data },
        Options { isa: Isa::Helium, optimize: Optimize::Speed, int8_io: false },
    );
    if loader.memory_needed(&program, method.name()).is_ok_and(|bytes| bytes > 1 << 24) {
        return false;
    }
    let small =
        with_loaded(&loader, &program, method.name(), |plan| Ok(is_small(plan).then(|| run(plan)).is_some()))
            .unwrap_or(false);
    if let Some(baked) = (small && bakes && program.methods().len() == 1)
        .then(|| bake(&loader, &program, options).ok())
        .flatten()
    {
        baked.methods[0].with_plan(&baked.weights, run);
    }
    small
}

fn damage(file: &mut [u8], rng: &mut fastrand::Rng) {
    for _ in 0..rng.usize(1..=3) {
        // Numbers start on words, and small changes to them get furthest. Few weights look like small numbers.
        let words = file.as_chunks::<4>().0;
        let is_number = |&word: &usize| i32::from_le_bytes(words[word]).unsigned_abs() < 1 << 20;
        let tries = if rng.bool() { 1 } else { 50 };
        let word = (0..tries)
            .map(|_| rng.usize(..words.len()))
            .reduce(|kept, next| if is_number(&kept) { kept } else { next });
        let at = word.unwrap() * 4 + [0, 0, 0, 1, 2, 3][rng.usize(..6)];
        file[at] =
            [file[at].wrapping_add(1), file[at].wrapping_sub(1), 0, 0x7f, 0xff, rng.u8(..)][rng.usize(..6)];
    }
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
            damage(&mut file, &mut rng);
            outcomes[usize::from(try_running(&file, &[], true))] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 3000), "refused and ran: {outcomes:?}");
}

/// Each program or bundle of a modest size, with the data files beside it.
fn models_under(folder: &Path, models: &mut Vec<Vec<PathBuf>>) {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let is = |path: &Path, kind: &str| path.extension().is_some_and(|own| own == kind);
    for path in &paths {
        if path.is_dir() && !path.to_string_lossy().contains("/vgf-") {
            models_under(path, models);
        } else if (is(path, "pte") || is(path, "bpte")) && fs::metadata(path).unwrap().len() < 150_000 {
            models.push(
                [path].into_iter().chain(paths.iter().filter(|path| is(path, "ptd"))).cloned().collect(),
            );
        }
    }
}

/// The program comes first.
fn try_files(files: &[AlignedBytes], bakes: bool) -> Option<bool> {
    let data: Vec<_> = files[1..].iter().map(|file| DataFile::parse(file).ok()).collect::<Option<_>>()?;
    let Some(bundle) = Bundle::parse(&files[0]).ok()? else {
        return Some(try_running(&files[0], &data, bakes));
    };
    for case in bundle.suites().flat_map(|suite| suite.cases()) {
        case.inputs().chain(case.expected()).for_each(|value| _ = std::hint::black_box(value));
    }
    Some(try_running(&AlignedBytes::from(bundle.program), &data, bakes))
}

#[test]
fn damaged_graphs_bundles_and_data_files_never_panic_or_hang() {
    let (mut models, corpus) = (Vec::new(), env::var_os("RUSHLIGHT_CORPUS").map(PathBuf::from));
    [checkout().join("tests/programs")]
        .iter()
        .chain(&corpus)
        .for_each(|root| models_under(root, &mut models));
    let (rounds, (sender, outcomes)) =
        (if env::var_os("RUSHLIGHT_FULL").is_some() { 100_000 } else { 3000 }, mpsc::channel());
    thread::spawn(move || {
        for (seed, paths) in (0..rounds).zip(models.iter().cycle()) {
            let mut files: Vec<_> =
                paths.iter().map(|path| AlignedBytes::from(&fs::read(path).unwrap()[..])).collect();
            let mut rng = fastrand::Rng::with_seed(seed);
            damage(&mut files[rng.usize(..paths.len())], &mut rng);
            let outcome = panic::catch_unwind(|| try_files(&files, rng.clone().u8(..8) == 0) == Some(true));
            sender.send(outcome.map_err(|_| format!("{} with seed {seed}", paths[0].display()))).unwrap();
        }
    });
    let outcomes: Vec<_> = (0..rounds)
        .map(|seed| outcomes.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("seed {seed} hangs")))
        .collect();
    let panics: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    assert!(panics.is_empty(), "{panics:#?}");
    let ran = outcomes.iter().filter(|&outcome| *outcome == Ok(true)).count() as u64;
    assert!((rounds / 20..rounds * 19 / 20).contains(&ran), "{ran} ran");
    println!("{ran} of {rounds} ran");
}
