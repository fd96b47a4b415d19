//! The NPU from Rust: faults and counters, and the bare-metal driver beside Arm's.

#![no_std]

mod drivers;

use rushlight_zephyr::ethosu::Fault;
use rushlight_zephyr::ethosu::pmu::Event;
use rushlight_zephyr::ethosu::registers::status;
use rushlight_zephyr::model::{INPUT_ELEMENTS, OUTPUT_ELEMENTS};
use rushlight_zephyr::simulator::{DEVICE, Mishap};
use rushlight_zephyr::{Error, Input, Output, baked_model, npu};
use zephyr::printkln;

#[unsafe(no_mangle)]
extern "C" fn rust_main() {
    faults_reach_the_caller();
    printkln!("faults and counters: passed");
    drivers::start_a_job_alike();
    printkln!("both drivers start a job with the same registers: passed");
}

fn faults_reach_the_caller() {
    let mut model = baked_model().unwrap();
    let mut run = || {
        let (image, mut scores) = ([0.25f32; INPUT_ELEMENTS[0]], [0.0f32; OUTPUT_ELEMENTS[0]]);
        model.run(&[Input::new(&image[..])], &mut [Output::new(&mut scores[..])]).map(|()| scores)
    };
    npu::count(&[Event::MAC_ACTIVE]).unwrap();
    let expected = run().unwrap();
    let jobs_in_model = npu::counters().unwrap().jobs;
    let (status, position) = (status::PARSE_FAULT, 64);
    for (mishap, fault) in [
        (Mishap::Fault { status, position }, Fault::Stopped { status, position }),
        (Mishap::Hang { position }, Fault::TimedOut { status: status::RUNNING, position }),
    ] {
        DEVICE.inject(mishap);
        assert_eq!(run(), Err(Error::Npu(fault)));
        assert_eq!(run(), Ok(expected));
    }
    assert_eq!(npu::counters().unwrap().jobs, 3 * jobs_in_model + 2);
}
