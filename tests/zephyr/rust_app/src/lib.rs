//! Runs `model.py` baked and loaded. A failed assertion stops the kernel before the line that
//! `testcase.yaml` waits for.

#![no_std]

use core::mem::MaybeUninit;

use rushlight_zephyr::model::PLAN;
use rushlight_zephyr::{Arena, Input, Model, Output, Program, baked_model, load};
use zephyr::printkln;

const PAIRS: [f32; 6] = [0.5, 0.25, -0.5, 0.75, 1.0, -0.25];
const SUMS_AND_DIFFERENCES: [f32; 6] = [0.75, 0.25, 0.25, -1.25, 0.75, 1.25];

#[repr(align(16))]
struct Aligned<T: ?Sized>(T);

static PROGRAM: &Aligned<[u8]> =
    &Aligned(*include_bytes!(concat!(env!("BUILD_DIR"), "/modules/rushlight/model.pte")));

#[unsafe(no_mangle)]
extern "C" fn rust_main() {
    check(run_baked());
    printkln!("baked with int8 tensors: passed");
    check(run_loaded());
    printkln!("loaded with float tensors: passed");
    if let Err(error) = Program::parse(&PROGRAM.0[..PROGRAM.0.len() / 2]) {
        printkln!("a truncated file: {}", error);
    }
}

fn run_baked() -> [f32; 6] {
    let (input, output) = (PLAN.inputs[0].quantization.unwrap(), PLAN.outputs[0].quantization.unwrap());
    let pairs = PAIRS.map(|value| ((value / input.scale) as i32 + input.zero_point) as i8);
    let mut results = [0i8; 6];

    let mut model = baked_model().unwrap();
    assert!(baked_model().is_none(), "the arena was handed out twice");
    model.run(&[Input::new(&pairs[..])], &mut [Output::new(&mut results[..])]).unwrap();
    results.map(|steps| (i32::from(steps) - output.zero_point) as f32 * output.scale)
}

fn run_loaded() -> [f32; 6] {
    let program = Program::parse(&PROGRAM.0).unwrap();
    let mut memory = [MaybeUninit::uninit(); 2048];
    let needed = load::memory_needed(&program, "forward").unwrap();
    let plan = load::load(&program, "forward", &mut memory[..needed]).unwrap();

    let mut arena = Arena::<512>::new();
    let mut results = [0.0; 6];
    let mut model = Model::new(&plan, &mut arena).unwrap();
    model.run(&[Input::new(&PAIRS[..])], &mut [Output::new(&mut results[..])]).unwrap();
    results
}

fn check(results: [f32; 6]) {
    for (result, expected) in results.into_iter().zip(SUMS_AND_DIFFERENCES) {
        assert!((result - expected).abs() < 0.04, "{result} is not {expected}");
    }
}
