//! The C API, with the panic handler that a Rust application gets from the `zephyr` crate.

#![no_std]

use core::panic::PanicInfo;

use rushlight_zephyr as _;

unsafe extern "C" {
    fn rushlight_glue_panic(file: *const u8, file_length: usize, line: u32) -> !;
}

/// Reports only the place, so that the image needs no code to format messages.
#[panic_handler]
fn panic(info: &PanicInfo) -> ! {
    let (file, line) = info.location().map_or(("", 0), |place| (place.file(), place.line()));
    // SAFETY: the pointer and the length are those of one string.
    unsafe { rushlight_glue_panic(file.as_ptr(), file.len(), line) }
}
