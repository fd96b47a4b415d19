//! The command as users meet it: what it prints, and what it refuses.

mod common;

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use common::{assert_says, checkout, floats, rushlight, save, succeed};
use npyz::Order;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

const SHAPE: [u64; 4] = [1, 1, 49, 10];

fn keyword_spotter(file: &str) -> PathBuf {
    checkout().join("tests/older-exporter/ds_cnn/cortex-m").join(file)
}

/// Returns the message.
fn refusal(model: &Path, inputs: &[&Path], options: &[&str]) -> String {
    let folder = tempdir().unwrap();
    let mut command = rushlight("run");
    command.arg(model).args(options).arg("-o").arg(folder.path().join("out"));
    let output = command.args(inputs.iter().flat_map(|input| [Path::new("-i"), input])).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(!folder.path().join("out").exists());
    String::from_utf8(output.stderr).unwrap()
}

fn run(model: &Path, input: &Path, options: &[&str]) -> TempDir {
    let results = tempdir().unwrap();
    succeed(rushlight("run").arg(model).arg("-i").arg(input).args(options).arg("-o").arg(results.path()));
    results
}

#[test]
fn a_truncated_model_is_called_truncated_wherever_it_is_cut() {
    let (folder, whole) = (tempdir().unwrap(), fs::read(keyword_spotter("model.pte")).unwrap());
    for len in [8, 20, 100, 5000, whole.len() / 2, whole.len() - 1] {
        fs::write(folder.path().join("cut.pte"), &whole[..len]).unwrap();
        let message = refusal(&folder.path().join("cut.pte"), &[&keyword_spotter("input_0.npy")], &[]);
        assert_says(&message, &["cut.pte", "truncated", &format!("has {len} bytes")]);
    }
}

#[test]
fn other_files_are_refused_by_name() {
    let (model, input) = (keyword_spotter("model.pte"), keyword_spotter("input_0.npy"));
    assert_says(&refusal(&input, &[&input], &[]), &["input_0.npy", "not an ExecuTorch program"]);
    assert_says(&refusal(&model, &[&model], &[]), &["model.pte cannot be input 0", "not a .npy file"]);
    assert_says(&refusal(Path::new("absent.pte"), &[&input], &[]), &["cannot read absent.pte"]);
}

#[test]
fn a_wrong_input_is_refused_with_what_was_expected() {
    let (folder, model) = (tempdir().unwrap(), keyword_spotter("model.pte"));
    let shape = save(folder.path().join("shape.npy"), "<f4", &[1, 1, 10, 49], Order::C, [0f32; 490]);
    assert_says(
        &refusal(&model, &[&shape], &[]),
        &["shape.npy", "[1, 1, 10, 49]", "is float32 [1, 1, 49, 10]"],
    );
    let dtype = save(folder.path().join("dtype.npy"), "<i4", &SHAPE, Order::C, [0i32; 490]);
    assert_says(
        &refusal(&model, &[&dtype], &["--loaded"]),
        &["dtype.npy", "is int32", "is float32 [1, 1, 49, 10]"],
    );
    assert_says(&refusal(&model, &[], &[]), &["1 input(s)", "0 file(s)"]);
    assert_says(&refusal(&model, &[&shape], &["--method=decode"]), &["no method \"decode\"", "forward"]);
}

#[test]
fn every_missing_operator_is_named() {
    let model = checkout().join("tests/programs/extended.pte");
    let names = ["operator demo::scale.out", "delegate Offset"];
    assert_says(&refusal(&model, &[], &[]), &names);
    assert_says(&refusal(&model, &[], &["--loaded"]), &names);
    assert_says(&succeed(rushlight("inspect").arg(&model)), &names);
}

#[test]
fn wrong_usage_exits_with_two() {
    let output = rushlight("run").args(["model.pte", "-o", "out", "--on", "cortex-a53"]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert_says(&String::from_utf8_lossy(&output.stderr), &["cortex-m55"]);
}

#[test]
fn column_major_and_big_endian_inputs_mean_the_same() {
    let (folder, (_, values)) = (tempdir().unwrap(), floats(&keyword_spotter("input_0.npy")));
    let by_columns = (0..490).map(|index| values[index % 49 * 10 + index / 49]);
    let input = save(folder.path().join("input.npy"), ">f4", &SHAPE, Order::Fortran, by_columns);
    let results = run(&keyword_spotter("model.pte"), &input, &[]);
    assert_eq!(floats(&results.path().join("output_0.npy")), floats(&keyword_spotter("expected_0.npy")));
}

#[test]
fn int8_callers_get_the_same_results_from_the_published_scales() {
    let (folder, model) = (tempdir().unwrap(), keyword_spotter("model.pte"));
    let report: Value =
        serde_json::from_str(&succeed(rushlight("inspect").arg(&model).args(["--json", "--int8-io"])))
            .unwrap();
    let quantization = |role: &str| {
        let tensor = &report["methods"][0][role][0];
        assert_eq!(tensor["dtype"], "int8");
        ["scale", "zero_point"].map(|field| tensor["quantization"][field].as_f64().unwrap() as f32)
    };
    let ([scale, zero_point], (_, values)) =
        (quantization("inputs"), floats(&keyword_spotter("input_0.npy")));
    let values = values.iter().map(|value| ((value / scale).round_ties_even() + zero_point) as i8);
    let results =
        run(&model, &save(folder.path().join("input.npy"), "|i1", &SHAPE, Order::C, values), &["--int8-io"]);

    let ([scale, zero_point], output) =
        (quantization("outputs"), File::open(results.path().join("output_0.npy")).unwrap());
    let values = npyz::NpyFile::new(output).unwrap().into_vec::<i8>().unwrap();
    let values: Vec<_> = values.iter().map(|&value| (f32::from(value) - zero_point) * scale).collect();
    assert_eq!(values, floats(&keyword_spotter("expected_0.npy")).1);

    let float_model = checkout().join("tests/cases/float_mm/portable/model.pte");
    assert_says(&refusal(&float_model, &[], &["--int8-io"]), &["input 0 cannot be int8"]);
}

#[test]
fn inspect_says_where_each_operator_runs() {
    let inspect =
        |core| succeed(rushlight("inspect").arg(keyword_spotter("model.pte")).args(["--json", "--on", core]));
    for (core, loops) in [("cortex-m55", "Helium"), ("cortex-m4", "DSP"), ("cortex-m3", "plain")] {
        let report: Value = serde_json::from_str(&inspect(core)).unwrap();
        let placements = report["methods"][0]["placements"].as_array().unwrap();
        let convolutions = json!({ "operator": "cortex_m::quantized_conv2d.out", "runs_on": loops, "count": 4, "macs": 4 * 125 * 64 * 64 });
        assert!(placements.contains(&convolutions), "{report:#}");
        assert!(placements.contains(
            &json!({ "operator": "cortex_m::pad.out", "runs_on": "removed", "count": 1, "macs": 0 })
        ));
    }
}

#[test]
fn baking_moves_padding_into_the_convolution_after_it() {
    for case in ["conv_after_pad/cortex-m", "conv_after_pad/cortex-m-nhwc", "depthwise_after_pad/cortex-m"] {
        let report =
            succeed(rushlight("inspect").arg(checkout().join("tests/cases").join(case).join("model.pte")));
        assert!(
            report.lines().any(|line| line.contains("cortex_m::pad") && line.contains("removed")),
            "{report}"
        );
    }
}

#[test]
fn bench_repeats_exactly_and_its_baked_image_has_no_parser_allocator_or_unused_kernel() {
    let bench = || {
        let mut command = rushlight("bench");
        command.arg(keyword_spotter("model.pte")).arg("-i").arg(keyword_spotter("input_0.npy"));
        serde_json::from_str::<Value>(&succeed(command.args(["--on", "cortex-m55", "--json"]))).unwrap()
    };
    let figures = bench();
    assert_eq!(bench(), figures);
    let figure = |name: &str| figures[name].as_u64().unwrap();
    // No instruction makes more than sixteen products, and each layer's input is 8,000 bytes.
    assert!(figure("instructions") > figure("macs") / 16 && figure("macs") > 2_600_000);
    assert!(figure("ram_bytes") > 8000 && figure("model_bytes") > 22_000 && figure("code_bytes") > 1000);

    let on_host = succeed(
        rushlight("bench")
            .arg(keyword_spotter("model.pte"))
            .arg("-i")
            .arg(keyword_spotter("input_0.npy"))
            .arg("--json"),
    );
    assert_eq!(serde_json::from_str::<Value>(&on_host).unwrap()["macs"], figures["macs"]);

    let image = String::from_utf8_lossy(&fs::read(figures["elf"].as_str().unwrap()).unwrap()).into_owned();
    assert!(image.contains("depthwise"));
    for absent in [
        "flatbuffers",
        "__rust_alloc",
        "FloatConv",
        "rushlight_pte",
        "rushlight5lower",
        "rushlight6script",
        "functions",
    ] {
        assert!(!image.contains(absent), "the image has {absent}");
    }
}

#[test]
fn a_reader_that_leaves_early_gets_no_complaint() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = rushlight("operators").stdout(writer).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
}
