//! The test cases of a bundle that is baked in.

#![allow(unsafe_code)]

use core::fmt::{self, Write};

use rushlight::{Arena, Model};

use crate::model::{ARENA_BYTES, METHODS};

mod cases {
    include!(concat!(env!("RUSHLIGHT_BAKED_DIR"), "/self_test.rs"));
}

unsafe extern "C" {
    fn rushlight_glue_print(text: *const u8, length: usize);
}

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the pointer and the length are those of one string.
        unsafe { rushlight_glue_print(text.as_ptr(), text.len()) };
        Ok(())
    }
}

/// Runs each case, and prints its verdict. `src/self_test.c` calls this once, with the free arena.
#[unsafe(no_mangle)]
unsafe extern "C" fn rushlight_self_test(arena: *mut u8) -> bool {
    static mut ROOM: Arena<{ cases::ROOM_BYTES }> = Arena::new();
    let room = &raw mut ROOM;
    // SAFETY: the caller's contract.
    let (room, arena) = unsafe { (&mut *room, core::slice::from_raw_parts_mut(arena, ARENA_BYTES)) };
    let mut failures = 0;
    for (plan, suite) in METHODS.iter().zip(cases::SUITES) {
        let mut model = Model::new(plan, arena).expect("the build sizes and aligns the arena");
        failures +=
            suite.iter().filter(|case| case.check(&mut model, room, &mut Console) != Ok(true)).count();
    }
    failures == 0
}
