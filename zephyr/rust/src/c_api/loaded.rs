use core::ffi::{c_char, c_int, c_void};
use core::mem::MaybeUninit;
use core::ptr;

use bump_into::BumpInto;
use rushlight::load::{self, LoadError};
use rushlight::{Op, Plan, Program};

use super::error::{Failure, rushlight_error, status};
use super::plan::{Source, rushlight_plan};
use super::{array, string};

/// The start of the caller's memory holds the plan and its handle, each of which may need aligning.
const HANDLE_BYTES: usize = size_of::<Plan<Op>>() + size_of::<rushlight_plan>() + 2 * align_of::<Plan<Op>>();

/// Verifies a .pte file, and sets `bytes` to the memory that `rushlight_load` needs for a method. A
/// NULL `method` means `forward`, or else the first. Returns -ENOEXEC if the file cannot be run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_load_bytes(
    file: *const c_void,
    file_bytes: usize,
    method: *const c_char,
    bytes: Option<&mut MaybeUninit<usize>>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let measure = || {
        // SAFETY: the header's rule for pointers. Nothing borrowed outlives this call.
        let (program, method) = unsafe { open(file, file_bytes, method) }?;
        bytes.ok_or(Failure::Null("bytes"))?.write(memory_needed(&program, method)?);
        Ok(())
    };
    status(measure(), error)
}

/// Verifies a .pte file and makes a plan for a method in `memory`. The weights stay in the file, which
/// must be aligned to 16 bytes. Neither may change while the plan is used. On failure `plan` is set to
/// NULL; -ENOEXEC means that the file cannot be run, and -ENOMEM that `memory` is too small.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_load(
    file: *const c_void,
    file_bytes: usize,
    method: *const c_char,
    memory: *mut c_void,
    memory_bytes: usize,
    plan: Option<&mut MaybeUninit<*const rushlight_plan>>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let load = || {
        let result = plan.ok_or(Failure::Null("plan"))?.write(ptr::null());
        // SAFETY: the caller lends the file for as long as the plan is used.
        let (program, method) = unsafe { open(file, file_bytes, method) }?;
        // SAFETY: and the memory likewise.
        let memory = unsafe { array(memory.cast::<MaybeUninit<u8>>(), memory_bytes, "memory")?.as_mut() };
        *result = load_into(memory, &program, method)?;
        Ok(())
    };
    status(load(), error)
}

/// The program in a file, and the name of the method to use.
unsafe fn open(
    file: *const c_void,
    file_bytes: usize,
    method: *const c_char,
) -> Result<(Program<'static>, &'static str), Failure> {
    // SAFETY: the callers pass on the header's rule for pointers.
    let (file, name) = unsafe { (array(file.cast(), file_bytes, "file")?.as_ref(), string(method)) };
    let program = Program::parse(file).map_err(|error| Failure::Load(error.into()))?;
    let method = match name {
        Some(name) => program.methods().find(|method| method.name().as_bytes() == name),
        None => program.default_method(),
    };
    Ok((program, method.ok_or(Failure::Load(LoadError::NoSuchMethod))?.name()))
}

fn memory_needed(program: &Program<'static>, method: &str) -> Result<usize, Failure> {
    Ok(load::memory_needed(program, method).map_err(Failure::Load)?.saturating_add(HANDLE_BYTES))
}

fn load_into(
    memory: &'static mut [MaybeUninit<u8>],
    program: &Program<'static>,
    method: &str,
) -> Result<&'static rushlight_plan, Failure> {
    let (needed, given) = (memory_needed(program, method)?, memory.len());
    let too_small = || Failure::Load(LoadError::Memory { needed, given });
    if given < needed {
        return Err(too_small());
    }
    let (handles, tables) = memory.split_at_mut(HANDLE_BYTES);
    let handles = BumpInto::from_slice(handles);
    let plan = load::load(program, method, tables).map_err(Failure::Load)?;
    let plan = &*handles.alloc(plan).map_err(|_| too_small())?;
    Ok(handles.alloc(rushlight_plan::new(plan, Source::Loaded(plan))).map_err(|_| too_small())?)
}
