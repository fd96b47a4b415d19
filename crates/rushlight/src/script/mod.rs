//! Methods that are partly decided as they run: those with control flow, dynamic shapes, numbers
//! that are not tensors, inputs that they change, or the application's own operators.
//!
//! Such a method keeps the exporter's arena layout. Each instruction is lowered when it is reached,
//! by the same code that loading uses, unless baking could do that ahead.

mod extension;
mod frame;
mod run;

use rushlight_kernels::Span;

pub use self::extension::{Extension, ExtensionFn, Invocation};
pub use self::frame::{Frame, SCALAR_BYTES};
pub(crate) use self::run::run_traced;
pub use self::run::{Rehearsal, rehearse, run};
use crate::lower::{Id, Lowering, Scalar};
use crate::{Buffer, Error, Input, Output, Plan, TensorInfo};

/// Where a list starts and ends, among a script's items or a plan's steps.
pub type Range = [u32; 2];

fn span([start, end]: Range) -> Span {
    start as usize..end as usize
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry {
    None,
    Scalar(Scalar),
    /// A number that an instruction or the caller sets, at this offset in the frame.
    Variable(u32),
    Text(Buffer),
    List(Range),
    /// One of the script's tensors.
    Tensor(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub info: TensorInfo,
    /// For its largest shape.
    pub buffer: Buffer,
    /// Where the frame has its shape, if that is dynamic.
    pub shape_at: u32,
    /// In lists of arguments, results and outputs, up to 255.
    pub mentions: u8,
}

#[derive(Clone, Copy)]
pub enum Instruction {
    Steps(Range),
    Call {
        lower: Lowering,
        arguments: Range,
    },
    /// A delegate has its payload, and the keys and values of its compile specs in turn, in `details`.
    Extension {
        run: ExtensionFn,
        arguments: Range,
        details: Range,
    },
    JumpIfFalse {
        condition: Id,
        target: u32,
    },
}

pub type Interpreter = fn(&Plan, &mut [u8], &[Input], &[&[u32]], &mut [Output]) -> Result<(), Error>;

#[derive(Clone, Copy)]
pub struct Script<'a> {
    pub values: &'a [Entry],
    pub tensors: &'a [Placed],
    pub items: &'a [Id],
    /// One for each of the exported method's.
    pub instructions: &'a [Instruction],
    pub inputs: Range,
    pub outputs: Range,
    /// Where the arena's tensors end, and each instruction's temporaries begin.
    pub temporaries: usize,
    /// The end of the arena, which holds the variables and the dynamic shapes.
    pub frame_bytes: usize,
    /// [`run`], as a pointer so that an image without a script lacks the code.
    pub run: Interpreter,
}

impl<'a> Script<'a> {
    pub fn list(&self, range: Range) -> &'a [Id] {
        self.items.get(span(range)).unwrap_or_default()
    }

    pub fn tensor(&self, id: Id) -> Option<&'a Placed> {
        let Entry::Tensor(index) = self.values.get(id as usize)? else { return None };
        self.tensors.get(*index as usize)
    }

    pub(crate) fn output(&self, arena: &[u8], index: usize) -> Option<TensorInfo> {
        let frame = arena.get(arena.len().checked_sub(self.frame_bytes)?..)?;
        frame::current(self.tensor(*self.list(self.outputs).get(index)?)?, frame)
    }
}
