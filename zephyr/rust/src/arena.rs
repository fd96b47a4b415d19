//! The baked model's arena, which `src/arena.c` defines.

#![allow(unsafe_code)]

use core::ptr::NonNull;
use core::slice;

#[cfg(not(feature = "update"))]
use crate::model::ARENA_BYTES;
#[cfg(feature = "update")]
use crate::update::provided::ARENA_BYTES;

unsafe extern "C" {
    safe fn rushlight_glue_take_arena() -> Option<NonNull<u8>>;
}

/// The arena that the build sized and placed. Only the first call, from Rust or C, gets it.
pub fn take_arena() -> Option<&'static mut [u8]> {
    let start = rushlight_glue_take_arena()?;
    // SAFETY: it is a static array of this length, from the same bake, and is handed out once.
    Some(unsafe { slice::from_raw_parts_mut(start.as_ptr(), ARENA_BYTES) })
}

/// The baked model's default method, ready to run in [the arena](take_arena) if that is still free.
#[cfg(not(feature = "update"))]
pub fn baked_model() -> Option<rushlight::Model<'static>> {
    Some(
        rushlight::Model::new(&crate::model::PLAN, take_arena()?)
            .expect("the build sizes and aligns the arena"),
    )
}
