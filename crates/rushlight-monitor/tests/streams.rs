//! Files, sockets and serial ports. QEMU, RTT and logs need real firmware: see `tests/zephyr/pytest`.

use std::io::Write;
use std::net::TcpListener;
use std::{fs, thread};

use anyhow::Result;
use clap::Parser;
use rushlight_wire::{Encoder, Hello, Inference, Message, Summary};

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: rushlight_monitor::Args,
}

const HELLO: Message = Message::Hello(Hello {
    model: "net.py",
    board: "kit",
    kernels: "DSP",
    arena_bytes: 64,
    cycles_per_second: 1_000_000,
});
const RIGHT: Message =
    Message::Inference(Inference { index: 0, class: 7, score: 0.5, label: Some(7), cycles: 1500 });
const WRONG: Message =
    Message::Inference(Inference { index: 1, class: 2, score: 0.25, label: Some(3), cycles: 20 });
const SUMMARY: Message = Message::Summary(Summary { inferences: 2, labelled: 2, correct: 1, dropped: 0 });

const RUN: [Message; 4] = [HELLO, RIGHT, WRONG, SUMMARY];
const RUN_TEXT: &str = "\
net.py on kit: DSP kernels, 64 bytes of arena
input 0: class 7 (0.500) in 1.500 ms, correct
input 1: class 2 (0.250) in 0.020 ms, but it is 3
latency of 2: p50 0.020 ms, p90 1.500 ms, p99 1.500 ms, max 1.500 ms
2 inferences, 1 of 2 correct, 0 messages dropped
";

fn frames(messages: &[Message]) -> Vec<Vec<u8>> {
    let mut encoder = Encoder::new();
    messages.iter().map(|message| encoder.encode(message).unwrap().to_vec()).collect()
}

fn monitor(args: &[&str]) -> Result<String> {
    let mut output = Vec::new();
    rushlight_monitor::run_to(Command::try_parse_from([&["monitor"], args].concat())?.args, &mut output)?;
    Ok(String::from_utf8(output)?)
}

fn monitor_file(stream: &[u8], args: &[&str]) -> Result<String> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, stream)?;
    monitor(&[&["--file", file.path().to_str().unwrap()], args].concat())
}

#[test]
fn a_socket_is_read_however_its_bytes_are_split() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        socket.set_nodelay(true).unwrap();
        frames(&RUN).concat().chunks(3).for_each(|chunk| socket.write_all(chunk).unwrap());
    });
    assert_eq!(monitor(&["--socket", &address]).unwrap(), RUN_TEXT);
}

#[cfg(target_os = "linux")]
#[test]
fn a_serial_port_is_read() {
    use serialport::{SerialPort, TTYPort};

    let (mut device, host) = TTYPort::pair().unwrap();
    device.write_all(&frames(&RUN).concat()).unwrap();
    assert_eq!(monitor(&["--serial", &host.name().unwrap(), "--timeout", "10"]).unwrap(), RUN_TEXT);
}

#[test]
fn silence_times_out() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let error = monitor(&["--socket", &listener.local_addr().unwrap().to_string(), "--timeout", "1"]);
    assert!(error.unwrap_err().to_string().starts_with("nothing arrived for 1 s"));
}

#[test]
fn only_follow_reads_past_a_summary_and_a_reset_is_no_loss() {
    let two_runs = frames(&RUN).concat().repeat(2);
    assert_eq!(monitor_file(&two_runs, &[]).unwrap(), RUN_TEXT);
    assert_eq!(monitor_file(&two_runs, &["--follow"]).unwrap(), [RUN_TEXT; 2].join("the device was reset\n"));
}

#[test]
fn damage_loss_and_drops_are_each_reported() {
    let mut frames = frames(&[HELLO, RIGHT, WRONG, WRONG, Message::Dropped { total: 9 }, SUMMARY]);
    frames[2][5] ^= 0x40;
    frames[5].truncate(4);
    frames.remove(3);
    assert_eq!(
        monitor_file(&frames[1..].concat(), &[]).unwrap().lines().collect::<Vec<_>>(),
        [
            "input 0: class 7 (0.500) in 1500 cycles, correct",
            "skipped: the frame fails its CRC",
            "the link lost 2 frames",
            "the device has dropped 9 messages: the link is behind",
            "skipped: the stream ends inside a frame",
            "latency of 1: p50 1500 cycles, p90 1500 cycles, p99 1500 cycles, max 1500 cycles",
            "in all, the link lost 2 frames, and 2 pieces were skipped",
        ]
    );
}

#[test]
fn json_has_one_object_a_line() {
    assert_eq!(
        monitor_file(&frames(&[RIGHT, Message::Log(&[1, 0])]).concat(), &["--json"]).unwrap(),
        r#"{"inference":{"class":7,"cycles":1500,"index":0,"label":7,"score":0.5}}
{"log":{"undecoded":"0100"}}
{"latency":{"inferences":1,"max":1500,"p50":1500,"p90":1500,"p99":1500}}
"#
    );
}

#[test]
fn refusals_name_their_cause() {
    let version_2 = hex::decode("00020207030278256e4e00").unwrap();
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    for (result, cause) in [
        (monitor_file(b"*** Booting Zephyr OS ***\n", &[]), "no Rushlight message"),
        (monitor_file(&version_2, &[]), "version 2 of the wire format"),
        (monitor_file(&[], &["--elf", manifest]), "is not a 32-bit ELF image"),
        (monitor_file(&[], &["--labels", "/dev/null"]), "names no class"),
        (monitor_file(&[], &["--rtt"]), "cannot be used with"),
        (monitor(&["--file", "no such file"]), "cannot open no such file"),
        (monitor(&["--qemu", "mps3-an547"]), "--elf"),
    ] {
        let error = result.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn a_reset_whose_greeting_is_lost_is_no_loss() {
    let run = frames(&[HELLO, RIGHT, RIGHT, RIGHT]);
    let text = monitor_file(&[run.concat(), run[1..].concat()].concat(), &[]).unwrap();
    assert!(text.contains("the device was reset") && !text.contains("lost"), "{text}");
}

#[test]
fn classes_get_their_names_and_a_devices_text_cannot_steer_the_terminal() {
    let names = tempfile::NamedTempFile::new().unwrap();
    fs::write(&names, "\u{feff}zéro\r\n\r\ntwo\r\nthree\r\n").unwrap();
    let log = Message::Text { level: 2, milliseconds: 1250, text: b"app: \x1b[2Jhot" };
    let text = monitor_file(
        &frames(&[HELLO, RIGHT, WRONG, log]).concat(),
        &["--labels", names.path().to_str().unwrap()],
    );
    assert_eq!(
        text.unwrap().lines().collect::<Vec<_>>()[1..4],
        [
            "input 0: class 7 (0.500) in 1.500 ms, correct",
            "input 1: two (0.250) in 0.020 ms, but it is three",
            "1.250 WARN app: \\u{1b}[2Jhot",
        ]
    );
}

#[test]
fn percentiles_are_by_nearest_rank() {
    let results = (1..=200)
        .rev()
        .map(|cycles| Message::Inference(Inference { index: 0, class: 0, score: 0.0, label: None, cycles }));
    let text = monitor_file(&frames(&results.collect::<Vec<_>>()).concat(), &[]).unwrap();
    assert!(
        text.ends_with("latency of 200: p50 100 cycles, p90 180 cycles, p99 198 cycles, max 200 cycles\n")
    );
}

#[test]
fn a_recording_replays_and_is_never_overwritten() {
    let (folder, stream) =
        (tempfile::tempdir().unwrap(), [b"noise".to_vec(), frames(&RUN).concat()].concat());
    let path = folder.path().join("run.bin");
    let record = ["--record", path.to_str().unwrap()];
    let live = monitor_file(&stream, &record).unwrap();
    assert!(monitor_file(&[], &record).unwrap_err().to_string().starts_with("cannot record to"));
    assert_eq!(monitor(&["--file", record[1]]).unwrap(), live);
}

#[cfg(target_os = "linux")]
#[test]
fn a_serial_port_that_vanishes_is_read_again_when_it_returns() {
    use std::io::Read;

    use serialport::{SerialPort, TTYPort};

    let folder = tempfile::tempdir().unwrap();
    let (name, next) = (folder.path().join("port"), folder.path().join("next"));
    let [(mut first, first_end), (mut second, second_end)] = [(); 2].map(|()| TTYPort::pair().unwrap());
    std::os::unix::fs::symlink(first_end.name().unwrap(), &name).unwrap();
    std::os::unix::fs::symlink(second_end.name().unwrap(), &next).unwrap();
    first.write_all(&frames(&RUN)[1]).unwrap();
    second.write_all(&frames(&RUN).concat()).unwrap();
    let port = name.to_str().unwrap().to_owned();
    thread::spawn(move || {
        // It asks for a greeting once it has the first result.
        first.set_timeout(std::time::Duration::from_secs(30)).unwrap();
        first.read_exact(&mut [0]).unwrap();
        fs::rename(next, name).unwrap();
    });
    let text = monitor(&["--port", &port, "--timeout", "30"]).unwrap();
    assert!(text.contains("the device was reset") && text.contains("latency of 3"), "{text}");
}
