//! `rushlight upload`, over a socket that loses frames, to a device that loses its power.

use std::fs;
use std::io::{BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;
use std::thread;

use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{EncodePrivateKey, EncodePublicKey};
use rushlight::Isa;
use rushlight_bake::{AlignedBytes, Options};
use rushlight_link::update::{Updates, answer};
use rushlight_wire::{Decoder, Encoder, Hello, Message, Request};

use crate::common::{assert_says, checkout, refused, rushlight, succeed};
use rushlight_testbed::{Build, Flash, Power, SLOT_BYTES, SPOTTER, Updatable, key};

/// Serves one host, and loses the first answer to a commit. The power fails once, after `operations`.
/// Gives the version that then boots.
fn serve(listener: TcpListener, operations: i64) -> u32 {
    let (build, mut chip) =
        (Build::new(SPOTTER, Options::new(Isa::Dsp)).unwrap(), AlignedBytes::zeroed(2 * SLOT_BYTES));
    let (firmware, socket, power) =
        (build.firmware(), listener.accept().unwrap().0, Power(operations.into()));
    let (mut bytes, mut decoder, mut encoder) =
        (BufReader::new(&socket).bytes(), Decoder::new(), Encoder::new());
    let mut send = |message: Message| _ = (&socket).write_all(encoder.encode(&message).unwrap());
    let mut has_committed = false;
    loop {
        let device = Updatable::boot(&firmware, Flash::pair(&mut chip, &power));
        while power.0.get() >= 0 {
            let Some(Ok(byte)) = bytes.next() else { return device.running().version };
            let Some(Ok(frame)) = decoder.push::<Request>(byte) else { continue };
            if frame.message == Request::Greet {
                let kernels = Isa::Dsp.name();
                send(Message::Hello(Hello {
                    model: "",
                    board: "",
                    kernels,
                    arena_bytes: 0,
                    cycles_per_second: 1,
                }));
            }
            let is_lost = matches!(frame.message, Request::Commit { .. })
                && !std::mem::replace(&mut has_committed, true);
            answer(&device, frame.message, |answer| {
                if power.0.get() >= 0 && !is_lost {
                    send(Message::Reply { to: frame.sequence, answer });
                }
            });
        }
        power.0.set(i64::MAX);
    }
}

/// What the command said, and the device's version afterwards.
fn upload(command: &mut Command, operations: i64, run: fn(&mut Command) -> String) -> (String, u32) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    command.arg(format!("--socket={}", listener.local_addr().unwrap()));
    let device = thread::spawn(move || serve(listener, operations));
    (run(command), device.join().unwrap())
}

fn with_key(folder: &Path, seed: u8) -> Command {
    fs::write(
        folder.join("key.pem"),
        key(seed).to_pkcs8_pem(LineEnding::CRLF).unwrap().replace('\r', " \r") + "\n",
    )
    .unwrap();
    let mut command = rushlight("upload");
    command.arg(checkout().join("tests").join(SPOTTER).join("model.pte")).arg("--model-version=7");
    command.arg("--key").arg(folder.join("key.pem"));
    command
}

#[test]
fn an_upload_resumes_after_a_power_cut() {
    let folder = tempfile::tempdir().unwrap();
    let (said, version) = upload(&mut with_key(folder.path(), 1), 600, succeed);
    assert_says(&said, &["runs version 7 in place of 0"]);
    let sizes: Vec<usize> = said.split(' ').filter_map(|word| word.parse().ok()).collect();
    assert!(version == 7 && (sizes[1]..sizes[1] + 10_000).contains(&sizes[0]), "{said}");
}

#[test]
fn the_boards_reason_reaches_the_user() {
    let folder = tempfile::tempdir().unwrap();
    let (said, version) = upload(&mut with_key(folder.path(), 2), i64::MAX, refused);
    assert_says(&said, &["the board refused: it was not signed with this firmware's key"]);
    assert_eq!(version, 0);
}

#[test]
fn the_wrong_half_of_a_key_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let (mut command, path) = (with_key(folder.path(), 1), folder.path().join("key.pem"));
    let model = checkout().join("tests").join(SPOTTER).join("model.pte");
    let mut bake = rushlight("bake");
    bake.arg(&model)
        .args(["--isa=dsp", "--slot-bytes=65536", "--update-key"])
        .arg(&path)
        .arg("-o")
        .arg(folder.path());
    assert_says(&refused(&mut bake), &["not an Ed25519 public key", "-pubout"]);

    fs::write(&path, key(1).verifying_key().to_public_key_pem(LineEnding::LF).unwrap()).unwrap();
    succeed(&mut bake);
    assert_says(&refused(command.arg("--port=none")), &["not an unencrypted Ed25519 private key"]);
    assert_says(&refused(rushlight("upload").arg(model).arg("--port=none")), &["is not signed; give --key"]);
}
