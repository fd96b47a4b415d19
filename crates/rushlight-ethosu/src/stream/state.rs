//! The registers that commands set, for the operations after them to read.

use super::command::{Command, Name};
use super::operation::{Memory, Operation, Span};
use crate::{Product, Variant};

pub(super) type Decoded<T> = Result<T, &'static str>;

pub(super) const RESERVED: &str = "an operation's settings have a value that is reserved";
pub(super) const UNUSED: &str = "an operation has a mode that Vela does not use, so its meaning is unknown";

/// A parameter, or some of its bits.
#[derive(Clone, Copy)]
pub(super) struct Bits(pub u16);

impl Bits {
    pub fn field(self, lowest: u32, width: u32) -> u32 {
        u32::from(self.0) >> lowest & ((1 << width) - 1)
    }

    pub fn flag(self, bit: u32) -> bool {
        self.field(bit, 1) == 1
    }

    /// The choice that a field picks.
    pub fn pick<T: Copy>(self, lowest: u32, width: u32, choices: &[T]) -> Decoded<T> {
        choices.get(self.field(lowest, width) as usize).copied().ok_or(RESERVED)
    }
}

pub struct State {
    pub(super) variant: Variant,
    parameters: [Option<u16>; Name::COUNT],
    payloads: [u32; Name::COUNT],
}

impl State {
    /// Nothing is set: a real NPU still has what the last job left.
    pub fn new(variant: Variant) -> Self {
        Self { variant, parameters: [None; Name::COUNT], payloads: [0; Name::COUNT] }
    }

    /// Takes a setting, or works out an operation from the settings so far.
    pub fn accept(&mut self, command: &Command) -> Result<Option<Operation>, &'static str> {
        let (parameter, payload) = (Bits(command.parameter), command.payload.unwrap_or(0));
        Ok(Some(match command.name {
            Name::OP_STOP => Operation::Stop,
            Name::OP_BRANCH => Operation::Branch { target: payload, is_conditional: parameter.flag(0) },
            Name::OP_DMA_START => Operation::Transfer(self.transfer()?),
            Name::OP_CONV | Name::OP_DEPTHWISE | Name::OP_POOL | Name::OP_ELEMENTWISE | Name::OP_RESIZE => {
                Operation::Compute(self.computation(command.name, parameter)?)
            }
            // These order work or signal the host, and change no result.
            Name::OP_IRQ | Name::OP_DMA_WAIT | Name::OP_KERNEL_WAIT | Name::OP_PMU_MASK => return Ok(None),
            name => {
                (self.parameters[name as usize], self.payloads[name as usize]) = (Some(parameter.0), payload);
                return Ok(None);
            }
        }))
    }

    pub(super) fn is_u85(&self) -> bool {
        self.variant.product() == Product::U85
    }

    pub(super) fn bits(&self, name: Name) -> Decoded<Bits> {
        self.parameters[name as usize].map(Bits).ok_or("an operation depends on a register that is not set")
    }

    pub(super) fn number(&self, name: Name) -> Decoded<u32> {
        Ok(self.bits(name)?.0.into())
    }

    /// From a register that holds one less.
    pub(super) fn size(&self, name: Name) -> Decoded<u32> {
        Ok(self.number(name)? + 1)
    }

    pub(super) fn payload(&self, name: Name) -> Decoded<u32> {
        self.bits(name).map(|_| self.payloads[name as usize])
    }

    /// An address or a stride, which wraps at 32 bits on a U55 and at 40 on the others.
    pub(super) fn offset(&self, name: Name) -> Decoded<i64> {
        let low = self.payload(name)?;
        Ok(match self.variant.product() {
            Product::U55 => (low as i32).into(),
            _ => i64::from(self.bits(name)?.0 as i8) << 32 | i64::from(low),
        })
    }

    pub(super) fn region(&self, name: Name) -> Decoded<Memory> {
        Ok(Memory::Region(self.bits(name)?.field(0, 3) as u8))
    }

    /// The base of an empty one need not be set.
    pub(super) fn span(&self, region: Name, [base, length]: [Name; 2]) -> Decoded<Span> {
        let len = self.payload(length)?;
        Ok(Span { memory: self.region(region)?, start: if len == 0 { 0 } else { self.offset(base)? }, len })
    }
}
