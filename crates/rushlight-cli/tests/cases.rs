//! Runs every conformance case through the command, and holds its outputs to the expected ones.
//! `RUSHLIGHT_CORPUS` names a folder with more, in `cases*/NAME/FLOW`.

mod common;

use std::path::{Path, PathBuf};
use std::{env, fs};

use common::{checkout, floats, rushlight};
use rushlight_bake::{Op, with_loaded};
use rushlight_cli::files::{Extensions, FileArgs};
use serde_json::Value;

fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| name(path).starts_with(prefix));
    paths.sort();
    paths
}

fn name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

fn cases_under(roots: Vec<PathBuf>) -> Vec<PathBuf> {
    let folders = |parent: PathBuf| entries(&parent, "").into_iter().filter(|path| path.is_dir());
    let cases = roots.into_iter().flat_map(folders).flat_map(folders);
    cases
        .filter(|case| {
            name(case).starts_with("cortex-m")
                || name(case) == "portable"
                || is_for_npu(case)
                || name(case).starts_with("tosa")
        })
        .collect()
}

fn is_for_npu(case: &Path) -> bool {
    name(case).contains("ethos-u")
}

fn own_cases() -> Vec<PathBuf> {
    let cases = cases_under(["tests/cases", "tests/older-exporter"].map(|root| checkout().join(root)).into());
    assert!(cases.len() > 150, "only {} cases were found", cases.len());
    cases
}

fn corpus_cases() -> Vec<PathBuf> {
    let Some(corpus) = env::var_os("RUSHLIGHT_CORPUS").map(PathBuf::from) else { return Vec::new() };
    let with_data_files =
        entries(&corpus.join("containers"), "").into_iter().filter(|case| case.is_dir() && is_for_npu(case));
    cases_under(entries(&corpus, "cases")).into_iter().chain(with_data_files).collect()
}

fn is_full() -> bool {
    env::var_os("RUSHLIGHT_FULL").is_some()
}

/// How far an int8 result may be from the expected one, or `None` for a float result.
fn tolerance(case: &Path, meta: &Value, call: usize, output: usize) -> Option<f32> {
    if is_for_npu(case) || name(case).starts_with("tosa-int") {
        return Some(0.0);
    }
    if let Some(steps) = meta["max_steps"].as_f64() {
        return meta["step"][output].as_f64().map(|step| (steps * step * 1.001) as f32);
    }
    // Whole models give no step: it is that of their last operator. The first call is CMSIS-NN's, exactly.
    let last = |plan: &rushlight::Plan| Ok(plan.kernels.last().map(|&kernel| Op::of(kernel)));
    let files = FileArgs { model: Some(case.join("model.pte")), data: Vec::new() }.read().unwrap();
    let last =
        files.with(&Extensions::default(), |loader, program| with_loaded(loader, program, "forward", last));
    let Some(Op::Dequantize(last)) = last.unwrap() else { return None };
    Some(if call == 0 && name(case) == "cortex-m" { 0.0 } else { last.scale * 1.001 })
}

/// Returns every output of every call.
fn check(case: &Path, options: &[&str]) -> Vec<Vec<f32>> {
    let meta: Value =
        fs::read(case.join("meta.json")).map_or(Value::Null, |text| serde_json::from_slice(&text).unwrap());
    let (calls, results) =
        ([vec![case.into()], entries(case, "call_")].concat(), tempfile::tempdir().unwrap());
    let mut command = rushlight("run");
    command.arg(case.join("model.pte")).args(options).arg("-o").arg(results.path());
    command.args(meta["method"].as_str().map(|method| format!("--method={method}")));
    for data in entries(case, "").iter().filter(|path| name(path).ends_with(".ptd")) {
        command.arg("--data").arg(data);
    }
    for input in calls.iter().flat_map(|call| entries(call, "input_")) {
        command.arg("-i").arg(input);
    }
    common::succeed(&mut command);

    let mut outputs = Vec::new();
    for (call, folder) in calls.iter().enumerate() {
        for (index, expected) in entries(folder, "expected_").iter().enumerate() {
            let actual =
                results.path().join(folder.strip_prefix(case).unwrap()).join(format!("output_{index}.npy"));
            let ((shape, want), (actual_shape, got)) = (floats(expected), floats(&actual));
            assert_eq!(actual_shape, shape, "{} with {options:?}", expected.display());
            let tolerance = tolerance(case, &meta, call, index);
            for (want, got) in want.iter().zip(&got) {
                let close = (want - got).abs() <= tolerance.unwrap_or(1e-5 + 1e-4 * want.abs());
                assert!(close, "{} with {options:?}: {got} is not {want}", expected.display());
            }
            outputs.push(got);
        }
    }
    assert!(!outputs.is_empty(), "{} expects nothing", case.display());
    outputs
}

#[test]
fn the_host_gives_the_same_outputs_baked_and_loaded() {
    for case in [own_cases(), corpus_cases()].concat() {
        let loaded = check(&case, &["--loaded"]);
        assert_eq!(check(&case, &[]), loaded, "{}", case.display());
        assert_eq!(check(&case, &["--optimize=size"]), loaded, "{}", case.display());
    }
}

#[test]
fn weights_in_a_data_file_give_the_same_outputs() {
    let Some(corpus) = env::var_os("RUSHLIGHT_CORPUS") else { return };
    let (case, results) =
        (Path::new(&corpus).join("containers/ds_cnn-portable-ptd"), tempfile::tempdir().unwrap());
    for options in [&[][..], &["--loaded"], &["--on=cortex-m55"], &["--on=cortex-m55", "--loaded"]] {
        let mut command = rushlight("run");
        command.current_dir(&case).args([
            "model.pte",
            "--data",
            "_default_external_constant.ptd",
            "-i",
            "input_0.npy",
        ]);
        common::succeed(command.args(options).arg("-o").arg(results.path()));
        let (want, got) =
            (floats(&case.join("expected_0.npy")).1, floats(&results.path().join("output_0.npy")).1);
        assert!(
            want.len() == got.len() && want.iter().zip(&got).all(|(want, got)| (want - got).abs() < 1e-5),
            "{options:?}"
        );
    }
}

/// Each baked case takes a build of its own, so only one in `every` is baked, besides the corpus.
fn check_on(core: &str, every: usize) {
    let (on, mut cases) = (format!("--on={core}"), own_cases());
    cases.retain(|case| !is_for_npu(case));
    let for_this_core = |case: &PathBuf| {
        !is_for_npu(case) && core == if name(case) == "cortex-m4" { "cortex-m4" } else { "cortex-m55" }
    };
    let corpus: Vec<_> = corpus_cases().into_iter().filter(for_this_core).collect();
    for case in cases.iter().chain(&corpus) {
        check(case, &[&on, "--loaded"]);
    }
    for case in cases.iter().rev().step_by(every).chain(&corpus) {
        check(case, &[&on]);
    }
}

#[test]
fn cortex_m55_gives_the_expected_outputs() {
    check_on("cortex-m55", if is_full() { 1 } else { 12 });
}

/// The simulator is slow on an emulated core, and each baked case takes a build.
#[test]
fn the_driver_and_the_simulated_npu_give_the_expected_outputs() {
    let is_small = |case: &Path| fs::metadata(case.join("model.pte")).unwrap().len() < 40_000;
    let is_sampled = |case: &Path| {
        ["npu_partitions/ethos-u65", "npu_state/ethos-u55-int8"].iter().any(|each| case.ends_with(each))
    };
    for case in [own_cases(), corpus_cases()].concat().iter().filter(|case| is_for_npu(case)) {
        if is_full() || is_small(case) {
            check(case, &["--on=cortex-m55", "--loaded"]);
        }
        if is_full() || is_sampled(case) {
            check(case, &["--on=cortex-m55"]);
        }
    }
}

#[test]
fn cortex_m4_gives_the_expected_outputs() {
    check_on("cortex-m4", if is_full() { 3 } else { 25 });
}

#[test]
fn the_other_cores_give_the_expected_outputs() {
    let whole_model = own_cases().pop().unwrap();
    check(&whole_model, &["--on=cortex-m55", "--optimize=size"]);
    for core in ["cortex-m0plus", "cortex-m3", "cortex-m33", "cortex-m7"] {
        if is_full() {
            check_on(core, 40);
        } else {
            check(&whole_model, &["--on", core]);
        }
    }
}
