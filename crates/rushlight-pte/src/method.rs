//! One method of a program: its values and instructions.

use core::fmt;

use flatbuffers::Follow;

use crate::lazy::Tables;
use crate::schema::{self, method::InstructionArguments};
use crate::table::nth;
use crate::{Error, List, Program};

#[derive(Clone, Copy)]
pub struct Method<'a> {
    program: Program<'a>,
    plan: schema::ExecutionPlan<'a>,
    pub(crate) values: Tables,
    /// The exporter writes one chain of them.
    instructions: Tables,
}

/// A method's name and what it calls, in less room than the method takes.
#[derive(Clone, Copy)]
pub struct Needs<'a>(schema::ExecutionPlan<'a>);

impl<'a> Needs<'a> {
    pub fn method(&self) -> &'a str {
        self.0.name().unwrap_or_default()
    }

    pub fn operators(&self) -> impl Iterator<Item = OperatorName<'a>> + use<'a> {
        self.0.operators().unwrap_or_default().iter().map(OperatorName::new)
    }

    pub fn backends(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.0.delegates().unwrap_or_default().iter().map(|delegate| delegate.id().unwrap_or_default())
    }
}

/// An operator's name and overload, such as `aten::add` and `out`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OperatorName<'a> {
    pub name: &'a str,
    pub overload: &'a str,
}

pub enum Instruction<'a> {
    /// Arguments are value indices: those of the operator's schema, then its result.
    Kernel {
        operator: OperatorName<'a>,
        arguments: List<'a, i32>,
    },
    /// Arguments are its inputs, then its outputs.
    Delegate {
        delegate: Delegate<'a>,
        arguments: List<'a, i32>,
    },
    Move {
        from: i32,
        to: i32,
    },
    JumpIfFalse {
        condition: i32,
        target: i32,
    },
    Free,
}

/// A part of a model that was compiled for some backend.
#[derive(Clone, Copy)]
pub struct Delegate<'a> {
    pub backend: &'a str,
    /// What the backend's compiler wrote. Empty if the file does not hold it.
    pub payload: &'a [u8],
    table: schema::BackendDelegate<'a>,
}

impl<'a> Delegate<'a> {
    /// The options that it was compiled with.
    pub fn compile_specs(&self) -> impl Iterator<Item = (&'a str, &'a [u8])> + use<'a> {
        let specs = self.table.compile_specs().unwrap_or_default().iter();
        specs.map(|spec| (spec.key().unwrap_or_default(), spec.value().unwrap_or_default().bytes()))
    }
}

fn item<'a, T: Follow<'a> + 'a>(
    list: List<'a, T>,
    what: &'static str,
    index: i64,
) -> Result<T::Inner, Error> {
    usize::try_from(index).ok().and_then(|at| nth(list, at)).ok_or(Error::Index { what, index })
}

impl<'a> Method<'a> {
    pub(crate) fn new(program: Program<'a>, plan: schema::ExecutionPlan<'a>) -> Self {
        let chain = plan.chains().unwrap_or_default().iter().next();
        let [values, instructions] = [plan.values(), chain.and_then(|chain| chain.instructions())]
            .map(|list| Tables::new(&program, list));
        Self { program, plan, values, instructions }
    }

    pub fn program(&self) -> &Program<'a> {
        &self.program
    }

    pub fn name(&self) -> &'a str {
        self.needs().method()
    }

    /// The indices of the input values.
    pub fn inputs(&self) -> List<'a, i32> {
        self.plan.inputs().unwrap_or_default()
    }

    /// The indices of the output values.
    pub fn outputs(&self) -> List<'a, i32> {
        self.plan.outputs().unwrap_or_default()
    }

    /// The size of each arena that the exporter planned. The first entry is unused.
    pub fn arena_sizes(&self) -> List<'a, i64> {
        self.plan.non_const_buffer_sizes().unwrap_or_default()
    }

    pub fn needs(&self) -> Needs<'a> {
        Needs(self.plan)
    }

    pub fn delegates(&self) -> impl Iterator<Item = Delegate<'a>> + use<'a> {
        let method = *self;
        self.plan.delegates().unwrap_or_default().iter().map(move |table| method.delegate(table))
    }

    fn delegate(&self, table: schema::BackendDelegate<'a>) -> Delegate<'a> {
        let payload = table.processed().and_then(|reference| self.program.payload(reference));
        Delegate { backend: table.id().unwrap_or_default(), payload: payload.unwrap_or_default(), table }
    }

    pub fn value_count(&self) -> usize {
        self.values.count
    }

    pub fn instructions(
        &self,
    ) -> impl DoubleEndedIterator<Item = Result<Instruction<'a>, Error>> + ExactSizeIterator + use<'a> {
        let method = *self;
        (0..self.instructions.count).map(move |index| method.instruction(index))
    }

    #[inline(never)]
    pub fn instruction(&self, index: usize) -> Result<Instruction<'a>, Error> {
        let index = index.try_into().unwrap_or(u32::MAX);
        let instruction: schema::method::Instruction =
            self.instructions.get(self.program.bytes(), "instruction", index)?;
        Ok(match instruction.instr_args()?.ok_or(Error::Corrupt("an instruction is of no known kind"))? {
            InstructionArguments::KernelCall(call) => {
                let operators = self.plan.operators().unwrap_or_default();
                let operator = item(operators, "operator", call.op_index()?.unwrap_or(0).into())?;
                Instruction::Kernel {
                    operator: OperatorName::new(operator),
                    arguments: call.args()?.unwrap_or_default(),
                }
            }
            InstructionArguments::DelegateCall(call) => {
                let delegates = self.plan.delegates().unwrap_or_default();
                let delegate = item(delegates, "delegate", call.delegate_index()?.unwrap_or(0).into())?;
                Instruction::Delegate {
                    delegate: self.delegate(delegate),
                    arguments: call.args()?.unwrap_or_default(),
                }
            }
            InstructionArguments::MoveCall(call) => {
                Instruction::Move { from: call.move_from()?.unwrap_or(0), to: call.move_to()?.unwrap_or(0) }
            }
            InstructionArguments::JumpFalseCall(call) => Instruction::JumpIfFalse {
                condition: call.cond_value_index()?.unwrap_or(0),
                target: call.destination_instruction()?.unwrap_or(0),
            },
            InstructionArguments::FreeCall(_) => Instruction::Free,
        })
    }
}

impl<'a> OperatorName<'a> {
    fn new(operator: schema::Operator<'a>) -> Self {
        Self { name: operator.name().unwrap_or_default(), overload: operator.overload().unwrap_or_default() }
    }
}

impl fmt::Display for OperatorName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // A name comes from the file, so it must not reach a terminal raw.
        write!(f, "{}", self.name.escape_debug())?;
        if self.overload.is_empty() { Ok(()) } else { write!(f, ".{}", self.overload.escape_debug()) }
    }
}
