//! The allocator that loading needs, over the heap in `src/heap.c`.

#![allow(unsafe_code)]

use core::alloc::{GlobalAlloc, Layout};

unsafe extern "C" {
    fn rushlight_glue_allocate(alignment: usize, bytes: usize) -> *mut u8;
    fn rushlight_glue_free(memory: *mut u8);
}

struct Heap;

#[global_allocator]
static HEAP: Heap = Heap;

// SAFETY: a kernel heap is thread-safe, and returns null or a block of the size and alignment asked for.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: a layout's alignment is a power of two.
        unsafe { rushlight_glue_allocate(layout.align(), layout.size()) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, _: Layout) {
        // SAFETY: the caller got `memory` from `alloc`.
        unsafe { rushlight_glue_free(memory) }
    }
}
