//! `.pte`, `.ptd`, `.bpte` and `.tosa` files.

use std::fs;
use std::sync::LazyLock;

use rushlight::load::{Loader, Operators};
use rushlight::self_test::{each_case, room_bytes};
use rushlight::{Bundle, DataFile, Isa, Model, Plan, Program};
use rushlight_bake::{AlignedBytes, Op, Optimize, Options, bake, with_loaded};

use crate::files;
use crate::running::{MOST_BYTES, is_small, run, seed_of};

/// `None` unless the method loads, and is small.
fn with_small<T>(
    loader: &Loader,
    program: &Program,
    method: &str,
    work: impl FnOnce(&Plan) -> T,
) -> Option<T> {
    // Printing an error reads the file again.
    let needed = loader.memory_needed(program, method).map_err(|error| error.to_string());
    needed.ok().filter(|&bytes| bytes < 4 * MOST_BYTES)?;
    with_loaded(loader, program, method, |plan| Ok(is_small(plan).then(|| work(plan)))).ok()?
}

fn load_and_bake(file: &[u8], data: &[DataFile], seed: u64) -> Option<()> {
    let must_run = |plan: &Plan| {
        // A script, or an integer division, can still object to its data, and an NPU to its commands.
        let may_fail = plan.script.is_some()
            || plan
                .kernels
                .iter()
                .any(|&each| matches!(Op::of(each), Op::Map(_) | Op::Reduce(_) | Op::NpuJob(_)));
        let result = run(plan, seed);
        assert!(result.is_ok() || may_fail, "a plan that was accepted gives {result:?}");
    };
    let (program, loader) = (&Program::parse(file).ok()?, &Loader { operators: Operators::all(), data });
    program.default_method()?;
    program.methods().take(4).try_for_each(|method| with_small(loader, program, method.name(), must_run))?;
    // Baking is slow, and follows the same checks.
    if seed.is_multiple_of(8) && program.methods().len() <= 4 {
        let isa = if seed & 8 == 0 { Isa::Helium } else { Isa::Dsp };
        let optimize = if seed & 16 == 0 { Optimize::Speed } else { Optimize::Size };
        match bake(loader, program, Options { isa, optimize, int8_io: seed & 96 == 0 }) {
            Ok(baked) => baked.methods.iter().for_each(|method| method.with_plan(&baked.weights, must_run)),
            Err(error) => assert!(!error.to_string().contains("unsound"), "{error}"),
        }
    }
    Some(())
}

pub fn program(input: &[u8]) -> bool {
    load_and_bake(&AlignedBytes::from(input), &[], seed_of(input)).is_some()
}

pub fn programs() -> Vec<Vec<u8>> {
    files::contents("pte")
}

/// Each program that has data files beside it, with those.
static OWNERS: LazyLock<Vec<(AlignedBytes, Vec<AlignedBytes>)>> = LazyLock::new(|| {
    let (read, all) = (
        |path: &_| AlignedBytes::from(&fs::read::<&std::path::PathBuf>(path).unwrap()[..]),
        files::paths("ptd"),
    );
    let with_data = |path: &std::path::PathBuf| {
        let (file, data) = (read(path), all.iter().filter(|data| data.parent() == path.parent()));
        let data: Vec<_> = data.map(read).collect();
        (!data.is_empty() && !program(&file)).then_some((file, data))
    };
    files::paths("pte").iter().filter_map(with_data).collect()
});

/// The input comes before each program's own files, so its tensors replace theirs.
pub fn data_file(input: &[u8]) -> bool {
    let file = AlignedBytes::from(input);
    let Ok(first) = DataFile::parse(&file) else { return false };
    let attempt = |(program, own): &&(AlignedBytes, Vec<AlignedBytes>)| {
        let data: Vec<_> =
            [first].into_iter().chain(own.iter().flat_map(|own| DataFile::parse(own))).collect();
        let is_used = load_and_bake(program, &data[..1], 1).is_some() || own.len() > 1;
        is_used && load_and_bake(program, &data, seed_of(input)).is_some()
    };
    OWNERS.iter().filter(attempt).count() > 0
}

pub fn data_files() -> Vec<Vec<u8>> {
    files::contents("ptd")
}

pub fn bundle(input: &[u8]) -> bool {
    let file = AlignedBytes::from(input);
    let Ok(Some(bundle)) = Bundle::parse(&file) else { return false };
    let Ok(program) = Program::parse(bundle.program) else { return false };
    let check = |suite: &_, plan: &Plan| {
        let [mut arena, mut room] = [plan.arena_bytes, room_bytes(plan)].map(AlignedBytes::zeroed);
        let mut model = Model::new(plan, &mut arena).unwrap();
        // A case cannot be cancelled, so only those that surely end are run.
        let ends = plan.script.is_none();
        each_case(suite, &mut |case| {
            if ends && case.index < 4 {
                case.check(&mut model, &mut room, &mut String::new()).unwrap();
            }
        })
    };
    let loader = Loader::new(Operators::all());
    let suites = bundle.suites().take(4);
    suites
        .filter_map(|suite| with_small(&loader, &program, suite.method(), |plan| check(&suite, plan)))
        .count()
        > 0
}

pub fn bundles() -> Vec<Vec<u8>> {
    files::contents("bpte")
}

pub fn graph(input: &[u8]) -> bool {
    rushlight_cli::tosa::bare::program(input).is_ok_and(|file| program(&file))
}

pub fn graphs() -> Vec<Vec<u8>> {
    [files::contents("tosa"), files::payloads(rushlight_tosa::BACKEND)].concat()
}
