//! Holds each tuned kernel to its reference, on the core that it is tuned for, over seeded random
//! parameters. `request.bin` has the seed, the rounds and the address of the fenced memory. With no
//! rounds it misbehaves instead, to show that the plugin that guards that memory would notice.
#![no_std]
#![no_main]

mod bench;
mod elementwise;
mod layers;

use rushlight_runner::Bulk;
use semihosting::io::Read;
use semihosting::{eprintln, println};

use crate::bench::Bench;

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    eprintln!("{info}");
    semihosting::process::exit(1)
}

#[cortex_m_rt::entry]
fn main() -> ! {
    Bulk::start();
    let mut request = [0u32; 3];
    let mut file = semihosting::fs::File::open(c"request.bin").expect("the host writes the request");
    file.read_exact(bytemuck::cast_slice_mut(&mut request)).expect("the request is whole");
    let [seed, rounds, fence] = request;
    // SAFETY: the host names bulk memory, which nothing else here uses.
    let mut bench = unsafe { Bench::new(seed, fence as usize) };
    if rounds == 0 {
        bench.misbehave(seed);
    }
    for _ in 0..rounds {
        layers::check_all(&mut bench);
        elementwise::check_all(&mut bench);
    }
    println!("{} checks passed on {} loops", bench.checks, rushlight::ISA.name());
    semihosting::process::exit(0)
}
