use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;

use super::array;
use super::error::{Failure, rushlight_error, status};
use crate::update;

/// The start of a signed model, which `rushlight_update_begin` takes.
pub const RUSHLIGHT_UPDATE_HEADER_BYTES: usize = 128;

const _: () = assert!(RUSHLIGHT_UPDATE_HEADER_BYTES == update::HEADER_BYTES);

/// The version of the model that runs.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_update_version() -> u32 {
    update::version()
}

/// Starts an update, with the header of a file from `rushlight sign`. Returns -EACCES if its signature
/// is wrong or its version is not higher, and -ENOMEM if the slot is too small. No interrupt may call
/// this or those that follow.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_update_begin(
    header: *const c_void,
    bytes: usize,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    // SAFETY: the header's rule for pointers.
    let header = array(header.cast(), bytes, "header").map(|header| unsafe { header.as_ref() });
    status(header.and_then(|header| update::begin(header).map_err(Failure::Update)), error)
}

/// Stores any number of the file's bytes from `offset`, which follows the header or the last write, or
/// starts a later page. Repeating the last call does no harm. Returns -EIO if the flash fails.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_update_write(
    offset: usize,
    data: *const c_void,
    bytes: usize,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    // SAFETY: the header's rule for pointers.
    let data = array(data.cast(), bytes, "data").map(|data| unsafe { data.as_ref() });
    status(data.and_then(|data| update::write(offset, data).map_err(Failure::Update)), error)
}

/// For resuming: sets `end` to where the page at `offset` ends, and `crc32` to the CRC of what the slot
/// holds from `offset` to there.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_update_page(
    offset: usize,
    end: Option<&mut MaybeUninit<usize>>,
    crc32: Option<&mut MaybeUninit<u32>>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let result = update::page(offset).map_err(Failure::Update).and_then(|page| {
        end.ok_or(Failure::Null("end"))?.write(page.end);
        crc32.ok_or(Failure::Null("crc32"))?.write(page.checksum);
        Ok(())
    });
    status(result, error)
}

/// Verifies the model, and switches the baked model's instance to it between two inferences. Returns -EIO
/// if its bytes are not those that were signed, -ENOMEM if it needs too much RAM, and -ENOEXEC if it does
/// not suit the firmware. The old model then stays.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_update_commit(error: Option<&mut MaybeUninit<rushlight_error>>) -> c_int {
    status(update::commit().map_err(Failure::Update), error)
}
