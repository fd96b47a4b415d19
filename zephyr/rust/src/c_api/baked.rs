use core::ffi::{c_char, c_int};
use core::mem::MaybeUninit;

use super::error::{Failure, rushlight_error, status};
use super::plan::rushlight_plan;
use super::run::{AnyModel, rushlight_model};
use super::string;
use crate::baked_model;
use crate::model::{METHODS, PLAN};

/// Readies the baked model's default method, in the arena that the build sized and placed. There is
/// one such arena: a second call returns -EBUSY.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_model_init_baked(
    model: Option<&mut MaybeUninit<rushlight_model>>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    #[cfg(feature = "live")]
    let baked = || baked_model().map(AnyModel::Live);
    #[cfg(not(feature = "live"))]
    let baked = || baked_model().map(AnyModel::Own);
    status(rushlight_model::initialise(model, || baked().ok_or(Failure::ArenaTaken)), error)
}

/// The plan of a baked method, or NULL if there is none of that name. A NULL `method` means the
/// default one: `forward`, or else the first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_baked_plan(method: *const c_char) -> Option<&'static rushlight_plan> {
    // SAFETY: C's strings are terminated.
    let name = unsafe { string(method) }.unwrap_or(PLAN.name.as_bytes());
    PLANS.get(METHODS.iter().position(|plan| plan.name.as_bytes() == name)?)
}

static PLANS: [rushlight_plan; METHODS.len()] = {
    let mut plans = [rushlight_plan(&PLAN); METHODS.len()];
    let mut index = 0;
    while index < plans.len() {
        plans[index] = rushlight_plan(METHODS[index]);
        index += 1;
    }
    plans
};
