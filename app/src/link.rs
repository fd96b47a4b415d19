//! The UART or RTT link, from `link/link.h`.

#![allow(unsafe_code)]

use core::ffi::c_int;

use static_cell::ConstStaticCell;
use zephyr::error::to_result_void;

unsafe extern "C" {
    safe fn sample_link_open() -> c_int;
    fn sample_link_write(bytes: *const u8, length: usize);
}

/// The right to write to the link. There is only one.
pub struct Link(());

impl Link {
    /// Panics if called twice.
    pub fn open() -> zephyr::Result<&'static mut Self> {
        static LINK: ConstStaticCell<Link> = ConstStaticCell::new(Link(()));
        let link = LINK.take();
        to_result_void(sample_link_open()).map(|()| link)
    }

    /// Sleeps until the link has taken every byte.
    pub fn write(&mut self, bytes: &[u8]) {
        // SAFETY: the call is done with the slice when it returns, and `&mut self` keeps other threads out.
        unsafe { sample_link_write(bytes.as_ptr(), bytes.len()) }
    }
}
