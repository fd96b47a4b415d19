//! Seeded damage to each reader's input ends in an error or a result, under a cap on time and memory.

use std::alloc::System;
use std::sync::mpsc;
use std::time::Duration;
use std::{env, panic, thread};

use rushlight_fuzz::Reader;

/// Going past it ends the process.
#[global_allocator]
static MEMORY: cap::Cap<System> = cap::Cap::new(System, 512 << 20);
/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(120);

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

/// With `RUSHLIGHT_FULL`, for ten times as many rounds.
fn withstands(name: &str, rounds: u64) {
    let rounds = if env::var_os("RUSHLIGHT_FULL").is_some() { 10 * rounds } else { rounds };
    let (reader, (sender, outcomes)) = (Reader::named(name), mpsc::channel());
    let originals = (reader.seeds)();
    thread::spawn(move || {
        for (seed, original) in (0..rounds).zip(originals.iter().cycle()) {
            let mut input = original.clone();
            damage(&mut input, &mut fastrand::Rng::with_seed(seed));
            sender.send(panic::catch_unwind(|| (reader.attempt)(&input)).map_err(|_| seed)).unwrap();
        }
    });
    let outcomes: Vec<_> = (0..rounds)
        .map(|seed| outcomes.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("seed {seed} hangs")))
        .collect();
    let panics: Vec<_> = outcomes.iter().filter_map(|outcome| outcome.err()).collect();
    assert!(panics.is_empty(), "these seeds panic: {panics:?}");
    let ran = outcomes.iter().filter(|&outcome| *outcome == Ok(true)).count() as u64;
    assert!((rounds / 20..rounds * 19 / 20).contains(&ran), "{ran} of {rounds} ran");
    println!("{ran} of {rounds} ran");
}

#[test]
fn programs() {
    withstands("pte", 10_000);
}

#[test]
fn data_files() {
    withstands("ptd", 1000);
}

#[test]
fn bundles() {
    withstands("bpte", 1000);
}

#[test]
fn tosa_graphs() {
    withstands("tosa", 5000);
}

#[test]
fn npu_payloads() {
    withstands("ethos-u", 2000);
}

#[test]
fn stored_plans() {
    withstands("plan", 8000);
}

#[test]
fn link_streams() {
    withstands("link", 1000);
}
