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

/// The routine that moves structures, at every short length.
fn check_moves() {
    unsafe extern "aapcs" {
        fn __aeabi_memcpy4(to: *mut u32, from: *const u32, bytes: usize);
    }
    let from: [u32; 16] = core::array::from_fn(|index| 0x0403_0201 + 0x0404_0404 * index as u32);
    for bytes in 0..size_of_val(&from) {
        let mut to = [0u32; 17];
        // SAFETY: both are aligned, and longer than that.
        unsafe { __aeabi_memcpy4(to.as_mut_ptr(), from.as_ptr(), bytes) };
        let (moved, rest) = bytemuck::cast_slice::<_, u8>(&to).split_at(bytes);
        assert!(
            bytemuck::cast_slice(&from).starts_with(moved) && rest.iter().all(|&byte| byte == 0),
            "{bytes}"
        );
    }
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
    check_moves();
    for _ in 0..rounds {
        layers::check_all(&mut bench);
        elementwise::check_all(&mut bench);
    }
    println!("{} checks passed on {} loops", bench.checks, rushlight::ISA.name());
    semihosting::process::exit(0)
}
