//! Verifies a method of a `.pte` file and lowers it to a [`Plan`], in memory that the caller
//! supplies. The weights stay in their files. Baking starts from this too.

mod error;
mod layout;
#[cfg(feature = "ethos-u")]
mod npu;
mod script;
mod steps;
mod tosa;
mod values;

use core::mem::MaybeUninit;

use bump_into::BumpInto;
use rushlight_pte::{DataFile, Program};

pub use self::error::{LoadError, Missing};
use self::layout::{DERIVED, Layout, describe};
#[cfg(feature = "ethos-u")]
pub use self::npu::{NpuChoice, Refusal, payload as npu_payload};
pub use self::script::{SCRIPTS, Scripts};
use self::steps::Builder;
pub use crate::MAX_TENSORS;
pub use crate::lower::{Operators, Problem};
use crate::{Buffer, DType, Plan, Space, State, StateTensor, TensorInfo};

pub const MAX_DATA_FILES: usize = 14;

/// The bytes of `memory` that [`load`] needs. The arena comes on top: see [`Plan::arena_bytes`].
#[inline]
pub fn memory_needed<'a>(program: &Program<'a>, method: &str) -> Result<usize, LoadError<'a>> {
    Loader::new(Operators::all()).memory_needed(program, method)
}

/// With every operator, and no data files.
#[inline]
pub fn load<'a>(
    program: &Program<'a>,
    method: &str,
    memory: &'a mut [MaybeUninit<u8>],
) -> Result<Plan<'a>, LoadError<'a>> {
    Loader::new(Operators::all()).load(program, method, memory)
}

#[derive(Clone, Copy)]
pub struct Loader<'a, 'd> {
    pub operators: Operators<'a>,
    /// The `.ptd` files that hold the program's external tensors.
    pub data: &'d [DataFile<'a>],
}

/// A number of bytes that has room for some tables, wherever it starts.
#[derive(Clone, Copy, Default)]
struct Room(usize);

impl Room {
    const ALIGNMENT: usize = 8;

    fn with<T>(self, count: usize) -> Self {
        Self(self.0.saturating_add(size_of::<T>().saturating_mul(count)).saturating_add(Self::ALIGNMENT))
    }
}

fn filled<'a, T: Clone>(memory: &BumpInto<'a>, count: usize, value: T) -> Option<&'a mut [T]> {
    memory.alloc_n_with(count, core::iter::repeat(value)).ok()
}

/// A method, and what loading it takes.
struct Survey<'a, 'd> {
    layout: Layout<'a, 'd>,
    counted: Builder<'a, 'a>,
    /// Set if the method takes a script.
    scripts: Option<Scripts>,
    state_tensors: usize,
    bytes: usize,
}

impl<'a, 'd> Loader<'a, 'd> {
    pub const fn new(operators: Operators<'a>) -> Self {
        Self { operators, data: &[] }
    }

    #[inline(never)]
    fn survey<const SCRIPTED: bool>(
        &self,
        program: &Program<'a>,
        name: &str,
    ) -> Result<Survey<'a, 'd>, LoadError<'a>> {
        let method = program.method(name).ok_or(LoadError::NoSuchMethod)?;
        Missing::of(method, self.operators).map_or(Ok(()), |missing| Err(LoadError::Missing(missing)))?;
        let (layout, mut builder, mut state_tensors) =
            (Layout::new(method, self.data)?, Builder::default(), 0);
        layout.each_state_tensor(&mut |_| state_tensors += 1)?;
        let lowered = if SCRIPTED {
            Err(LoadError::Method(Problem::Dynamic))
        } else {
            builder.lower(&layout, &self.operators, &[])
        };
        let (room, scripts) = match (lowered, self.operators.scripts) {
            (Ok(()), _) => (builder.room(), None),
            (
                Err(
                    LoadError::Method(Problem::Dynamic)
                    | LoadError::Operator { problem: Problem::Dynamic, .. },
                ),
                Some(scripts),
            ) => {
                builder = Builder::default();
                ((scripts.survey)(&layout, &self.operators, &mut builder)?, Some(scripts))
            }
            (Err(error), _) => return Err(error),
        };
        let room = room
            .with::<TensorInfo>(method.inputs().len() + method.outputs().len())
            .with::<&[u8]>(2 + self.data.len());
        Ok(Survey {
            layout,
            counted: builder,
            scripts,
            state_tensors,
            bytes: room.with::<StateTensor>(state_tensors).with::<State>(1).0,
        })
    }

    /// The bytes of `memory` that [`Self::load`] needs. The arena comes on top: see [`Plan::arena_bytes`].
    pub fn memory_needed(&self, program: &Program<'a>, method: &str) -> Result<usize, LoadError<'a>> {
        Ok(self.survey::<false>(program, method)?.bytes)
    }

    pub fn load(
        &self,
        program: &Program<'a>,
        method: &str,
        memory: &'a mut [MaybeUninit<u8>],
    ) -> Result<Plan<'a>, LoadError<'a>> {
        self.load_as::<false>(program, method, memory)
    }

    /// Loads any method as a script, in which a [`Tracer`](crate::Tracer) can see every tensor. If `memory`
    /// is too small, the error says how much is needed.
    pub fn load_as_script(
        &self,
        program: &Program<'a>,
        method: &str,
        memory: &'a mut [MaybeUninit<u8>],
    ) -> Result<Plan<'a>, LoadError<'a>> {
        self.load_as::<true>(program, method, memory)
    }

    #[inline(always)]
    fn load_as<const SCRIPTED: bool>(
        &self,
        program: &Program<'a>,
        method: &str,
        memory: &'a mut [MaybeUninit<u8>],
    ) -> Result<Plan<'a>, LoadError<'a>> {
        let Survey { layout, counted, scripts, state_tensors, bytes } =
            self.survey::<SCRIPTED>(program, method)?;
        let (method, too_small) = (layout.method, LoadError::Memory { needed: bytes, given: memory.len() });
        let memory = BumpInto::from_slice(memory.get_mut(..bytes).ok_or(too_small)?);
        let ids = method.inputs().iter().chain(method.outputs());
        let boundary = filled(&memory, ids.clone().count(), TensorInfo::new(DType::U8, &[], &[], None))
            .ok_or(too_small)?;
        let constants =
            memory.alloc_n_with(2 + self.data.len(), layout.constants()).map_err(|_| too_small)?;
        let tensors =
            filled(&memory, state_tensors, StateTensor { place: Buffer::NONE, initial: Buffer::NONE })
                .ok_or(too_small)?;
        let mut slots = tensors.iter_mut();
        if state_tensors > 0 {
            layout
                .each_state_tensor(&mut |tensor| slots.next().into_iter().for_each(|slot| *slot = tensor))?;
        }
        let state = &*memory.alloc(State::new(tensors, layout.shared_bytes)).map_err(|_| too_small)?;

        let mut builder = counted.with_tables(&memory).ok_or(too_small)?;
        let (script, least_bytes) = match scripts {
            None => {
                for (info, id) in boundary.iter_mut().zip(ids) {
                    *info = describe(&layout.tensor(id as u32)?)?;
                }
                builder.lower(&layout, &self.operators, state.tensors)?;
                (None, state.bytes)
            }
            Some(scripts) => {
                let (script, bytes) =
                    (scripts.load)(&layout, &self.operators, (&memory, &mut builder), boundary)?;
                builder.keep_all();
                (Some(script), bytes)
            }
        };
        let tables = builder.tables.ok_or(too_small)?;
        let (kernels, steps) = (&tables.kernels[..builder.step_count], &tables.steps[..builder.step_count]);
        constants[usize::from(DERIVED)] = tables.derived;
        let written = steps
            .iter()
            .flat_map(|step| [step.write, step.scratch])
            .filter(|buffer| buffer.space == Space::Arena);
        let end = written.fold(least_bytes, |end, buffer| end.max(buffer.span().end));
        let arena_bytes = script.map_or(end, |script| end.next_multiple_of(4) + script.frame_bytes);
        let ((inputs, outputs), state) =
            (boundary.split_at(method.inputs().len()), Some(state).filter(|state| state.bytes > 0));
        Ok(Plan {
            name: method.name(),
            inputs,
            outputs,
            arena_bytes,
            kernels,
            steps,
            constants,
            state,
            script,
            #[cfg(feature = "stored")]
            stored: None,
        })
    }
}
