//! Runs nothing. It links only if no path through a baked model's inference can panic.
#![no_std]
#![no_main]

use core::hint::black_box;

use rushlight::Model;

mod baked {
    include!(concat!(env!("RUSHLIGHT_MODEL"), "/model.rs"));
}

unsafe extern "C" {
    /// Nothing defines it.
    safe fn rushlight_can_panic() -> !;
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    rushlight_can_panic()
}

#[cortex_m_rt::entry]
fn main() -> ! {
    loop {
        // The compiler may assume nothing of the plan, the arena or the tensors.
        let (plan, arena, inputs, outputs) = black_box((&baked::PLAN, &mut [][..], &[][..], &mut [][..]));
        let _ = black_box(Model::new(plan, arena).and_then(|mut model| model.run(inputs, outputs)));
    }
}
