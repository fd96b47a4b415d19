//! Command streams: finding one among Vela's driver actions, and reading what it does.

mod command;
mod computation;
mod maps;
pub mod operation;
mod output;
mod reach;
mod state;
mod transfer;

pub use self::command::{Command, Name};
use self::operation::{Memory, Operation, TABLES_BYTES};
pub use self::reach::Reach;
pub use self::state::State;
use crate::{Product, REGIONS, Variant};

/// What is wrong with a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("at byte {position} of the command stream, {reason}")]
pub struct Error {
    pub position: u32,
    pub reason: &'static str,
}

/// What a stream touches in one region.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extent {
    /// No byte from here on is touched.
    pub end: u64,
    pub is_written: bool,
}

#[derive(Clone, Copy)]
pub struct Stream<'a> {
    pub variant: Variant,
    pub commands: &'a [u8],
}

const CONFIGURATION: u8 = 1;
const COMMANDS: u8 = 2;
const PADDING: u8 = 5;

const MAX_BRANCH_TARGETS: usize = 64;

/// From the NPU's CONFIG register, or Vela's copy of it.
pub fn variant_of(config: u32) -> Option<Variant> {
    let product = *[Product::U55, Product::U65, Product::U85].get((config >> 28) as usize)?;
    Variant::new(product, 1 << (config & 15))
}

impl<'a> Stream<'a> {
    /// Reads a payload's `cmd_data` block.
    pub fn from_actions(actions: &'a [u8]) -> Result<Self, &'static str> {
        const CUT: &str = "the NPU's driver actions are cut short";
        let mut rest = actions.strip_prefix(b"COP1").ok_or("the NPU's driver actions are not Vela's")?;
        let mut variant = None;
        loop {
            match *rest.split_off(..4).ok_or(CUT)? {
                [CONFIGURATION, ..] => {
                    let config = rest.split_off(..8).and_then(<[u8]>::first_chunk).ok_or(CUT)?;
                    variant = variant_of(u32::from_le_bytes(*config));
                }
                [COMMANDS, high, low, middle] => {
                    // Arm's driver would go on to whatever followed, and nothing has checked that.
                    if rest.len() != 4 * u32::from_le_bytes([low, middle, high, 0]) as usize {
                        return Err("the command stream does not end where the NPU's driver actions do");
                    }
                    let variant = variant.ok_or("the command stream is for an unknown NPU")?;
                    return Ok(Self { variant, commands: rest });
                }
                [PADDING, ..] => {}
                _ => return Err("one of the NPU's driver actions is unknown"),
            }
        }
    }

    /// Each command in turn, up to any that cannot be read. A command displays as a line of text.
    pub fn listing(&self) -> impl Iterator<Item = Result<Command, Error>> {
        let read = |position| {
            ((position as usize) < self.commands.len())
                .then(|| Command::read(self.commands, position, self.variant.product()))
        };
        core::iter::successors(read(0), move |last| read(last.as_ref().ok()?.end()))
    }

    /// Calls `visit` with every operation that a run could reach, whichever branches it takes.
    pub fn each_operation(
        &self,
        visit: &mut dyn FnMut(&Operation) -> Result<(), &'static str>,
    ) -> Result<(), Error> {
        let (mut targets, mut state, mut last) = (self.branch_targets()?, State::new(self.variant), None);
        for command in self.listing() {
            let command = command?;
            let error = |reason| Error { position: command.position, reason };
            // What was set before a target depends on the way there, so Vela sets it all again.
            if let Some(found) = targets.iter().position(|&(_, target)| target == command.position) {
                targets.swap_remove(found);
                state = State::new(self.variant);
            }
            if let Some(operation) = state.accept(&command).map_err(error)? {
                visit(&operation).map_err(error)?;
            }
            last = Some(command.name);
        }
        match (targets.first(), last) {
            (Some(&(position, _)), _) => {
                Err(Error { position, reason: "a branch does not lead to a command" })
            }
            (None, Some(Name::OP_STOP)) => Ok(()),
            _ => {
                Err(Error { position: self.commands.len() as u32, reason: "the stream ends without a stop" })
            }
        }
    }

    /// Each target once, after the position of a branch to it.
    fn branch_targets(&self) -> Result<heapless::Vec<(u32, u32), MAX_BRANCH_TARGETS>, Error> {
        let mut targets = heapless::Vec::new();
        for command in self.listing().take_while(|_| self.variant.product() == Product::U85) {
            if let Command { name: Name::OP_BRANCH, payload: Some(target), position, .. } = command?
                && targets.iter().all(|&(_, known)| known != target)
            {
                let too_many = Error { position, reason: "branches lead to more than 64 places" };
                targets.push((position, target)).or(Err(too_many))?;
            }
        }
        Ok(targets)
    }

    /// Walks the stream, without running it, for what it touches in each region.
    pub fn extents(&self) -> Result<[Extent; REGIONS], Error> {
        let mut extents = [Extent::default(); REGIONS];
        self.each_operation(&mut |operation| {
            let mut result = Ok(());
            operation.reach(&mut |Reach { memory, start, end, is_written }| match memory {
                Memory::Tables if start < 0 || end > TABLES_BYTES as i64 => {
                    result = Err("a transfer reaches outside the NPU's tables");
                }
                Memory::Region(_) if start < 0 => {
                    result = Err("an operation reaches before the start of a region")
                }
                Memory::Region(region) => {
                    let extent = &mut extents[usize::from(region) % REGIONS];
                    *extent = Extent {
                        end: extent.end.max(end as u64),
                        is_written: extent.is_written | is_written,
                    };
                }
                _ => {}
            });
            result
        })?;
        Ok(extents)
    }
}
