//! What `src/update.c` supplies.

#![allow(unsafe_code)]

use core::ffi::{c_int, c_void};
use core::fmt::{self, Write};
use core::ops::Range;

use rushlight_update::{BLOCK_BYTES, Slot};

unsafe extern "C" {
    fn rushlight_glue_slot(which: usize, addresses: &mut [usize; 2]);
    fn rushlight_glue_slot_page(which: usize, offset: usize, page: &mut [usize; 2]);
    fn rushlight_glue_slot_erase(which: usize, offset: usize, bytes: usize) -> c_int;
    fn rushlight_glue_slot_write(which: usize, offset: usize, block: &[u8; BLOCK_BYTES]) -> c_int;
    fn rushlight_glue_on_update_stack(work: unsafe extern "C" fn(*mut c_void), context: *mut c_void);
    fn rushlight_glue_log_update(text: *const u8, length: usize);
}

/// The only handle on one of the two partitions.
pub struct Partition(usize);

fn status(code: c_int) -> Result<(), i32> {
    if code == 0 { Ok(()) } else { Err(code) }
}

impl Slot for Partition {
    fn bytes(&self) -> &[u8] {
        let mut addresses = [0; 2];
        // SAFETY: there is such a partition, it is mapped there, and it changes only through `&mut self`.
        unsafe {
            rushlight_glue_slot(self.0, &mut addresses);
            core::slice::from_raw_parts(
                core::ptr::with_exposed_provenance(addresses[0]),
                addresses[1] - addresses[0],
            )
        }
    }

    fn page(&self, offset: usize) -> Range<usize> {
        let mut page = [0; 2];
        // SAFETY: there is such a partition.
        unsafe { rushlight_glue_slot_page(self.0, offset, &mut page) };
        page[0]..page[1]
    }

    fn erase(&mut self, page: Range<usize>) -> Result<(), i32> {
        // SAFETY: the updater erases only its pages, and nothing has them borrowed.
        status(unsafe { rushlight_glue_slot_erase(self.0, page.start, page.len()) })
    }

    fn write(&mut self, offset: usize, block: &[u8; BLOCK_BYTES]) -> Result<(), i32> {
        // SAFETY: likewise, as it takes no image that is longer than the slot.
        status(unsafe { rushlight_glue_slot_write(self.0, offset, block) })
    }
}

#[unsafe(no_mangle)]
extern "C" fn rushlight_update_boot() {
    super::boot([Partition(0), Partition(1)]);
}

/// The caller holds the lock of updates, so that the stack is free.
pub fn on_update_stack<T>(work: impl FnOnce() -> T) -> T {
    unsafe extern "C" fn call(context: *mut c_void) {
        // SAFETY: it is the reference below, whose owner is waiting.
        unsafe { (*context.cast::<&mut dyn FnMut()>())() }
    }
    let (mut work, mut result) = (Some(work), None);
    let mut once: &mut dyn FnMut() = &mut || result = work.take().map(|work| work());
    // SAFETY: the other thread has ended when this returns, and no `work` in this module minds which thread runs it.
    unsafe { rushlight_glue_on_update_stack(call, (&raw mut once).cast()) };
    result.expect("the thread has run")
}

pub fn log(message: fmt::Arguments) {
    let mut text = heapless::String::<200>::new();
    let _ = text.write_fmt(message);
    // SAFETY: the pointer and the length are those of one string.
    unsafe { rushlight_glue_log_update(text.as_ptr(), text.len()) };
}
