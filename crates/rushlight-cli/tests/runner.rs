//! The standalone runner on QEMU, and bundles that check themselves.

mod common;

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use common::{assert_says, checkout, floats, refused, rushlight, succeed};
use rushlight_pte::{Bundle, Bundled};
use tempfile::{TempDir, tempdir};

fn file(name: &str) -> PathBuf {
    checkout().join("tests").join(name)
}

fn is_full() -> bool {
    env::var_os("RUSHLIGHT_FULL").is_some()
}

/// With the tally, whose total starts at [10, 20], and an input for it.
fn folder() -> TempDir {
    let folder = tempdir().unwrap();
    fs::copy(file("programs/tally.pte"), folder.path().join("my, tally.pte")).unwrap();
    fs::write(folder.path().join("in.bin"), bytemuck::cast_slice(&[1f32, 2.0])).unwrap();
    folder
}

fn runner(folder: &TempDir, arguments: &[&str]) -> Command {
    let mut command = rushlight("runner");
    command.current_dir(folder).args(arguments);
    command
}

fn result(folder: &TempDir) -> Vec<f32> {
    bytemuck::pod_collect_to_vec(&fs::read(folder.path().join("out-0.bin")).unwrap())
}

const CALL: [&str; 7] = ["--", "-m", "my, tally.pte", "-i", "in.bin", "-o", "out"];

#[test]
fn it_takes_upstreams_arguments_and_names_what_is_wrong() {
    let folder = folder();
    assert_says(&succeed(&mut runner(&folder, &CALL)), &["Program complete"]);
    assert_eq!(result(&folder), [11.0, 22.0]);
    let printed = succeed(runner(&folder, &CALL[..3]).args(["--method", "scale"]));
    assert_says(&printed, &["all ones", "Output[0][1]: (float) 20.000000"]);

    for (arguments, cause) in [
        (&["-m", "absent.pte"][..], "cannot read absent.pte"),
        (&["-m", "in.bin"], "in.bin: not an ExecuTorch program"),
        (&["-m", CALL[2], "-i", CALL[2]], "and input 0, float32 [2], has 8"),
        (&["-m", CALL[2], "-i", "in.bin", "-i", "in.bin"], "1 input(s), and 2 file(s)"),
        (&["-m", CALL[2], "--server_mode", "yes"], "takes true or false"),
        (&["--fast"], "\"--fast\" is unknown"),
    ] {
        assert_says(&refused(runner(&folder, &["--"]).args(arguments)), &[cause]);
    }
}

#[test]
fn a_server_reads_its_inputs_again_for_each_line() {
    let folder = folder();
    let mut command = runner(&folder, &CALL);
    let mut server =
        command.args(["--server_mode", "true"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(server.stdout.take().unwrap()).lines();
    for (call, (given, total)) in
        [([1f32, 2.0], [11.0, 22.0]), ([100.0, 0.0], [111.0, 22.0])].into_iter().enumerate()
    {
        fs::write(folder.path().join("in.bin"), bytemuck::cast_slice(&given)).unwrap();
        writeln!(server.stdin.as_ref().unwrap()).unwrap();
        assert_eq!(lines.next().unwrap().unwrap(), format!("SERVER_INFERENCE_DONE {call}"));
        assert_eq!(result(&folder), total);
    }
    assert!(server.wait().unwrap().success());
}

#[test]
fn a_model_can_be_baked_in_or_lie_at_an_address() {
    let folder = folder();
    assert_says(&refused(&mut runner(&folder, &["--at=0x1000", "-o", "at.elf"])), &["from 0x60000000"]);
    succeed(runner(&folder, &[CALL[2], "--"]).args(&CALL[3..]));
    assert_eq!(result(&folder), [11.0, 22.0]);

    let case = file("cases/npu_classifier/ethos-u55");
    succeed(&mut runner(&folder, &["--at=0x70000000", "-o", "at.elf"]));
    let mut qemu = Command::new("qemu-system-arm");
    qemu.current_dir(&folder).args([
        "-machine",
        "mps3-an547",
        "-display",
        "none",
        "-semihosting",
        "-kernel",
        "at.elf",
    ]);
    assert_says(&refused(&mut qemu), &["the model at 0x70000000: not an ExecuTorch program"]);
    fs::write(folder.path().join("in.bin"), bytemuck::cast_slice(&floats(&case.join("input_0.npy")).1))
        .unwrap();
    fs::copy(case.join("model.pte"), folder.path().join("npu.pte")).unwrap();
    succeed(qemu.args([
        "-device",
        "loader,file=npu.pte,addr=0x70000000,force-raw=on",
        "-append",
        "-i in.bin -o out",
    ]));
    assert_eq!(result(&folder), floats(&case.join("expected_0.npy")).1);
}

#[test]
fn every_core_runs_it() {
    let others = if is_full() { &["cortex-m3", "cortex-m4", "cortex-m7", "cortex-m33"][..] } else { &[] };
    for core in others.iter().chain(&["cortex-m55"]) {
        let folder = folder();
        succeed(runner(&folder, &["--on", core]).args(CALL));
        assert_eq!(result(&folder), [11.0, 22.0], "{core}");
    }
}

/// A copy in which the first expected value is larger by one.
fn altered(bundle: &Path, folder: &TempDir) -> PathBuf {
    let mut bytes = fs::read(bundle).unwrap();
    let case = Bundle::parse(&bytes).unwrap().unwrap().suites().next().unwrap().cases().next().unwrap();
    let Some(Bundled::Tensor { data, .. }) = case.expected().next() else { panic!("no tensor") };
    let (at, value) =
        (data.as_ptr().addr() - bytes.as_ptr().addr(), bytemuck::pod_read_unaligned::<f32>(&data[..4]));
    bytes[at..at + 4].copy_from_slice(&(value + 1.0).to_le_bytes());
    fs::write(folder.path().join("altered.bpte"), bytes).unwrap();
    folder.path().join("altered.bpte")
}

#[test]
fn a_bundle_passes_until_an_expected_value_is_altered() {
    let corpus = env::var_os("RUSHLIGHT_CORPUS")
        .map(|corpus| fs::read_dir(Path::new(&corpus).join("containers")).unwrap());
    let corpus = corpus.into_iter().flatten().map(|entry| entry.unwrap().path());
    for bundle in corpus
        .filter(|path| path.extension().is_some_and(|kind| kind == "bpte"))
        .chain([file("programs/tally.bpte")])
    {
        let folder = tempdir().unwrap();
        for options in [&[][..], &["--loaded"], &["--on=cortex-m55"], &["--on=cortex-m55", "--loaded"]] {
            let printed = succeed(rushlight("run").arg(&bundle).args(options));
            assert_eq!(
                (printed.matches("Test_result: PASS").count(), printed.contains("FAIL")),
                (3, false),
                "{printed}"
            );
            let printed = refused(rushlight("run").arg(altered(&bundle, &folder)).args(options));
            let verdicts =
                ["TEST: BundleIO index[0] Test_result: FAIL", "TEST: BundleIO index[1] Test_result: PASS"];
            assert_says(&printed, &[verdicts[0], verdicts[1], "element 0 of output 0"]);
        }
    }
}

/// Arm's simulator is licensed, so a script takes its place. It has QEMU's board, which has no NPU, run the image.
#[test]
fn a_corstone_simulator_is_started_if_it_is_installed() {
    let (folder, name) = (folder(), "FVP_Corstone_SSE-300_Ethos-U55");
    let mut command = runner(&folder, &["--on=corstone-300"]);
    assert_says(
        &refused(command.args(CALL).env("PATH", folder.path())),
        &[name, "not on PATH", "--on cortex-m55"],
    );
    let npu = file("cases/npu_classifier/ethos-u55/model.pte");
    assert_says(&refused(runner(&folder, &["--on=corstone-320"]).arg(npu)), &["has no Ethos-U55"]);
    if !is_full() {
        return;
    }
    let script = "#!/bin/sh\nfor word; do case $word in cpu0.semihosting-cmd_line=*) line=${word#*runner };; esac; done\n\
        exec qemu-system-arm -machine mps3-an547 -display none -semihosting -kernel \"$word\" -append \"${line%?}\"\n";
    fs::write(folder.path().join(name), script).unwrap();
    fs::set_permissions(folder.path().join(name), fs::Permissions::from_mode(0o755)).unwrap();
    succeed(command.env("PATH", format!("{}:{}", folder.path().display(), env::var("PATH").unwrap())));
    assert_eq!(result(&folder), [11.0, 22.0]);
}
