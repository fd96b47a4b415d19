use core::ffi::{CStr, c_char, c_int};
use core::mem::MaybeUninit;
use core::ptr;

use super::error::{Failure, rushlight_error, status};
use super::plan::rushlight_plan;
use super::run::rushlight_model;
use crate::baked_model;
use crate::model::{METHODS, PLAN};

/// Readies the baked model's default method, in the arena that the build sized and placed. There is
/// one such arena: a second call returns -EBUSY.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_model_init_baked(
    model: Option<&mut MaybeUninit<rushlight_model>>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    status(rushlight_model::initialise(model, || baked_model().ok_or(Failure::ArenaTaken)), error)
}

/// The plan of a baked method, or NULL if there is none of that name. A NULL `method` means the
/// default one: `forward`, or else the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_baked_plan(method: *const c_char) -> *const rushlight_plan {
    if method.is_null() {
        return rushlight_plan::pointer(&PLAN);
    }
    // SAFETY: it is not null, and C's strings are terminated.
    let name = unsafe { CStr::from_ptr(method) }.to_bytes();
    let plan = METHODS.iter().find(|plan| plan.name.as_bytes() == name);
    plan.map_or(ptr::null(), |plan| rushlight_plan::pointer(plan))
}
