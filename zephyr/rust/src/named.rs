//! The models that `CONFIG_EXECUTORCH_MODELS` names, in the arenas that `src/named_arenas.c` defines.

#![allow(unsafe_code)]

use core::ptr::NonNull;

use rushlight::{Model, Plan};

unsafe extern "C" {
    safe fn rushlight_glue_take_named_arena(index: usize) -> Option<NonNull<u8>>;
}

/// The build writes a call of this, with each model's index, module and name.
macro_rules! named_models {
    ($($index:literal $module:ident $name:literal,)*) => {
        $(pub mod $module {
            include!(concat!(env!("RUSHLIGHT_BAKED_DIR"), "/", $name, "/model.rs"));

            /// The model's default method, ready to run. Only the first call, from Rust or C, gets it.
            pub fn take() -> Option<crate::NamedModel> {
                crate::named::take($index, &PLAN)
            }
        })*

        pub(crate) const BY_NAME: &[(&str, fn() -> Option<crate::NamedModel>)] = &[$(($name, $module::take)),*];
    };
}

/// `plan` is one of the model at `index`.
pub(crate) fn take(index: usize, plan: &'static Plan<'static>) -> Option<NamedModel> {
    let arena = NonNull::slice_from_raw_parts(rushlight_glue_take_named_arena(index)?, plan.arena_bytes);
    #[cfg(feature = "shared-arena")]
    return Some(NamedModel { plan, arena });
    #[cfg(not(feature = "shared-arena"))]
    // SAFETY: the arena is this model's alone, and is handed out once.
    return Some(unsafe { in_arena(plan, arena) });
}

/// # Safety
///
/// Nothing else may use the arena while the model exists.
unsafe fn in_arena(plan: &'static Plan<'static>, mut arena: NonNull<[u8]>) -> Model<'static> {
    // SAFETY: it is a static array, sized by the bake that made the plan.
    Model::new(plan, unsafe { arena.as_mut() }).expect("the build sizes and aligns the arena")
}

/// A model with an arena of its own.
#[cfg(not(feature = "shared-arena"))]
pub type NamedModel = Model<'static>;

/// A model that borrows the shared arena for each call.
#[cfg(feature = "shared-arena")]
pub struct NamedModel {
    plan: &'static Plan<'static>,
    arena: NonNull<[u8]>,
}

#[cfg(feature = "shared-arena")]
mod shared {
    use rushlight::{Error, Input, Model, Output, Plan};

    use super::{NamedModel, in_arena};

    unsafe extern "C" {
        safe fn rushlight_glue_lock_shared_arena();
        fn rushlight_glue_unlock_shared_arena();
    }

    // SAFETY: the arena is touched only under its lock.
    unsafe impl Send for NamedModel {}

    impl NamedModel {
        pub fn plan(&self) -> &'static Plan<'static> {
            self.plan
        }

        /// Runs one inference, once no other thread is using the arena.
        pub fn run(&mut self, inputs: &[Input], outputs: &mut [Output]) -> Result<(), Error> {
            self.with(|model| model.run(inputs, outputs))
        }

        /// Holds the arena while `work` uses the model. Calling another such model from there is fatal.
        pub fn with<T>(&mut self, work: impl for<'a> FnOnce(&mut Model<'a>) -> T) -> T {
            rushlight_glue_lock_shared_arena();
            // SAFETY: the lock is held, and the model cannot outlive `work`.
            let result = work(&mut unsafe { in_arena(self.plan, self.arena) });
            // SAFETY: this call took the lock, and its model is gone.
            unsafe { rushlight_glue_unlock_shared_arena() };
            result
        }
    }
}
