//! One method of a program: its values and instructions.

use core::fmt;
use core::ops::Range;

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

#[derive(Clone)]
pub enum Value<'a> {
    None,
    Int(i64),
    Bool(bool),
    Double(f64),
    Text(&'a str),
    Tensor(Tensor<'a>),
    /// The indices of `Int` values.
    IntList(List<'a, i64>),
    DoubleList(List<'a, f64>),
    BoolList(List<'a, bool>),
    /// The indices of `Tensor` values. Where they are optional, also of `None`, or -1.
    TensorList(List<'a, i32>),
}

#[derive(Clone)]
pub struct Tensor<'a> {
    pub scalar_type: i8,
    /// The largest, if they are dynamic.
    pub sizes: List<'a, i32>,
    pub dim_order: &'a [u8],
    pub is_dynamic: bool,
    /// The arena, which counts from 1, and the offset in it, if the exporter planned its memory.
    pub place: Option<(u32, u64)>,
    /// A constant's value. With a place too, the value that a mutable buffer starts with.
    pub storage: Storage<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage<'a> {
    None,
    /// At the start of these bytes of the file.
    Internal(Range<usize>),
    /// Under this name in a data file.
    External(&'a str),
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
        self.values.len()
    }

    /// The exporter writes one chain of them.
    pub fn instructions(
        &self,
    ) -> impl DoubleEndedIterator<Item = Result<Instruction<'a>, Error>> + ExactSizeIterator + use<'a> {
        let method = *self;
        self.chain().iter().map(move |raw| method.decode(raw))
    }

    pub fn instruction(&self, index: usize) -> Result<Instruction<'a>, Error> {
        self.decode(item(self.chain(), "instruction", index as i64)?)
    }

    fn chain(&self) -> List<'a, flatbuffers::ForwardsUOffset<schema::Instruction<'a>>> {
        let first = self.plan.chains().unwrap_or_default().iter().next();
        first.and_then(|chain| chain.instructions()).unwrap_or_default()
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
                Instruction::Delegate {
                    delegate: self.delegate(delegate),
                    arguments: call.args().unwrap_or_default(),
                }
            }
            InstructionArguments::MoveCall(call) => {
                Instruction::Move { from: call.move_from().unwrap_or(0), to: call.move_to().unwrap_or(0) }
            }
            InstructionArguments::JumpFalseCall(call) => Instruction::JumpIfFalse {
                condition: call.cond_value_index().unwrap_or(0),
                target: call.destination_instruction().unwrap_or(0),
            },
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
            Some(KernelTypes::OptionalTensorList(list)) => {
                Value::TensorList(list.items().unwrap_or_default())
            }
            Some(KernelTypes::DoubleList(list)) => Value::DoubleList(list.items().unwrap_or_default()),
            Some(KernelTypes::BoolList(list)) => Value::BoolList(list.items().unwrap_or_default()),
            Some(KernelTypes::String(text)) => Value::Text(text.string_val().unwrap_or_default()),
            None => return Err(Error::Corrupt("a value is of no known kind")),
        })
    }

    /// An `Int` value, more quickly than `value` gives it.
    pub fn int(&self, index: i64) -> Option<i64> {
        let KernelTypes::Int(value) = item(self.values, "value", index).ok()?.val()? else { return None };
        Some(value.int_val().unwrap_or(0))
    }

    #[inline(never)]
    fn tensor(&self, tensor: schema::Tensor<'a>) -> Result<Tensor<'a>, Error> {
        if tensor.storage_offset().unwrap_or(0) != 0 {
            return Err(Error::Corrupt("a tensor has a storage offset"));
        }
        let place = tensor.allocation_info().map(|place| {
            let [high, low] =
                [place.memory_offset_high(), place.memory_offset_low()].map(|half| half.unwrap_or(0));
            (place.memory_id().unwrap_or(0), u64::from(high) << 32 | u64::from(low))
        });
        let storage = match (tensor.extra_tensor_info(), tensor.data_buffer_idx().unwrap_or(0)) {
            (Some(extra), _) if extra.location() == Some(EXTERNAL_LOCATION) => {
                Storage::External(extra.fully_qualified_name().unwrap_or_default())
            }
            (_, 0) => Storage::None,
            (_, index) if place.is_none() => Storage::Internal(self.program.constant(index)?),
            (extra, index) => {
                let segment = extra.and_then(|extra| extra.mutable_data_segments_idx()).unwrap_or(0);
                Storage::Internal(self.program.initial_value(segment, index)?)
            }
        };
        Ok(Tensor {
            scalar_type: tensor.scalar_type().unwrap_or(0),
            sizes: tensor.sizes().unwrap_or_default(),
            dim_order: tensor.dim_order().unwrap_or_default().bytes(),
            is_dynamic: tensor.shape_dynamism().unwrap_or(0) != 0,
            place,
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
