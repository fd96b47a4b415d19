//! Kernel services that the `zephyr` crate does not wrap.

#![allow(unsafe_code)]

use core::pin::pin;
use core::ptr;
use core::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use zephyr::sys::sync::Semaphore;
use zephyr::time::Forever;

/// Lets one thread sleep on futures, such as those of `embassy-sync`'s channels.
pub struct Parker(Semaphore);

static WAKER: RawWakerVTable =
    RawWakerVTable::new(|parker| RawWaker::new(parker, &WAKER), Parker::wake, Parker::wake, |_| {});

impl Parker {
    pub const fn new() -> Self {
        Self(Semaphore::new(0, 1))
    }

    pub fn block_on<F: Future>(&'static self, future: F) -> F::Output {
        // SAFETY: the table's functions take a pointer to a `Parker`, which is static and `Sync`.
        let waker = unsafe { Waker::new(ptr::from_ref(self).cast(), &WAKER) };
        let mut future = pin!(future);
        loop {
            match future.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(output) => return output,
                Poll::Pending => self.0.take(Forever).expect("nothing resets the semaphore"),
            }
        }
    }

    unsafe fn wake(parker: *const ()) {
        // SAFETY: `block_on` made this pointer from a static `Parker`.
        unsafe { &*parker.cast::<Self>() }.0.give();
    }
}
