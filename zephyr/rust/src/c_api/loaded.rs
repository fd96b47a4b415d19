use core::ffi::{c_char, c_int, c_void};
use core::mem::MaybeUninit;
use core::ptr;

use bump_into::BumpInto;
use heapless::Vec;
use rushlight::{DataFile, Plan, Program};

use super::error::{Failure, rushlight_error, status};
use super::plan::rushlight_plan;
use super::{array, string};
use crate::load::{LOADER, LoadError, Loader, MAX_DATA_FILES};

/// A file in memory.
#[repr(C)]
pub struct rushlight_file {
    pub start: *const c_void,
    pub bytes: usize,
}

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
    // SAFETY: the same rules for pointers.
    unsafe {
        rushlight_load_files_bytes(
            &rushlight_file { start: file, bytes: file_bytes },
            1,
            method,
            bytes,
            error,
        )
    }
}

/// Verifies a .pte file and makes a plan for a method in `memory`. The weights stay in the file; unless
/// that is aligned to 4 bytes, each call copies them to the arena as it needs them. Neither may change
/// while the plan is used. On failure `plan` is set to NULL; -ENOEXEC means that the file cannot be run,
/// and -ENOMEM that `memory` is too small.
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
    // SAFETY: the same rules for pointers.
    unsafe {
        rushlight_load_files(
            &rushlight_file { start: file, bytes: file_bytes },
            1,
            method,
            memory,
            memory_bytes,
            plan,
            error,
        )
    }
}

/// `rushlight_load_bytes`, for a .pte file followed by its .ptd files.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_load_files_bytes(
    files: *const rushlight_file,
    file_count: usize,
    method: *const c_char,
    bytes: Option<&mut MaybeUninit<usize>>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let measure = || {
        // SAFETY: the header's rule for pointers. Nothing borrowed outlives this call.
        let opened = unsafe { Opened::new(files, file_count, method) }?;
        bytes.ok_or(Failure::Null("bytes"))?.write(opened.memory_needed()?);
        Ok(())
    };
    status(measure(), error)
}

/// `rushlight_load`, for a .pte file followed by its .ptd files.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rushlight_load_files(
    files: *const rushlight_file,
    file_count: usize,
    method: *const c_char,
    memory: *mut c_void,
    memory_bytes: usize,
    plan: Option<&mut MaybeUninit<*const rushlight_plan>>,
    error: Option<&mut MaybeUninit<rushlight_error>>,
) -> c_int {
    let load = || {
        let result = plan.ok_or(Failure::Null("plan"))?.write(ptr::null());
        // SAFETY: the caller lends the files for as long as the plan is used.
        let opened = unsafe { Opened::new(files, file_count, method) }?;
        // SAFETY: and the memory likewise.
        *result = opened
            .load(unsafe { array(memory.cast::<MaybeUninit<u8>>(), memory_bytes, "memory")?.as_mut() })?;
        Ok(())
    };
    status(load(), error)
}

/// The start of the caller's memory holds the plan and its handle, each of which may need aligning.
const HANDLE_BYTES: usize = size_of::<Plan>() + size_of::<rushlight_plan>() + 2 * align_of::<Plan>();

struct Opened {
    program: Program<'static>,
    data: Vec<DataFile<'static>, MAX_DATA_FILES>,
    method: &'static str,
}

impl Opened {
    unsafe fn new(
        files: *const rushlight_file,
        count: usize,
        method: *const c_char,
    ) -> Result<Self, Failure> {
        // SAFETY: the callers pass on the header's rule for pointers.
        let (files, name) = unsafe { (array(files, count, "files")?.as_ref(), string(method)) };
        // SAFETY: likewise.
        let mut files = files
            .iter()
            .map(|file| array(file.start.cast(), file.bytes, "file").map(|bytes| unsafe { bytes.as_ref() }));
        let refused = |error| Failure::Load(LoadError::Format(error));
        let (program, mut data) = (
            Program::parse(files.next().unwrap_or(Err(Failure::Null("file")))?).map_err(refused)?,
            Vec::new(),
        );
        for file in files {
            let too_many = Failure::Load(LoadError::Method("there are more than 14 data files".into()));
            data.push(DataFile::parse(file?).map_err(refused)?).or(Err(too_many))?;
        }
        let method = match name {
            Some(name) => program.methods().find(|method| method.name().as_bytes() == name),
            None => program.default_method(),
        };
        Ok(Self { program, data, method: method.ok_or(Failure::Load(LoadError::NoSuchMethod))?.name() })
    }

    fn loader(&self) -> Loader<'static, '_> {
        Loader { data: &self.data, ..LOADER }
    }

    fn memory_needed(&self) -> Result<usize, Failure> {
        Ok(self
            .loader()
            .memory_needed(&self.program, self.method)
            .map_err(Failure::Load)?
            .saturating_add(HANDLE_BYTES))
    }

    fn load(&self, memory: &'static mut [MaybeUninit<u8>]) -> Result<&'static rushlight_plan, Failure> {
        let given = memory.len();
        let too_small = |needed: usize| {
            Failure::Load(LoadError::Memory { needed: needed.saturating_add(HANDLE_BYTES), given })
        };
        let (handles, tables) = memory.split_at_mut(HANDLE_BYTES.min(given));
        let plan = self.loader().load(&self.program, self.method, tables).map_err(|error| match error {
            LoadError::Memory { needed, .. } => too_small(needed),
            other => Failure::Load(other),
        })?;
        let handles = BumpInto::from_slice(handles);
        let plan = &*handles.alloc(plan).map_err(|_| too_small(0))?;
        Ok(handles.alloc(rushlight_plan(plan)).map_err(|_| too_small(0))?)
    }
}
