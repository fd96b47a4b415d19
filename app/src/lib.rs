//! The Rushlight sample. Two threads pass work along, and the module's link carries the results:
//!
//! ```text
//! source ──inputs──▶ inference ──results──▶ link ◀──frames──▶ UART or RTT
//! ```

#![no_std]

mod inference;
mod kernel;
mod logger;
mod source;
mod tensor;

use rushlight_zephyr::{ISA, baked_model};
use zephyr::{kconfig, printkln};

// The source comes last so that it is not counted in an inference's time.
const INFERENCE_PRIORITY: i32 = 5;
const SOURCE_PRIORITY: i32 = 6;

#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn rust_main() {
    let name = kconfig::CONFIG_EXECUTORCH_MODEL.rsplit('/').next().unwrap_or_default();
    printkln!("Rushlight: {} on {} with {} kernels", name, kconfig::CONFIG_BOARD_TARGET, ISA.name());

    let model = baked_model().expect("nothing else has taken the model");
    for (thread, priority) in
        [(inference::thread(model), INFERENCE_PRIORITY), (source::thread(), SOURCE_PRIORITY)]
    {
        thread.set_priority(priority);
        thread.start();
    }
}
