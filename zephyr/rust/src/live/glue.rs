//! What `src/live.c` supplies.

#![allow(unsafe_code)]

use core::cell::RefCell;
use core::ffi::{CStr, c_char};
use core::fmt::Write;
use core::mem::MaybeUninit;

use rushlight::Error;

#[repr(C)]
struct RawIdentity {
    model: *const c_char,
    board: *const c_char,
    cycles_per_second: u32,
}

unsafe extern "C" {
    fn rushlight_glue_lock(which: usize);
    fn rushlight_glue_unlock(which: usize);
    pub safe fn rushlight_glue_cycles() -> u32;
    fn rushlight_glue_identify(identity: &mut MaybeUninit<RawIdentity>);
    fn rushlight_glue_log_failure(cause: *const c_char);
}

/// The kernel's mutexes. A thread takes them in this order.
#[derive(Clone, Copy)]
#[allow(dead_code, reason = "each has its feature")]
pub enum Lock {
    Update,
    Server,
    Model,
    Statistics,
    Sender,
}

pub struct Locked<T>(Lock, RefCell<T>);

// SAFETY: the value is touched only while its mutex is held.
unsafe impl<T> Sync for Locked<T> {}

impl<T> Locked<T> {
    /// `T` is plain data, or a model, whose kernels are constants.
    pub const fn new(lock: Lock, value: T) -> Self {
        Self(lock, RefCell::new(value))
    }

    /// Coming back here from `work` is fatal.
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        // SAFETY: C has a mutex for each `Lock`.
        unsafe { rushlight_glue_lock(self.0 as usize) };
        let result = work(&mut self.1.borrow_mut());
        // SAFETY: this call took it.
        unsafe { rushlight_glue_unlock(self.0 as usize) };
        result
    }
}

#[cfg_attr(not(any(feature = "link", feature = "shell")), expect(dead_code, reason = "they give the names"))]
pub struct Identity {
    pub model: &'static str,
    pub board: &'static str,
    pub cycles_per_second: u32,
}

pub fn identity() -> Identity {
    // Both must fit in one frame.
    let short = |text: &'static CStr| {
        let bytes = text.to_bytes();
        bytes[..bytes.len().min(96)].utf8_chunks().next().map_or("", |chunk| chunk.valid())
    };
    let mut raw = MaybeUninit::uninit();
    // SAFETY: the call fills it, with string literals.
    unsafe {
        rushlight_glue_identify(&mut raw);
        let RawIdentity { model, board, cycles_per_second } = raw.assume_init();
        Identity {
            model: short(CStr::from_ptr(model)),
            board: short(CStr::from_ptr(board)),
            cycles_per_second,
        }
    }
}

/// To Zephyr's log, if there is one.
#[inline(never)]
pub fn log_failure(error: &Error) {
    let mut text = heapless::String::<120>::new();
    let _ = write!(text, "{error}");
    let mut terminated = [0u8; 121];
    terminated[..text.len()].copy_from_slice(text.as_bytes());
    // SAFETY: it ends in a zero, and the log copies a string that is not constant.
    unsafe { rushlight_glue_log_failure(terminated.as_ptr().cast()) };
}
