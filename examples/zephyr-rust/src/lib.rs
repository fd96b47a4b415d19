#![no_std]

use rushlight_zephyr::{Input, Output, baked_model};

#[unsafe(no_mangle)]
extern "C" fn rust_main() {
    let mut y = [0f32];
    baked_model().unwrap().run(&[Input::new(&[21f32])], &mut [Output::new(&mut y)]).unwrap();
    zephyr::printkln!("2 * 21 = {}", y[0]);
}
