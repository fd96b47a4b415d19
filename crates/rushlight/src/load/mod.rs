//! Verifies a method of a `.pte` file and lowers it to a [`Plan`], in memory that the caller
//! supplies. The weights stay in their files. Baking starts from this too.

mod error;
mod layout;
#[cfg(feature = "ethos-u")]
mod npu;
mod pruning;
mod script;
mod steps;
mod tables;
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
use self::tables::{Growing, Memory};
pub use crate::MAX_TENSORS;
pub use crate::lower::{Operators, Problem};
use crate::{Buffer, DType, Plan, Space, State, StateTensor, TensorInfo};

pub const MAX_DATA_FILES: usize = 14;

const NO_MEMORY: Problem = Problem::Other("its tables do not fit");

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

/// What is known of a method before it is lowered.
struct Outline<'a, 'd> {
    layout: Layout<'a, 'd>,
    state_tensors: usize,
    /// For the tables that do not grow.
    room: Room,
    /// Set once the method has turned out to take a script.
    scripts: Option<Scripts>,
}

impl<'a, 'd> Loader<'a, 'd> {
    pub const fn new(operators: Operators<'a>) -> Self {
        Self { operators, data: &[] }
    }

    #[inline(never)]
    fn outline(&self, program: &Program<'a>, name: &str) -> Result<Outline<'a, 'd>, LoadError<'a>> {
        let method = program.method(name).ok_or(LoadError::NoSuchMethod)?;
        let (layout, mut state_tensors) = (Layout::new(method, self.data)?, 0);
        layout.each_state_tensor(&mut |_| state_tensors += 1)?;
        let room = Room::default()
            .with::<TensorInfo>(method.inputs().len() + method.outputs().len())
            .with::<&[u8]>(2 + self.data.len())
            .with::<StateTensor>(state_tensors)
            .with::<State>(1);
        Ok(Outline { layout, state_tensors, room, scripts: None })
    }

    /// Lowers a method without storing it. Completes the outline, and gives the bytes that loading needs.
    #[inline(never)]
    fn survey(&self, outline: &mut Outline<'a, 'd>, is_scripted: bool) -> Result<usize, LoadError<'a>> {
        let (layout, mut builder) = (&outline.layout, Builder::default());
        Missing::of(layout.method, self.operators)
            .map_or(Ok(()), |missing| Err(LoadError::Missing(missing)))?;
        let lowered = if is_scripted {
            Err(Problem::Dynamic.into())
        } else {
            builder.lower(layout, &self.operators, &[])
        };
        match (lowered, self.operators.scripts) {
            (Ok(()), _) => {}
            (
                Err(
                    LoadError::Method(Problem::Dynamic)
                    | LoadError::Operator { problem: Problem::Dynamic, .. },
                ),
                Some(scripts),
            ) => {
                builder = Builder::default();
                let own = (scripts.survey)(layout, &self.operators, &mut builder)?;
                (outline.room.0, outline.scripts) = (outline.room.0.saturating_add(own.0), Some(scripts));
            }
            (Err(error), _) => return Err(error),
        }
        Ok(outline.room.0.saturating_add(builder.room().0))
    }

    /// The bytes of `memory` that are enough for [`Self::load`]. The arena comes on top: see [`Plan::arena_bytes`].
    pub fn memory_needed(&self, program: &Program<'a>, method: &str) -> Result<usize, LoadError<'a>> {
        self.survey(&mut self.outline(program, method)?, false)
    }

    pub fn load(
        &self,
        program: &Program<'a>,
        method: &str,
        memory: Memory<'a>,
    ) -> Result<Plan<'a>, LoadError<'a>> {
        let outline = &mut self.outline(program, method)?;
        // Most methods fit and need no script, and are then lowered only once.
        #[allow(unsafe_code)]
        // SAFETY: `build` stores nothing outside the memory, and an error refers only to files and operators.
        let attempt = unsafe { tables::lend(memory, |memory| self.build(outline, memory)) };
        attempt.or_else(|(_, memory)| self.survey_and_build(outline, false, memory))
    }

    /// Loads any method as a script, in which a [`Tracer`](crate::Tracer) can see every tensor. If `memory`
    /// is too small, the error says how much is needed.
    pub fn load_as_script(
        &self,
        program: &Program<'a>,
        method: &str,
        memory: Memory<'a>,
    ) -> Result<Plan<'a>, LoadError<'a>> {
        self.survey_and_build(&mut self.outline(program, method)?, true, memory)
    }

    fn survey_and_build(
        &self,
        outline: &mut Outline<'a, 'd>,
        is_scripted: bool,
        memory: Memory<'a>,
    ) -> Result<Plan<'a>, LoadError<'a>> {
        match (self.survey(outline, is_scripted)?, memory.len()) {
            (needed, given) if given < needed => Err(LoadError::Memory { needed, given }),
            _ => self.build(outline, memory),
        }
    }

    #[inline(never)]
    fn build(&self, outline: &Outline<'a, 'd>, memory: Memory<'a>) -> Result<Plan<'a>, LoadError<'a>> {
        let &Outline { ref layout, state_tensors, room, scripts } = outline;
        let (memory, rest) = memory.split_at_mut_checked(room.0).ok_or(NO_MEMORY)?;
        let (method, memory) = (&layout.method, BumpInto::from_slice(memory));
        let ids = method.inputs().iter().chain(method.outputs());
        let boundary = filled(&memory, ids.clone().count(), TensorInfo::new(DType::U8, &[], &[], None))
            .ok_or(NO_MEMORY)?;
        let constants =
            memory.alloc_n_with(2 + self.data.len(), layout.constants()).map_err(|_| NO_MEMORY)?;
        let tensors =
            filled(&memory, state_tensors, StateTensor { place: Buffer::NONE, initial: Buffer::NONE })
                .ok_or(NO_MEMORY)?;
        let mut slots = tensors.iter_mut();
        if state_tensors > 0 {
            layout
                .each_state_tensor(&mut |tensor| slots.next().into_iter().for_each(|slot| *slot = tensor))?;
        }
        let state = &*memory.alloc(State::new(tensors, layout.shared_bytes)).map_err(|_| NO_MEMORY)?;

        let mut builder = Builder::storing(Growing::new(rest).ok_or(NO_MEMORY)?);
        let (script, least_bytes) = match scripts {
            None => {
                for (info, id) in boundary.iter_mut().zip(ids) {
                    *info = describe(&layout.tensor(id as u32)?)?;
                }
                builder.lower(layout, &self.operators, state.tensors)?;
                (None, state.bytes)
            }
            Some(scripts) => {
                let (script, bytes) =
                    (scripts.load)(layout, &self.operators, (&memory, &mut builder), boundary)?;
                (Some(script), bytes)
            }
        };
        let mut tables = builder.tables.ok_or(NO_MEMORY)?.finish();
        let count = if script.is_some() { tables.number(0) } else { tables.prune(layout, state.tensors)? };
        let (kernels, steps) = (&tables.kernels[..count], &tables.steps[..count]);
        constants[usize::from(DERIVED)] = tables.derived;
        let written = steps
            .iter()
            .flat_map(|step| [&step.write, &step.scratch])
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
