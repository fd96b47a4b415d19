use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;

use heapless::Vec;
use rushlight::{DType, Input, Model, Output};

use super::array;
use super::error::{Failure, rushlight_error, status};
use super::plan::{Source, rushlight_dtype, rushlight_plan};

/// The most inputs, and the most outputs, that one call can pass.
pub const RUSHLIGHT_MAX_TENSORS: usize = 32;

/// A plan with an arena to run in. One thread may use it at a time.
#[repr(C)]
pub struct rushlight_model {
    /// Private. Zero means not initialised.
    ready: usize,
    state: [MaybeUninit<usize>; 7],
}

pub enum AnyModel {
    Baked(Model<'static>),
    #[cfg(feature = "shared-arena")]
    Shared(crate::NamedModel),
    #[cfg(feature = "load")]
    Loaded(Model<'static, rushlight::Op>),
}

const _: () = assert!(
    size_of::<AnyModel>() <= size_of::<[usize; 7]>() && align_of::<AnyModel>() <= align_of::<usize>()
);

impl rushlight_model {
    /// Stores the model that `make` returns. If that fails, `model` is left not initialised.
    pub(super) fn initialise(
        model: Option<&mut MaybeUninit<Self>>,
        make: impl FnOnce() -> Result<AnyModel, Failure>,
    ) -> Result<(), Failure> {
        let model =
            model.ok_or(Failure::Null("model"))?.write(Self { ready: 0, state: [MaybeUninit::uninit(); 7] });
        let made = make()?;
        // SAFETY: `state` is large and aligned enough, as asserted above.
        unsafe { model.state.as_mut_ptr().cast::<AnyModel>().write(made) };
        model.ready = 1;
        Ok(())
    }

    fn get(&mut self) -> Result<&mut AnyModel, Failure> {
        if self.ready == 0 {
            return Err(Failure::Uninitialised);
        }
        // SAFETY: only `initialise` sets `ready`, after storing a model.
        Ok(unsafe { &mut *self.state.as_mut_ptr().cast() })
    }
}

/// An input tensor, with its elements in the plan's dim order.
#[repr(C)]
pub struct rushlight_input {
    pub dtype: rushlight_dtype,
    pub data: *const c_void,
    pub bytes: usize,
}

/// Room for an output tensor.
#[repr(C)]
pub struct rushlight_output {
    pub dtype: rushlight_dtype,
    pub data: *mut c_void,
    pub bytes: usize,
}

/// Readies `plan` to run in `arena`, which must be aligned to 4 bytes and be left alone for as long
/// as `model` is used.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_model_init(
    model: Option<&mut MaybeUninit<rushlight_model>>,
    plan: Option<&rushlight_plan>,
    arena: *mut c_void,
    arena_bytes: usize,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let make = || {
        // SAFETY: the caller lends the arena for as long as the model is used.
        let arena = unsafe { array(arena.cast::<u8>(), arena_bytes, "arena")?.as_mut() };
        let made = match plan.ok_or(Failure::Null("plan"))?.source {
            Source::Baked(plan) => Model::new(plan, arena).map(AnyModel::Baked),
            #[cfg(feature = "load")]
            Source::Loaded(plan) => Model::new(plan, arena).map(AnyModel::Loaded),
        };
        made.map_err(Failure::Model)
    };
    status(rushlight_model::initialise(model, make), error)
}

/// Runs one inference. No output may overlap an input, another output or the arena.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_model_run(
    model: Option<&mut rushlight_model>,
    inputs: *const rushlight_input,
    input_count: usize,
    outputs: *const rushlight_output,
    output_count: usize,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let run = || {
        let model = model.ok_or(Failure::Null("model"))?.get()?;
        let mut sources = Vec::<_, RUSHLIGHT_MAX_TENSORS>::new();
        let mut targets = Vec::<_, RUSHLIGHT_MAX_TENSORS>::new();
        // SAFETY: each pointer is to as much as its count says, and no output overlaps anything.
        unsafe {
            for input in array(inputs, input_count, "inputs")?.as_ref() {
                let data = array(input.data.cast(), input.bytes, "an input's data")?.as_ref();
                sources
                    .push(Input::from_bytes(dtype(input.dtype)?, data))
                    .or(Err(Failure::TooManyTensors))?;
            }
            for output in array(outputs, output_count, "outputs")?.as_ref() {
                let data = array(output.data.cast(), output.bytes, "an output's data")?.as_mut();
                targets
                    .push(Output::from_bytes(dtype(output.dtype)?, data))
                    .or(Err(Failure::TooManyTensors))?;
            }
        }
        let result = match model {
            AnyModel::Baked(model) => model.run(&sources, &mut targets),
            #[cfg(feature = "shared-arena")]
            AnyModel::Shared(model) => model.run(&sources, &mut targets),
            #[cfg(feature = "load")]
            AnyModel::Loaded(model) => model.run(&sources, &mut targets),
        };
        result.map_err(Failure::Model)
    };
    status(run(), error)
}

fn dtype(code: rushlight_dtype) -> Result<DType, Failure> {
    DType::from_code(code).ok_or(Failure::UnknownDType(code))
}
