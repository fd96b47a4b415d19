use core::ffi::{c_char, c_int};
use core::mem::MaybeUninit;

use super::error::{Failure, rushlight_error, status};
use super::run::{AnyModel, rushlight_model};
use super::string;
use crate::models::BY_NAME;

/// Readies the default method of the model that CONFIG_EXECUTORCH_MODELS calls `name`, in the arena that
/// the build gave it. Returns -ENOENT if there is no such model, and -EBUSY on a second call for one.
/// Models that share an arena may be run from any threads: each call waits for its turn.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_model_init_named(
    model: Option<&mut MaybeUninit<rushlight_model>>,
    name: *const c_char,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let make = || {
        // SAFETY: C's strings are terminated.
        let name = unsafe { string(name) }.ok_or(Failure::Null("name"))?;
        let (_, take) =
            BY_NAME.iter().find(|(known, _)| known.as_bytes() == name).ok_or(Failure::NoSuchModel)?;
        #[cfg(feature = "shared-arena")]
        let kind = AnyModel::Shared;
        #[cfg(not(feature = "shared-arena"))]
        let kind = AnyModel::Own;
        take().map(kind).ok_or(Failure::ArenaTaken)
    };
    status(rushlight_model::initialise(model, make), error)
}
