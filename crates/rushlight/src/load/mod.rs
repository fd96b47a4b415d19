//! Verifies a method of a `.pte` file and lowers it to a [`Plan`], in memory that the caller
//! supplies. The weights stay in the file. Baking starts from this too.

mod builder;
mod call;
mod error;
mod ops;
mod view;

use core::mem::MaybeUninit;

use bump_into::BumpInto;
use rushlight_kernels::Fill;
use rushlight_pte::{Instruction, Method, Program};

use self::builder::{Builder, Tables};
use self::call::Call;
pub use self::error::{LoadError, Missing, Problem};
pub use self::ops::operators;
use crate::{Buffer, DType, ISA, Op, Plan, Space, Step, TensorInfo};

/// The most inputs that a method can have, and the most outputs.
pub const MAX_TENSORS: usize = 32;

fn find<'a>(program: &Program<'a>, name: &str) -> Result<Method<'a>, LoadError<'a>> {
    let method = program.method(name).ok_or(LoadError::NoSuchMethod)?;
    match Missing::of(method) {
        Some(missing) => Err(LoadError::Missing(missing)),
        None => Ok(method),
    }
}

fn lower<'a, 'm>(method: Method<'a>, tables: Option<Tables<'m>>) -> Result<Builder<'a, 'm>, LoadError<'a>> {
    let mut builder = Builder::new(method, tables)?;
    for (index, instruction) in method.instructions().enumerate() {
        // Everything else was found missing before this.
        if let Instruction::Kernel { operator, arguments } = instruction? {
            let lowered = builder.begin(index).and_then(|()| {
                let lower = ops::find(operator).ok_or("it is not supported")?;
                lower(&mut Call { builder: &mut builder, arguments, name: operator.name })
            });
            lowered.map_err(|problem| LoadError::Operator { instruction: index, operator, problem })?;
        }
    }
    builder.deliver_outputs()?;
    Ok(builder)
}

fn size_of_tables(method: &Method, builder: &Builder) -> usize {
    let tensors = method.inputs().len() + method.outputs().len();
    let steps = builder.step_count() * (size_of::<Op>() + size_of::<Step>());
    // Each of the four tables may need aligning.
    (steps + tensors * size_of::<TensorInfo>() + 4 * align_of::<Op>()).saturating_add(builder.derived_bytes())
}

/// The bytes of `memory` that [`load`] needs. The arena comes on top: see [`Plan::arena_bytes`].
pub fn memory_needed<'a>(program: &Program<'a>, method: &str) -> Result<usize, LoadError<'a>> {
    let method = find(program, method)?;
    Ok(size_of_tables(&method, &lower(method, None)?))
}

pub fn load<'a>(
    program: &Program<'a>,
    method: &str,
    memory: &'a mut [MaybeUninit<u8>],
) -> Result<Plan<'a, Op>, LoadError<'a>> {
    let method = find(program, method)?;
    let sizes = lower(method, None)?;
    let too_small = LoadError::Memory { needed: size_of_tables(&method, &sizes), given: memory.len() };
    let memory = BumpInto::from_slice(memory);
    fn filled<'a, T: Clone>(memory: &BumpInto<'a>, count: usize, value: T) -> Option<&'a mut [T]> {
        memory.alloc_n_with(count, core::iter::repeat(value)).ok()
    }
    let no_step = Step {
        kernel: 0,
        instruction: 0,
        rows: [0; 2],
        reads: [Buffer::NONE; 3],
        write: Buffer::NONE,
        scratch: Buffer::NONE,
    };
    let tables = Tables {
        kernels: filled(&memory, sizes.step_count(), Op::Fill(Fill { bytes: 0, value: 0 }))
            .ok_or(too_small)?,
        steps: filled(&memory, sizes.step_count(), no_step).ok_or(too_small)?,
        derived: bytemuck::cast_slice_mut(filled(&memory, sizes.derived_bytes() / 4, 0u32).ok_or(too_small)?),
    };
    let values = method.inputs().iter().chain(method.outputs());
    let tensors = filled(&memory, values.clone().count(), TensorInfo::new(DType::U8, &[], &[], None))
        .ok_or(too_small)?;
    for (info, value) in tensors.iter_mut().zip(values) {
        *info = sizes.describe(value).map_err(LoadError::Method)?;
    }
    let (inputs, outputs) = tensors.split_at(method.inputs().len());

    let plan = lower(method, Some(tables))?.into_plan(inputs, outputs);
    plan.check(ISA)
        .map_err(|_| LoadError::Method("its tensors overlap, or lie outside its arenas".into()))?;
    if !reads_only_what_it_wrote(plan.steps) {
        return Err(LoadError::Method("it reads memory before writing it, as a mutable buffer would".into()));
    }
    Ok(plan)
}

/// The arena starts with anything in it. A tensor's writer is seldom far back, so this is quick.
fn reads_only_what_it_wrote(steps: &[Step]) -> bool {
    steps.iter().enumerate().all(|(index, step)| {
        step.reads.iter().filter(|read| read.space == Space::Arena).all(|read| {
            let writer = steps[..index].iter().rfind(|earlier| earlier.write.overlaps(read));
            writer.is_some_and(|writer| writer.write.contains(read))
        })
    })
}
