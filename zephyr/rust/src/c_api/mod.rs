//! The C API. `include/rushlight/rushlight.h` is generated from these files, comments included.

// The header states once what all pointers must satisfy.
#![allow(unsafe_code, non_camel_case_types, clippy::missing_safety_doc)]

#[cfg(feature = "model")]
mod baked;
mod error;
mod extension;
#[cfg(feature = "load")]
mod loaded;
#[cfg(feature = "named-models")]
mod named;
#[cfg(feature = "ethos-u")]
mod npu;
mod plan;
mod run;
#[cfg(feature = "update")]
mod update;

use core::alloc::Layout;
use core::ptr::NonNull;

use self::error::Failure;

/// Checks a pointer to `count` elements. C may pass NULL for none, which Rust's slices may not hold.
fn array<T>(start: *const T, count: usize, name: &'static str) -> Result<NonNull<[T]>, Failure> {
    let start = if count == 0 { Some(NonNull::dangling()) } else { NonNull::new(start.cast_mut()) };
    let start = start.ok_or(Failure::Null(name))?;
    let bytes = Layout::array::<T>(count).ok().map(|layout| layout.size());
    if !start.is_aligned() || bytes.and_then(|bytes| start.addr().checked_add(bytes)).is_none() {
        return Err(Failure::Impossible(name));
    }
    Ok(NonNull::slice_from_raw_parts(start, count))
}

/// The bytes of a terminated string, or `None` for NULL.
unsafe fn string<'a>(start: *const core::ffi::c_char) -> Option<&'a [u8]> {
    // SAFETY: it is not null, and the caller vouches for the terminator.
    (!start.is_null()).then(|| unsafe { core::ffi::CStr::from_ptr(start) }.to_bytes())
}
