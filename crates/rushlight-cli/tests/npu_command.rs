//! What the command says of Ethos-U models.

mod common;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use common::{checkout, floats, rushlight, succeed};
use serde_json::Value;
use tempfile::tempdir;

fn case(flow: &str) -> PathBuf {
    checkout().join("tests/cases/npu_classifier").join(flow)
}

fn on_model(subcommand: &str, flow: &str) -> Command {
    let mut command = rushlight(subcommand);
    command.current_dir(case(flow)).arg("model.pte");
    command
}

/// The exit code and the errors.
fn outcome(command: &mut Command) -> (Option<i32>, String) {
    let output = command.output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn run_says_that_the_npu_is_simulated() {
    let results = tempdir().unwrap();
    let (code, said) =
        outcome(on_model("run", "ethos-u85").args(["-i", "input_0.npy", "-o"]).arg(results.path()));
    assert!(code == Some(0) && said.starts_with("The NPU is simulated"), "{said}");
    assert_eq!(
        floats(&results.path().join("output_0.npy")),
        floats(&case("ethos-u85").join("expected_0.npy"))
    );
}

#[test]
fn bake_holds_a_model_to_the_builds_npu_and_states_its_fast_scratch() {
    let folder = tempdir().unwrap();
    let bake = |options: &str| {
        outcome(
            on_model("bake", "ethos-u65")
                .args(["--core=cortex-m55", "-o"])
                .arg(folder.path())
                .args(options.split(' ')),
        )
    };
    for (options, code, ending) in [
        ("--npu none", 1, "for ethos-u65-256, and this build has no NPU"),
        ("--npu ethos-u65-512", 1, "for ethos-u65-256, and this build is for ethos-u65-512"),
        (
            "--npu ethos-u65-256 --memory-mode Sram_Only",
            1,
            "Dedicated_Sram_384KB, and this build is for Sram_Only",
        ),
        ("--npu ethos-u65-128", 2, "is not an Ethos-U configuration"),
    ] {
        let (actual, said) = bake(options);
        assert!(actual == Some(code) && said.contains(ending), "{said}");
        assert!(!folder.path().join("model.rs").exists());
    }
    assert_eq!(bake("--npu ethos-u65-256 --memory-mode Dedicated_Sram_384KB").0, Some(0));

    let report: Value =
        serde_json::from_str(&succeed(on_model("inspect", "ethos-u65").arg("--json"))).unwrap();
    let bytes = report["methods"][0]["npu_jobs"][0]["fast_scratch_bytes"].as_u64().unwrap();
    let text = |name| fs::read_to_string(folder.path().join(name)).unwrap();
    assert!(bytes > 0 && text("model.rs").contains(&format!("FAST_SCRATCH_BYTES: usize = {bytes};")));
    assert!(text("model.h").contains(&format!("#define RUSHLIGHT_MODEL_FAST_SCRATCH_BYTES {bytes}\n")));
}

#[test]
fn inspect_shows_the_delegate_and_lists_its_commands() {
    let report = succeed(&mut on_model("inspect", "ethos-u55"));
    assert!(report.lines().any(|line| line.contains("EthosUBackend") && line.contains(" NPU ")), "{report}");
    assert!(
        report.contains("for ethos-u55-128 with Ethos_U55_High_End_Embedded and Shared_Sram"),
        "{report}"
    );
    let listing = succeed(on_model("inspect", "ethos-u55").arg("--commands")).to_uppercase();
    assert!(listing.contains("DEPTHWISE") && listing.lines().last().unwrap().contains("STOP"), "{listing}");
}

#[test]
fn bench_counts_under_two_thousand_instructions_of_the_cpus_own() {
    let options = ["-i", "input_0.npy", "--on=cortex-m55", "--json"];
    let figures: Value =
        serde_json::from_str(&succeed(on_model("bench", "ethos-u55").args(options))).unwrap();
    assert!(figures["instructions"].as_u64().unwrap() < 2000, "{figures}");
    assert!(figures["simulated_npu_instructions"].as_u64().unwrap() > 20_000, "{figures}");
    assert_eq!(figures["operators"].as_array().unwrap().len(), 3, "{figures}");

    let image = String::from_utf8_lossy(&fs::read(figures["elf"].as_str().unwrap()).unwrap()).into_owned();
    assert!(image.contains("rushlight3npu"));
    for absent in ["flatbuffers", "rushlight_ethosu7payload", "vela_bin_stream", "rushlight4load"] {
        assert!(!image.contains(absent), "the image has {absent}");
    }
}
