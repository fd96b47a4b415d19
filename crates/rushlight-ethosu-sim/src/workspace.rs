//! Divides the caller's workspace between the NPU's own memories and decoded weights.

use core::cell::Cell;

use rushlight_ethosu::stream::operation::{CHAINS, Memory, Operation, TABLES_BYTES, Work};
use rushlight_ethosu::stream::{Error, Stream};

use crate::convolution;

/// Enough for filters of up to 31,000 weights, if no operations are chained. More is faster on large layers.
pub const LEAST_WORKSPACE_WORDS: usize = 32 * 1024;
/// Past this, decoding a block's weights in several passes costs little.
const MOST_FILTER_WORDS: usize = 4 << 20;

pub const TOO_SMALL: &str = "the simulator's workspace is too small";

/// The tables, the accumulators and the chains.
pub const INTERNAL: usize = 2 + CHAINS;

/// `Err` has the index of a region.
pub fn internal_index(memory: Memory) -> Result<usize, usize> {
    match memory {
        Memory::Region(region) => Err(region.into()),
        Memory::Tables => Ok(0),
        Memory::Accumulators => Ok(1),
        Memory::Chain(chain) => Ok(2 + usize::from(chain)),
    }
}

/// In words. A real U85 passes a chain's tensors on in blocks, and this keeps them whole.
struct Needs {
    internal: [usize; INTERNAL],
    filters: usize,
}

impl Needs {
    fn of(stream: &Stream) -> Result<Self, Error> {
        let mut needs = Self { internal: [0; INTERNAL], filters: 0 };
        stream.each_operation(&mut |operation| {
            let Operation::Compute(computation) = operation else { return Ok(()) };
            operation.reach(&mut |reach| {
                if let Ok(index) = internal_index(reach.memory) {
                    let words = usize::try_from(reach.end).unwrap_or(usize::MAX).div_ceil(4);
                    needs.internal[index] = needs.internal[index].max(words);
                }
            });
            let (filter, count) = match &computation.work {
                Work::Convolution { input, window, weights } => {
                    (convolution::filter_len(input, window, weights), weights.block_depth)
                }
                Work::Product { input, .. } => (input.shape[2] as usize, computation.shape[2]),
                _ => return Ok(()),
            };
            needs.filters = needs.filters.max(filter.saturating_mul(count as usize + 1).div_ceil(2));
            Ok(())
        })?;
        needs.internal[0] = TABLES_BYTES / 4;
        Ok(needs)
    }
}

/// The workspace with which the stream runs fastest.
pub fn workspace_words(stream: &Stream) -> usize {
    // What is wrong with a stream is for `execute` to report.
    Needs::of(stream).map_or(0, |needs| {
        needs.internal.into_iter().fold(needs.filters.min(MOST_FILTER_WORDS), usize::saturating_add)
    })
}

pub struct Workspace<'a> {
    pub internal: [&'a [Cell<u8>]; INTERNAL],
    pub filters: &'a mut [i16],
}

impl<'a> Workspace<'a> {
    pub fn divide(stream: &Stream, mut words: &'a mut [u32]) -> Result<Self, Error> {
        let mut internal = [&[][..]; INTERNAL];
        for (memory, size) in internal.iter_mut().zip(Needs::of(stream)?.internal) {
            let part = words.split_off_mut(..size).ok_or(Error { position: 0, reason: TOO_SMALL })?;
            part.fill(0);
            *memory = Cell::from_mut(bytemuck::cast_slice_mut(part)).as_slice_of_cells();
        }
        Ok(Self { internal, filters: bytemuck::cast_slice_mut(words) })
    }
}
