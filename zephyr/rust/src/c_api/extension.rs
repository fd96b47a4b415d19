use core::ffi::{c_char, c_int, c_void};
use core::mem::MaybeUninit;
use core::ptr;

use rushlight::{Invocation, Problem};

use super::error::errno::EINVAL;
use super::plan::rushlight_dtype;
use super::{array, string};

/// One call of an operator or delegate that CONFIG_EXECUTORCH_EXTENSIONS names. The application defines
/// `int rushlight_extension_NAME(struct rushlight_call *call)` for each, which returns 0 or its own code.
/// An operator's arguments are those of its schema, outputs included, then its result. A delegate's are
/// its inputs, then its outputs. If a function here fails, return what it did: the model's caller is then told why.
pub struct rushlight_call(Invocation<'static>);

/// A tensor argument, as it is now. Its elements are dense, in its dim order.
#[repr(C)]
pub struct rushlight_tensor {
    pub dtype: rushlight_dtype,
    pub rank: usize,
    pub shape: [u32; 8],
    pub dim_order: [u8; 8],
    pub elements: usize,
    /// Only an output's may be written.
    pub data: *mut c_void,
}

fn answer<T>(
    call: Option<&mut rushlight_call>,
    result: Option<&mut MaybeUninit<T>>,
    read: impl FnOnce(&mut Invocation) -> Result<T, Problem>,
) -> c_int {
    let (Some(rushlight_call(call)), Some(result)) = (call, result) else { return -EINVAL };
    let outcome = read(call).map(|value| _ = result.write(value));
    call.status(outcome)
}

/// How many arguments there are, or 0 for NULL.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_call_count(call: Option<&rushlight_call>) -> usize {
    call.map_or(0, |call| call.0.count())
}

#[unsafe(no_mangle)]
pub extern "C" fn rushlight_call_tensor(
    call: Option<&mut rushlight_call>,
    index: usize,
    tensor: Option<&mut MaybeUninit<rushlight_tensor>>,
) -> c_int {
    answer(call, tensor, |call| {
        let (info, data, mut shape, mut dim_order) =
            (call.info(index)?, call.address(index)?.cast(), [1; 8], [0; 8]);
        let rank = info.shape().len();
        shape[..rank].copy_from_slice(info.shape());
        dim_order[..rank].copy_from_slice(info.dim_order());
        Ok(rushlight_tensor {
            dtype: info.dtype as rushlight_dtype,
            rank,
            shape,
            dim_order,
            elements: info.elements(),
            data,
        })
    })
}

/// Reads an integer or a bool.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_call_int(
    call: Option<&mut rushlight_call>,
    index: usize,
    value: Option<&mut MaybeUninit<i64>>,
) -> c_int {
    answer(call, value, |call| call.flag(index).map(i64::from).or_else(|_| call.int(index)))
}

/// Reads item `at` of a list of integers.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_call_int_item(
    call: Option<&mut rushlight_call>,
    index: usize,
    at: usize,
    value: Option<&mut MaybeUninit<i64>>,
) -> c_int {
    answer(call, value, |call| Ok(*call.ints(index)?.get(at).ok_or("a list is too short")?))
}

/// Reads any number.
#[unsafe(no_mangle)]
pub extern "C" fn rushlight_call_double(
    call: Option<&mut rushlight_call>,
    index: usize,
    value: Option<&mut MaybeUninit<f64>>,
) -> c_int {
    answer(call, value, |call| call.number(index))
}

/// Sets an output's shape. A dynamic output that is not resized has its largest.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_call_resize(
    call: Option<&mut rushlight_call>,
    index: usize,
    shape: *const u32,
    rank: usize,
) -> c_int {
    let Ok(shape) = array(shape, rank, "shape") else { return -EINVAL };
    // SAFETY: the header's rule for pointers.
    answer(call, Some(&mut MaybeUninit::uninit()), |call| call.resize(index, unsafe { shape.as_ref() }))
}

/// A delegate's compile spec of that key, or with a NULL `key` its payload. NULL if it has none.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_call_detail(
    call: Option<&rushlight_call>,
    key: *const c_char,
    bytes: Option<&mut MaybeUninit<usize>>,
) -> *const c_void {
    let detail = call.and_then(|call| {
        // SAFETY: C's strings are terminated.
        unsafe { string(key) }.map_or(Some(call.0.payload()), |key| call.0.compile_spec(key))
    });
    detail.zip(bytes).map_or(ptr::null(), |(detail, bytes)| {
        bytes.write(detail.len());
        detail.as_ptr().cast()
    })
}
