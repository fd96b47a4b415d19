use core::ffi::{c_int, c_void};
use core::mem::MaybeUninit;
use core::ops::Range;

use heapless::Vec;
use rushlight::{DType, Error, Input, Model, Output};

use super::array;
use super::error::{Failure, rushlight_error, status};
use super::plan::{rushlight_dtype, rushlight_plan};

/// The most inputs, and the most outputs, that one call can pass.
pub const RUSHLIGHT_MAX_TENSORS: usize = 32;

/// A plan with an arena to run in. One thread may use it at a time.
#[repr(C)]
pub struct rushlight_model {
    /// Private.
    ready: usize,
    state: [MaybeUninit<usize>; 7],
}

/// A model that was never initialised is unlikely to hold this.
/// cbindgen:ignore
const READY: usize = 0x524c_6d31;

pub enum AnyModel {
    /// With an arena of its own.
    Own(Model<'static>),
    #[cfg(feature = "shared-arena")]
    Shared(crate::NamedModel),
    #[cfg(feature = "live")]
    Live(crate::live::LiveModel),
}

impl AnyModel {
    fn with<T>(&mut self, work: impl FnOnce(&mut Model) -> T) -> T {
        match self {
            Self::Own(model) => work(model),
            #[cfg(feature = "shared-arena")]
            Self::Shared(model) => model.with(work),
            #[cfg(feature = "live")]
            Self::Live(model) => model.with(|model| work(model)),
        }
    }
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
        model.ready = READY;
        Ok(())
    }

    fn get(&mut self) -> Result<&mut AnyModel, Failure> {
        if self.ready != READY {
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

/// Readies `plan` to run in `arena`, which must be aligned to 4 bytes, or 32 for an NPU, and be left
/// alone for as long as `model` is used.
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
        Model::new(plan.ok_or(Failure::Null("plan"))?.0, arena).map(AnyModel::Own).map_err(Failure::Model)
    };
    status(rushlight_model::initialise(model, make), error)
}

/// Gives the model's mutable buffers their initial values again, as initialising it did.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_model_reset(
    model: Option<&mut rushlight_model>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    status(
        model
            .ok_or(Failure::Null("model"))
            .and_then(rushlight_model::get)
            .map(|model| model.with(|model| model.reset())),
        error,
    )
}

/// Turns to another method of the same program, in the same arena. Buffers that the export shared between
/// its methods keep their values, and the method's own are reset.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_model_switch_to(
    model: Option<&mut rushlight_model>,
    plan: Option<&rushlight_plan>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let switch = || match model.ok_or(Failure::Null("model"))?.get()? {
        AnyModel::Own(model) => model.switch_to(plan.ok_or(Failure::Null("plan"))?.0).map_err(Failure::Model),
        #[cfg(feature = "shared-arena")]
        AnyModel::Shared(_) => Err(Failure::SharedArena),
        #[cfg(feature = "update")]
        AnyModel::Live(_) => Err(Failure::OneMethod),
        #[cfg(all(feature = "live", not(feature = "update")))]
        AnyModel::Live(model) => {
            let plan = plan.ok_or(Failure::Null("plan"))?.0;
            model.with(|model| model.switch_to(plan)).map_err(Failure::Model)
        }
    };
    status(switch(), error)
}

/// A tensor's sizes, as PyTorch gives them.
#[repr(C)]
pub struct rushlight_shape {
    pub rank: usize,
    pub sizes: [u32; 8],
}

/// Runs one inference, with any dynamic input at its largest. It refuses an output that overlaps an
/// input or another output, and any tensor in the arena.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_model_run(
    model: Option<&mut rushlight_model>,
    inputs: *const rushlight_input,
    input_count: usize,
    outputs: *const rushlight_output,
    output_count: usize,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let run = |model: &mut Model, inputs: &[Input], outputs: &mut [Output]| model.run(inputs, outputs);
    // SAFETY: the header's rule for pointers.
    status(unsafe { with_tensors(model, (inputs, input_count), (outputs, output_count), run) }, error)
}

/// The same, with a shape for each input, and setting one for each output. An output needs room for its
/// largest shape, and is written densely from the start of that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_model_run_shaped(
    model: Option<&mut rushlight_model>,
    inputs: *const rushlight_input,
    input_shapes: *const rushlight_shape,
    input_count: usize,
    outputs: *const rushlight_output,
    output_shapes: *mut rushlight_shape,
    output_count: usize,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let run = |model: &mut Model, inputs: &[Input], shapes: &[&[u32]], outputs: &mut [Output]| {
        model.run_shaped(inputs, shapes, outputs)
    };
    let (inputs, outputs) = ((inputs, input_count), (outputs, output_count));
    // SAFETY: the header's rule for pointers.
    status(unsafe { with_shapes(model, inputs, outputs, Some((input_shapes, output_shapes)), run) }, error)
}

/// The same, calling `cancels(context)` before each step, and before each instruction of a model with control
/// flow. Once that gives true it returns -ECANCELED: the outputs are incomplete, and the model's mutable
/// buffers are reset. Both arrays of shapes may be NULL together.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_model_run_cancellable(
    model: Option<&mut rushlight_model>,
    inputs: *const rushlight_input,
    input_shapes: *const rushlight_shape,
    input_count: usize,
    outputs: *const rushlight_output,
    output_shapes: *mut rushlight_shape,
    output_count: usize,
    cancels: Option<extern "C" fn(context: *mut c_void) -> bool>,
    context: *mut c_void,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let Some(cancels) = cancels else { return status(Err(Failure::Null("cancels")), error) };
    let run = |model: &mut Model, inputs: &[Input], shapes: &[&[u32]], outputs: &mut [Output]| {
        model.run_cancellable(inputs, shapes, outputs, || cancels(context))
    };
    let shapes =
        (!input_shapes.is_null() || !output_shapes.is_null()).then_some((input_shapes, output_shapes));
    // SAFETY: the header's rule for pointers.
    status(unsafe { with_shapes(model, (inputs, input_count), (outputs, output_count), shapes, run) }, error)
}

unsafe fn with_shapes(
    model: Option<&mut rushlight_model>,
    inputs: (*const rushlight_input, usize),
    outputs: (*const rushlight_output, usize),
    shapes: Option<(*const rushlight_shape, *mut rushlight_shape)>,
    mut run: impl FnMut(&mut Model, &[Input], &[&[u32]], &mut [Output]) -> Result<(), Error>,
) -> Result<(), Failure> {
    let (mut given, mut results): (&[_], &mut [MaybeUninit<rushlight_shape>]) = (&[], &mut []);
    if let Some((input_shapes, output_shapes)) = shapes {
        // SAFETY: the header's rule for pointers.
        unsafe {
            given = array(input_shapes, inputs.1, "input_shapes")?.as_ref();
            results = array(output_shapes.cast(), outputs.1, "output_shapes")?.as_mut();
        }
    }
    let run = |model: &mut Model, inputs: &[Input], outputs: &mut [Output]| {
        let shapes = given
            .iter()
            .enumerate()
            .map(|(index, shape)| shape.sizes.get(..shape.rank).ok_or(Error::Shape(index)));
        run(model, inputs, &shapes.collect::<Result<Vec<_, RUSHLIGHT_MAX_TENSORS>, _>>()?, outputs)?;
        for (result, info) in results.iter_mut().zip((0..).map_while(|index| model.output(index))) {
            let sizes = core::array::from_fn(|dim| info.shape().get(dim).copied().unwrap_or(1));
            result.write(rushlight_shape { rank: info.shape().len(), sizes });
        }
        Ok(())
    };
    // SAFETY: likewise.
    unsafe { with_tensors(model, inputs, outputs, run) }
}

/// Kernels take it that nothing they write is also being read.
fn keep_apart(
    inputs: &[rushlight_input],
    outputs: &[rushlight_output],
    arena: Range<*const u8>,
) -> Result<(), Failure> {
    let range = |data: *const c_void, bytes| data.addr()..data.addr().saturating_add(bytes);
    let meet = |a: &Range<usize>, b: Range<usize>| a.start.max(b.start) < a.end.min(b.end);
    let (arena, read) =
        (arena.start.addr()..arena.end.addr(), inputs.iter().map(|input| range(input.data, input.bytes)));
    let written = outputs.iter().map(|output| range(output.data, output.bytes));
    for (index, output) in written.clone().enumerate() {
        if read
            .clone()
            .chain(written.clone().take(index))
            .chain([arena.clone()])
            .any(|other| meet(&output, other))
        {
            return Err(Failure::Overlap(index));
        }
    }
    { read }.position(|input| meet(&arena, input)).map_or(Ok(()), |index| Err(Failure::ArenaInput(index)))
}

unsafe fn with_tensors(
    model: Option<&mut rushlight_model>,
    (inputs, input_count): (*const rushlight_input, usize),
    (outputs, output_count): (*const rushlight_output, usize),
    mut run: impl FnMut(&mut Model, &[Input], &mut [Output]) -> Result<(), Error>,
) -> Result<(), Failure> {
    let model = model.ok_or(Failure::Null("model"))?.get()?;
    if input_count.max(output_count) > RUSHLIGHT_MAX_TENSORS {
        return Err(Failure::TooManyTensors);
    }
    // SAFETY: each pointer is to as much as its count says.
    let (inputs, outputs) = unsafe {
        (array(inputs, input_count, "inputs")?.as_ref(), array(outputs, output_count, "outputs")?.as_ref())
    };
    keep_apart(inputs, outputs, model.with(|model| model.arena_range()))?;
    let call = &mut |sources: &[Input], targets: &mut [Output]| {
        #[cfg(feature = "live")]
        if let AnyModel::Live(model) = model {
            return model.recorded(targets, None, |model, targets| run(model, sources, targets)).map(drop);
        }
        model.with(|model| run(model, sources, targets))
    };
    // Room for the most tensors would be a third of an inference's stack.
    let lend = if input_count.max(output_count) <= 4 { lend::<4> } else { lend::<RUSHLIGHT_MAX_TENSORS> };
    // SAFETY: likewise, and no output overlaps anything.
    unsafe { lend(inputs, outputs, call) }
}

type Call<'a> = &'a mut dyn FnMut(&[Input], &mut [Output]) -> Result<(), Error>;

#[inline(never)]
unsafe fn lend<const MOST: usize>(
    inputs: &[rushlight_input],
    outputs: &[rushlight_output],
    call: Call,
) -> Result<(), Failure> {
    let (mut sources, mut targets) = (Vec::<_, MOST>::new(), Vec::<_, MOST>::new());
    // SAFETY: the caller vouches for each tensor's data.
    unsafe {
        for input in inputs {
            let data = array(input.data.cast(), input.bytes, "an input's data")?.as_ref();
            sources.push(Input::from_bytes(dtype(input.dtype)?, data)).or(Err(Failure::TooManyTensors))?;
        }
        for output in outputs {
            let data = array(output.data.cast(), output.bytes, "an output's data")?.as_mut();
            targets.push(Output::from_bytes(dtype(output.dtype)?, data)).or(Err(Failure::TooManyTensors))?;
        }
    }
    call(&sources, &mut targets).map_err(Failure::Model)
}

fn dtype(code: rushlight_dtype) -> Result<DType, Failure> {
    DType::from_code(code).ok_or(Failure::UnknownDType(code))
}
