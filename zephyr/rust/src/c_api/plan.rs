use core::ffi::c_int;
use core::mem::MaybeUninit;

use rushlight::{DType, Plan, TensorInfo};

use super::error::{Failure, rushlight_error, status};

/// An element type. The numbers are those of ExecuTorch's ScalarType.
pub type rushlight_dtype = i8;

pub const RUSHLIGHT_UINT8: rushlight_dtype = 0;
pub const RUSHLIGHT_INT8: rushlight_dtype = 1;
pub const RUSHLIGHT_INT16: rushlight_dtype = 2;
pub const RUSHLIGHT_INT32: rushlight_dtype = 3;
pub const RUSHLIGHT_INT64: rushlight_dtype = 4;
pub const RUSHLIGHT_FLOAT16: rushlight_dtype = 5;
pub const RUSHLIGHT_FLOAT32: rushlight_dtype = 6;
pub const RUSHLIGHT_FLOAT64: rushlight_dtype = 7;
pub const RUSHLIGHT_COMPLEX64: rushlight_dtype = 9;
pub const RUSHLIGHT_COMPLEX128: rushlight_dtype = 10;
pub const RUSHLIGHT_BOOL: rushlight_dtype = 11;
pub const RUSHLIGHT_BFLOAT16: rushlight_dtype = 15;
pub const RUSHLIGHT_UINT16: rushlight_dtype = 27;
pub const RUSHLIGHT_UINT32: rushlight_dtype = 28;

// cbindgen needs the numbers written out.
const _: () = assert!(
    RUSHLIGHT_UINT8 == DType::U8 as i8
        && RUSHLIGHT_INT8 == DType::I8 as i8
        && RUSHLIGHT_INT16 == DType::I16 as i8
        && RUSHLIGHT_INT32 == DType::I32 as i8
        && RUSHLIGHT_INT64 == DType::I64 as i8
        && RUSHLIGHT_FLOAT16 == DType::F16 as i8
        && RUSHLIGHT_FLOAT32 == DType::F32 as i8
        && RUSHLIGHT_FLOAT64 == DType::F64 as i8
        && RUSHLIGHT_BOOL == DType::Bool as i8
        && RUSHLIGHT_BFLOAT16 == DType::BF16 as i8
        && RUSHLIGHT_COMPLEX64 == DType::C64 as i8
        && RUSHLIGHT_COMPLEX128 == DType::C128 as i8
        && RUSHLIGHT_UINT16 == DType::U16 as i8
        && RUSHLIGHT_UINT32 == DType::U32 as i8
);

/// One method of a model, baked or loaded. It is constant, so any number of threads may share it.
#[derive(Clone, Copy)]
pub struct rushlight_plan(pub(super) &'static Plan<'static>);

/// What a plan expects of one input or output.
#[repr(C)]
pub struct rushlight_tensor_info {
    pub dtype: rushlight_dtype,
    pub rank: usize,
    /// PyTorch's shape, of `rank` sizes.
    pub shape: *const u32,
    /// The dimensions as they lie in memory, outermost first.
    pub dim_order: *const u8,
    pub elements: usize,
    pub bytes: usize,
    /// If set, an element `q` stands for `(q - zero_point) * scale`.
    pub quantized: bool,
    pub scale: f32,
    pub zero_point: i32,
    /// If set, the shape is the largest that the tensor can have.
    pub dynamic: bool,
}

/// The size of the arena that `plan` runs in, or 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_plan_arena_bytes(plan: Option<&rushlight_plan>) -> usize {
    plan.map_or(0, |plan| plan.0.arena_bytes)
}

/// How much of the start of that arena must be left alone between calls, or 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_plan_state_bytes(plan: Option<&rushlight_plan>) -> usize {
    plan.map_or(0, |plan| plan.0.state_bytes())
}

/// How many inputs `plan` takes, or 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_plan_input_count(plan: Option<&rushlight_plan>) -> usize {
    plan.map_or(0, |plan| plan.0.inputs.len())
}

/// How many outputs `plan` gives, or 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_plan_output_count(plan: Option<&rushlight_plan>) -> usize {
    plan.map_or(0, |plan| plan.0.outputs.len())
}

/// Describes an input. Returns -ENOENT if there is none at `index`.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_plan_input(
    plan: Option<&rushlight_plan>,
    index: usize,
    info: Option<&mut MaybeUninit<rushlight_tensor_info>>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    status(describe(plan.map(|plan| plan.0.inputs), index, info), error)
}

/// Describes an output. Returns -ENOENT if there is none at `index`.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_plan_output(
    plan: Option<&rushlight_plan>,
    index: usize,
    info: Option<&mut MaybeUninit<rushlight_tensor_info>>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    status(describe(plan.map(|plan| plan.0.outputs), index, info), error)
}

fn describe(
    tensors: Option<&[TensorInfo]>,
    index: usize,
    info: Option<&mut MaybeUninit<rushlight_tensor_info>>,
) -> Result<(), Failure> {
    let tensor = tensors.ok_or(Failure::Null("plan"))?.get(index).ok_or(Failure::NoSuchTensor(index))?;
    info.ok_or(Failure::Null("info"))?.write(rushlight_tensor_info {
        dtype: tensor.dtype as rushlight_dtype,
        rank: tensor.shape().len(),
        shape: tensor.shape().as_ptr(),
        dim_order: tensor.dim_order().as_ptr(),
        elements: tensor.elements(),
        bytes: tensor.bytes(),
        quantized: tensor.quantization.is_some(),
        dynamic: tensor.is_dynamic,
        scale: tensor.quantization.map_or(1.0, |quantization| quantization.scale),
        zero_point: tensor.quantization.map_or(0, |quantization| quantization.zero_point),
    });
    Ok(())
}
