//! One method of a program: its values and instructions.

use core::fmt;

use flatbuffers::Follow;

use crate::schema::{self, InstructionArguments, KernelTypes};
use crate::{Error, List, Program};

const EXTERNAL_LOCATION: i8 = 1;

#[derive(Clone, Copy)]
pub struct Method<'a> {
    program: Program<'a>,
    plan: schema::ExecutionPlan<'a>,
    values: List<'a, flatbuffers::ForwardsUOffset<schema::EValue<'a>>>,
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
    Delegate {
        backend: &'a str,
    },
    Move,
    JumpIfFalse,
    Free,
}

#[derive(Clone, Copy)]
pub enum Value<'a> {
    None,
    Int(i64),
    Bool(bool),
    Double(f64),
    Tensor(Tensor<'a>),
    /// The indices of `Int` values.
    IntList(List<'a, i64>),
    /// The indices of `Tensor` values.
    TensorList(List<'a, i32>),
    Other,
}

#[derive(Clone, Copy)]
pub struct Tensor<'a> {
    pub scalar_type: i8,
    pub sizes: List<'a, i32>,
    pub dim_order: &'a [u8],
    pub storage: Storage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// At `offset` in the file, with at most `room` bytes.
    Constant { offset: usize, room: usize },
    /// In one of the method's arenas, which count from 1.
    Planned { arena: u32, offset: u64, has_initial_value: bool },
    /// Supplied by the caller.
    Unplanned,
    /// In a separate data file.
    External,
}

fn item<'a, T: Follow<'a> + 'a>(
    list: List<'a, T>,
    what: &'static str,
    index: i64,
) -> Result<T::Inner, Error> {
    match usize::try_from(index) {
        Ok(index) if index < list.len() => Ok(list.get(index)),
        _ => Err(Error::Index { what, index }),
    }
}

impl<'a> Method<'a> {
    pub(crate) fn new(program: Program<'a>, plan: schema::ExecutionPlan<'a>) -> Self {
        Self { program, plan, values: plan.values().unwrap_or_default() }
    }

    pub fn program(&self) -> &Program<'a> {
        &self.program
    }

    pub fn name(&self) -> &'a str {
        self.plan.name().unwrap_or_default()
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

    pub fn operators(&self) -> impl Iterator<Item = OperatorName<'a>> + use<'a> {
        self.plan.operators().unwrap_or_default().iter().map(OperatorName::new)
    }

    /// The backend of each delegate.
    pub fn delegates(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.plan.delegates().unwrap_or_default().iter().map(|delegate| delegate.id().unwrap_or_default())
    }

    pub fn instructions(&self) -> impl Iterator<Item = Result<Instruction<'a>, Error>> + use<'a> {
        let method = *self;
        let chains = self.plan.chains().unwrap_or_default().iter();
        chains.flat_map(|chain| chain.instructions().unwrap_or_default()).map(move |raw| method.decode(raw))
    }

    fn decode(&self, instruction: schema::Instruction<'a>) -> Result<Instruction<'a>, Error> {
        Ok(match instruction.instr_args().ok_or(Error::Corrupt("an instruction is of no known kind"))? {
            InstructionArguments::KernelCall(call) => {
                let operators = self.plan.operators().unwrap_or_default();
                let operator = item(operators, "operator", call.op_index().unwrap_or(0).into())?;
                Instruction::Kernel {
                    operator: OperatorName::new(operator),
                    arguments: call.args().unwrap_or_default(),
                }
            }
            InstructionArguments::DelegateCall(call) => {
                let delegates = self.plan.delegates().unwrap_or_default();
                let delegate = item(delegates, "delegate", call.delegate_index().unwrap_or(0).into())?;
                Instruction::Delegate { backend: delegate.id().unwrap_or_default() }
            }
            InstructionArguments::MoveCall(_) => Instruction::Move,
            InstructionArguments::JumpFalseCall(_) => Instruction::JumpIfFalse,
            InstructionArguments::FreeCall(_) => Instruction::Free,
        })
    }

    pub fn value(&self, index: i64) -> Result<Value<'a>, Error> {
        Ok(match item(self.values, "value", index)?.val() {
            Some(KernelTypes::Null(_)) => Value::None,
            Some(KernelTypes::Int(value)) => Value::Int(value.int_val().unwrap_or(0)),
            Some(KernelTypes::Bool(value)) => Value::Bool(value.bool_val().unwrap_or(false)),
            Some(KernelTypes::Double(value)) => Value::Double(value.double_val().unwrap_or(0.0)),
            Some(KernelTypes::Tensor(tensor)) => Value::Tensor(self.tensor(tensor)?),
            Some(KernelTypes::IntList(list)) => Value::IntList(list.items().unwrap_or_default()),
            Some(KernelTypes::TensorList(list)) => Value::TensorList(list.items().unwrap_or_default()),
            None => Value::Other,
        })
    }

    fn tensor(&self, tensor: schema::Tensor<'a>) -> Result<Tensor<'a>, Error> {
        if tensor.storage_offset().unwrap_or(0) != 0 {
            return Err(Error::Corrupt("a tensor has a storage offset"));
        }
        let constant = tensor.data_buffer_idx().unwrap_or(0);
        let external = tensor.extra_tensor_info().and_then(|info| info.location()) == Some(EXTERNAL_LOCATION);
        let storage = match tensor.allocation_info() {
            _ if external => Storage::External,
            Some(place) => Storage::Planned {
                arena: place.memory_id().unwrap_or(0),
                offset: u64::from(place.memory_offset_high().unwrap_or(0)) << 32
                    | u64::from(place.memory_offset_low().unwrap_or(0)),
                has_initial_value: constant > 0,
            },
            None if constant > 0 => {
                let (offset, room) = self.program.constant(constant)?;
                Storage::Constant { offset, room }
            }
            None => Storage::Unplanned,
        };
        Ok(Tensor {
            scalar_type: tensor.scalar_type().unwrap_or(0),
            sizes: tensor.sizes().unwrap_or_default(),
            dim_order: tensor.dim_order().unwrap_or_default().bytes(),
            storage,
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
