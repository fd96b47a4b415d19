//! Steps through a stream.

use rushlight_ethosu::stream::operation::{Computation, Operation, Work};
use rushlight_ethosu::stream::{Command, Error, State, Stream};
use rushlight_ethosu::{REGIONS, Region};

use crate::memory::Memories;
use crate::output::Sink;
use crate::workspace::Workspace;
use crate::{Ran, convolution, elementwise, pool, resize, transfer};

/// A real NPU would go on until its driver timed out.
const MAX_LOOP_TURNS: u32 = 1_000_000;

/// Runs a stream up to its stop command.
pub fn execute(stream: &Stream, regions: &[Region; REGIONS], workspace: &mut [u32]) -> Result<(), Error> {
    execute_turns(stream, regions, workspace, MAX_LOOP_TURNS)
}

/// The same, but stops once its loops have turned `most_turns` times.
pub fn execute_turns(
    stream: &Stream,
    regions: &[Region; REGIONS],
    workspace: &mut [u32],
    most_turns: u32,
) -> Result<(), Error> {
    let Workspace { internal, filters } = Workspace::divide(stream, workspace)?;
    let (memories, product) = (Memories { regions, internal }, stream.variant.product());
    let (mut state, mut next, mut is_true, mut turns) = (State::new(stream.variant), 0, false, 0);
    loop {
        let command = Command::read(stream.commands, next, product)?;
        let error = |reason| Error { position: command.position, reason };
        next = command.end();
        match &state.accept(&command).map_err(error)? {
            None => {}
            Some(Operation::Stop) => return Ok(()),
            Some(Operation::Transfer(lines)) => transfer::run(&memories, lines).map_err(error)?,
            Some(Operation::Compute(computation)) => {
                is_true = compute(&memories, computation, stream, filters).map_err(error)? & 1 == 1;
            }
            &Some(Operation::Branch { target, is_conditional }) if is_true || !is_conditional => {
                turns += u32::from(target <= command.position);
                if turns > most_turns {
                    return Err(error("a loop does not end"));
                }
                next = target;
            }
            Some(Operation::Branch { .. }) => {}
        }
    }
}

/// Gives the last value that it wrote.
fn compute(memories: &Memories, computation: &Computation, stream: &Stream, filters: &mut [i16]) -> Ran<i64> {
    let mut sink = Sink::new(memories, computation)?;
    match &computation.work {
        Work::Convolution { input, window, weights } => {
            convolution::convolve(memories, input, window, weights, stream.variant, filters, &mut sink)
        }
        Work::Product { input, weights } => {
            convolution::multiply(memories, input, weights, filters, &mut sink)
        }
        Work::Pool { input, window, pooling } => {
            pool::run(memories.tensor(input), window, *pooling, &mut sink)
        }
        Work::Elementwise { function, operands, scales } => {
            elementwise::run(memories, *function, operands, scales, &mut sink)
        }
        Work::Resize { input, interpolation, axes } => {
            resize::run(memories.tensor(input), *interpolation, axes, &mut sink)
        }
        Work::Nothing => sink.fill(0, |_, _| Ok(())),
    }?;
    Ok(sink.last)
}
