//! The command against the device's own server, over a socket that loses and damages frames.

mod common;

use std::io::{BufReader, Read, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use common::{assert_says, checkout, floats, refused, rushlight, save, succeed};
use npyz::Order;
use rushlight::{Input, Output};
use rushlight_bake::{Baked, Isa, Options};
use rushlight_cli::files::{Extensions, FileArgs};
use rushlight_testbed::{SPOTTER, with_server};
use rushlight_wire::{Answer, Decoder, Encoder, Frame, Hello, Message, Request};
use serde_json::Value;
use tempfile::tempdir;

fn file(name: &str) -> PathBuf {
    checkout().join("tests").join(name)
}

fn baked(model: &str) -> Baked {
    let data = Some(file(model).with_extension("ptd")).filter(|path| path.exists());
    let files = FileArgs { model: Some(file(model)), data: data.into_iter().collect() }.read().unwrap();
    files
        .with(&Extensions::default(), |loader, program| {
            rushlight_bake::bake(loader, program, Options::new(Isa::Dsp))
        })
        .unwrap()
}

#[derive(PartialEq)]
enum Fate {
    Fine,
    Lost,
    ReplyDamaged,
    /// The board has started again just before it.
    Reset,
}

/// A subcommand, connected to a board that has `model`.
fn against(
    subcommand: &str,
    model: &str,
    mut fate: impl FnMut(&Request) -> Fate + Send + 'static,
) -> Command {
    let (listener, baked, mut command) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), baked(model), rushlight(subcommand));
    command.args(["--socket", &listener.local_addr().unwrap().to_string()]);
    thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let (mut decoder, mut encoder) = (Decoder::new(), Encoder::new());
        with_server(&baked, |server, _| {
            for byte in BufReader::new(socket.try_clone().unwrap()).bytes().map_while(Result::ok) {
                let Some(Ok(request @ Frame { sequence: to, message })) = decoder.push(byte) else {
                    continue;
                };
                let fate = fate(&message);
                if fate == Fate::Lost {
                    continue;
                } else if fate == Fate::Reset {
                    server.run_alone().unwrap();
                }
                let hello = Hello {
                    model: "",
                    board: "kit",
                    kernels: "DSP",
                    arena_bytes: 0,
                    cycles_per_second: 1000,
                };
                let reply = server
                    .answer(request)
                    .map_or(Message::Hello(hello), |answer| Message::Reply { to, answer });
                let mut frame = encoder.encode(&reply).unwrap().to_vec();
                frame[3] ^= u8::from(fate == Fate::ReplyDamaged);
                let _ = socket.write_all(&frame);
            }
        });
    });
    command
}

/// Gives each of these requests to run its fate, counting from 0.
fn runs<const N: usize>(fates: [Fate; N]) -> impl FnMut(&Request) -> Fate {
    let mut fates = fates.into_iter();
    move |request| {
        matches!(request, Request::Run { .. }).then(|| fates.next()).flatten().unwrap_or(Fate::Fine)
    }
}

fn pairs(folder: &Path, calls: &[&[f32]], rank: usize) -> Vec<PathBuf> {
    let input = |(call, values): (usize, &&[f32])| {
        let shape = &[values.len() as u64 / 2, 2][2 - rank..];
        ["-i".into(), save(folder.join(format!("{call}.npy")), "<f4", shape, Order::C, *values)]
    };
    calls.iter().enumerate().flat_map(input).chain(["-o".into(), folder.into()]).collect()
}

#[test]
fn a_result_is_right_whatever_the_link_loses_and_after_a_reset() {
    let (folder, mut count) = (tempdir().unwrap(), 0);
    let fate = move |_: &Request| {
        count += 1;
        match count {
            1 | 9 => Fate::Lost,
            3 | 16 => Fate::ReplyDamaged,
            12 => Fate::Reset,
            _ => Fate::Fine,
        }
    };
    let mut command = against("run", &format!("{SPOTTER}/model.pte"), fate);
    let printed =
        succeed(command.arg("-i").arg(file(SPOTTER).join("input_0.npy")).arg("-o").arg(folder.path()));
    assert_says(&printed, &["On kit, latency of 1: p50 10.000 ms"]);
    assert_eq!(floats(&folder.path().join("output_0.npy")), floats(&file(SPOTTER).join("expected_0.npy")));
}

#[test]
fn a_repeated_request_makes_one_call_and_a_reset_that_loses_state_is_an_error() {
    let (folder, calls) = (tempdir().unwrap(), [&[1.0, 2.0][..], &[100.0, 200.0]]);
    let arguments = pairs(folder.path(), &calls, 1);
    succeed(
        against("run", "programs/tally.pte", runs([Fate::ReplyDamaged, Fate::Fine, Fate::ReplyDamaged]))
            .args(&arguments),
    );
    assert_eq!(floats(&folder.path().join("call_1/output_0.npy")).1, [111.0, 222.0]);
    let message =
        refused(against("run", "programs/tally.pte", runs([Fate::Fine, Fate::Reset])).args(&arguments));
    assert_says(&message, &["call 1 failed", "state is lost"]);
}

#[test]
fn dynamic_shapes_cross_the_link() {
    let folder = tempdir().unwrap();
    succeed(against("run", "programs/batch.pte", runs([])).args(pairs(
        folder.path(),
        &[&[1.0; 6], &[1.0, 2.0]],
        2,
    )));
    assert_eq!(floats(&folder.path().join("output_0.npy")), (vec![3, 1], vec![3.5; 3]));
    assert_eq!(floats(&folder.path().join("call_1/output_0.npy")), (vec![1, 1], vec![5.5]));
}

#[test]
fn a_profile_has_the_boards_times_and_needs_the_boards_model() {
    let model = format!("{SPOTTER}/model.pte");
    let printed = succeed(against("profile", &model, runs([])).arg(file(&model)).arg("--json"));
    let profile: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(profile["total"], 10 * baked(&model).methods[0].steps.len());
    assert_eq!((&profile["unit"], &profile["cycles_per_second"]), (&"cycles".into(), &1000.into()));
    let message = refused(against("profile", &model, runs([])).arg(file("programs/tally.pte")));
    assert_says(&message, &["tally.pte", "the board has another model"]);
}

#[test]
fn a_silent_board_times_out_with_advice() {
    let message = refused(against("run", "programs/tally.pte", |_| Fate::Lost).arg("--timeout=1"));
    assert_says(&message, &["not answered for 1 s", "CONFIG_EXECUTORCH_LINK"]);
}

#[test]
fn no_request_harms_the_server_or_the_applications_state() {
    for model in ["programs/tally.pte", "programs/batch.pte"] {
        with_server(&baked(model), |server, own| {
            let own_call = || {
                let (mut model, mut totals) = (own.borrow_mut(), [0f32; 4]);
                let (inputs, outputs) =
                    (model.plan().inputs[0].elements(), model.plan().outputs[0].elements());
                model
                    .run(&[Input::new(&[1f32; 8][..inputs])], &mut [Output::new(&mut totals[..outputs])])
                    .unwrap();
                totals[0]
            };
            let (before, mut draw, mut ran) = (own_call(), fastrand::Rng::with_seed(7), 0);
            for sequence in 0..20_000 {
                let (buffer, bytes) = (draw.u8(..5), [draw.u8(..); 40]);
                let mut number = || if draw.u8(..8) == 0 { u32::MAX - draw.u32(..4) } else { draw.u32(..6) };
                let (offset, sizes) = (number(), [(); 8].map(|()| number()));
                let message = match draw.u8(..6) {
                    0 => Request::Open,
                    1 => Request::Describe { buffer },
                    2 => Request::Resize { buffer, sizes },
                    3 => Request::Write { buffer, offset, bytes: &bytes[..draw.usize(..40)] },
                    4 => Request::Run { label: Some(offset), profile: draw.bool() },
                    _ => Request::Read { buffer, offset, length: draw.u8(..) },
                };
                ran += usize::from(matches!(
                    server.answer(Frame { sequence, message }),
                    Some(Answer::Ran { .. })
                ));
            }
            assert!(ran > 1000);
            assert_eq!(own_call(), before + f32::from(model.contains("tally")));
        });
    }
}
