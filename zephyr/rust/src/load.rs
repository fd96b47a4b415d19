//! Loading, with the operators and extensions that Kconfig chose.

use core::mem::MaybeUninit;

pub use rushlight::load::{LoadError, Loader, MAX_DATA_FILES, MAX_TENSORS, Missing, Operators, Problem};
use rushlight::{Plan, Program};

/// Has no data files. Give it those with `Loader { data, ..LOADER }`.
pub const LOADER: Loader<'static, 'static> = Loader::new(include!(env!("RUSHLIGHT_OPERATORS")));

/// The bytes of `memory` that [`load`] needs. The arena comes on top: see [`Plan::arena_bytes`].
pub fn memory_needed<'a>(program: &Program<'a>, method: &str) -> Result<usize, LoadError<'a>> {
    LOADER.memory_needed(program, method)
}

pub fn load<'a>(
    program: &Program<'a>,
    method: &str,
    memory: &'a mut [MaybeUninit<u8>],
) -> Result<Plan<'a>, LoadError<'a>> {
    LOADER.load(program, method, memory)
}
