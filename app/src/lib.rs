//! The Rushlight sample. Three threads pass work along:
//!
//! ```text
//! source ──inputs──▶ inference ──results──▶ stream ──frames──▶ UART or RTT
//! ```

#![no_std]

mod inference;
mod kernel;
mod link;
mod logger;
mod source;
mod stream;
mod tensor;

use rushlight_wire::{Hello, Message};
use rushlight_zephyr::{ISA, baked_model, model};
use zephyr::{kconfig, printkln};

use crate::link::Link;

// The stream comes first so that it keeps up with a model that uses all the CPU. It never spins.
// The source comes last so that it is not counted in an inference's time.
const STREAM_PRIORITY: i32 = 4;
const INFERENCE_PRIORITY: i32 = 5;
const SOURCE_PRIORITY: i32 = 6;

#[allow(unsafe_code)]
#[unsafe(no_mangle)]
extern "C" fn rust_main() {
    let hello = Hello {
        model: kconfig::CONFIG_EXECUTORCH_MODEL.rsplit('/').next().unwrap_or_default(),
        board: kconfig::CONFIG_BOARD_TARGET,
        kernels: ISA.name(),
        arena_bytes: model::ARENA_BYTES as u32,
        cycles_per_second: kernel::CYCLES_PER_SECOND,
    };
    printkln!("Rushlight: {} on {} with {} kernels", hello.model, hello.board, hello.kernels);
    stream::offer(Message::Hello(hello));

    let link = Link::open().expect("the stream's link opens");
    let model = baked_model().expect("nothing else uses the arena");
    for (thread, priority) in [
        (stream::thread(link), STREAM_PRIORITY),
        (inference::thread(model), INFERENCE_PRIORITY),
        (source::thread(), SOURCE_PRIORITY),
    ] {
        thread.set_priority(priority);
        thread.start();
    }
}
