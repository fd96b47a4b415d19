//! Input files as users save them, and labelled sets.

mod common;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{assert_says, checkout, floats, refused, rushlight, save, succeed};
use npyz::Order;
use tempfile::tempdir;

/// Its input has several channels, which lie last in memory.
const IMAGE: &str = "cases/inverted_residual/cortex-m";
const SPOTTER: &str = "older-exporter/ds_cnn/cortex-m";

fn file(case: &str, name: &str) -> PathBuf {
    checkout().join("tests").join(case).join(name)
}

fn run(case: &str, input: &Path) -> Command {
    let mut command = rushlight("run");
    command.arg(file(case, "model.pte")).arg("-i").arg(input).arg("-o").arg(input.with_file_name("out"));
    command
}

#[track_caller]
fn assert_right(case: &str, input: &Path, options: &[&str]) {
    succeed(run(case, input).args(options));
    assert_eq!(floats(&input.with_file_name("out/output_0.npy")), floats(&file(case, "expected_0.npy")));
    fs::remove_dir_all(input.with_file_name("out")).unwrap();
}

#[test]
fn float64_and_a_missing_batch_are_taken_and_no_more() {
    let (folder, (shape, values)) = (tempdir().unwrap(), floats(&file(SPOTTER, "input_0.npy")));
    let (path, doubles) = (folder.path().join("input.npy"), values.iter().map(|&value| f64::from(value)));
    assert_right(SPOTTER, &save(path.clone(), ">f8", &shape[1..], Order::C, doubles.clone()), &[]);
    for shape in [&shape[2..], &[490], &[49, 10, 1]] {
        let message =
            refused(&mut run(SPOTTER, &save(path.clone(), "<f8", shape, Order::C, doubles.clone())));
        assert_says(&message, &["float32 [1, 1, 49, 10]", &format!("its shape is {shape:?}")]);
    }
    assert_says(
        &refused(&mut run(SPOTTER, &save(path, "<f8", &shape, Order::C, [1e39; 490]))),
        &["1e39", "too large"],
    );
}

#[test]
fn a_raw_file_needs_its_order_named_only_where_that_matters() {
    let (folder, (shape, values)) = (tempdir().unwrap(), floats(&file(IMAGE, "input_0.npy")));
    let path = folder.path().join("INPUT.BIN");
    fs::write(&path, bytemuck::cast_slice(&values)).unwrap();
    assert_says(&refused(&mut run(IMAGE, &path)), &["--bin-order", "[0, 2, 3, 1]"]);
    assert_right(IMAGE, &path, &["--bin-order=pytorch"]);

    let (channels, pixels) = (shape[1] as usize, (shape[2] * shape[3]) as usize);
    let interleaved: Vec<_> =
        (0..values.len()).map(|index| values[index % channels * pixels + index / channels]).collect();
    fs::write(&path, bytemuck::cast_slice(&interleaved)).unwrap();
    assert_right(IMAGE, &path, &["--bin-order=memory"]);

    fs::write(&path, bytemuck::cast_slice(&floats(&file(SPOTTER, "input_0.npy")).1)).unwrap();
    assert_right(SPOTTER, &path, &[]);
    fs::write(&path, [0; 490]).unwrap();
    assert_says(&refused(&mut run(SPOTTER, &path)), &["490 bytes, not 1960", "float32 [1, 1, 49, 10]"]);
}

#[test]
fn a_labelled_set_is_scored() {
    let (folder, (_, values)) = (tempdir().unwrap(), floats(&file(SPOTTER, "input_0.npy")));
    let scores = floats(&file(SPOTTER, "expected_0.npy")).1;
    let class = scores.iter().position(|score| scores.iter().all(|other| other <= score)).unwrap() as i64;
    let set = save(folder.path().join("set.npy"), "<f4", &[3, 1, 49, 10], Order::C, values.repeat(3));
    let score = |labels: &[i64]| {
        let mut command = run(SPOTTER, &set);
        command.arg("--score").arg(save(
            folder.path().join("labels.npy"),
            "<i8",
            &[labels.len() as u64],
            Order::C,
            labels,
        ));
        command
    };
    let other = (class + 1) % 12;
    assert_says(
        &succeed(&mut score(&[class, other, class])),
        &[&format!("sample 1: class {class}"), "2 of 3 correct (66.7%)"],
    );
    assert_says(&refused(&mut score(&[0, 1])), &["labels.npy", "2 of them, for 3 samples"]);
    assert_says(&refused(&mut score(&[0, 1, 12])), &["holds 12", "0 to 11"]);
    assert_says(&refused(&mut run(SPOTTER, &set)), &["its shape is [3, 1, 49, 10]"]);
}
