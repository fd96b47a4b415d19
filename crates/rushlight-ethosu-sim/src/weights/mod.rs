//! Decodes weights, and says which each one is. Their order follows the NPU's own loops, with zeros
//! where its multipliers would idle.

mod bits;
mod fast;
mod standard;

use core::ops::Range;

use rushlight_ethosu::stream::operation::{Axis, FeatureMap, Traversal, Weights, Window};
use rushlight_ethosu::{Product, Variant};

use self::fast::Fast;
use self::standard::Standard;
use crate::Ran;
use crate::memory::Memories;

/// A U85's decoders take this many output channels in turn.
const TURN: u32 = 4;

#[allow(clippy::large_enum_variant)]
#[derive(Clone)]
enum Source<'a> {
    Standard(Standard<'a>),
    /// The fast stream has a share for each standard decoder in turn.
    Fast {
        stream: Fast<'a>,
        next: u64,
        left: u32,
        share: u32,
        others: u32,
    },
}

impl Source<'_> {
    #[inline]
    fn next(&mut self) -> Ran<i16> {
        match self {
            Self::Standard(stream) => stream.next(),
            Self::Fast { stream, next, left, share, others } => {
                if *left == 0 {
                    (*next, *left) = (*next + u64::from(*others), *share);
                }
                (*next, *left) = (*next + 1, *left - 1);
                stream.get(*next - 1)
            }
        }
    }

    fn skip(&mut self, count: u32) -> Ran {
        (0..count).try_for_each(|_| self.next().map(drop))
    }
}

/// What the order depends on.
#[derive(Clone, Copy)]
struct Order<'a> {
    weights: &'a Weights,
    axes: &'a [Axis; 2],
    /// Of one filter.
    depth: u32,
    /// The input channels of a block, and of a microblock.
    block: u32,
    microblock: u32,
    /// A subkernel's taps are padded to a multiple of this.
    round: u32,
    /// Taps of zeros after each round of a depthwise kernel.
    gap: u32,
}

/// Reads an operation's weights, a block of output channels at a time.
#[derive(Clone)]
pub struct Blocks<'a> {
    order: Order<'a>,
    is_u85: bool,
    sources: heapless::Vec<Source<'a>, 4>,
    /// A U85 goes through the input channels backwards for every other block.
    is_backwards: bool,
}

impl<'a> Blocks<'a> {
    pub fn new(
        memories: &Memories<'a>,
        variant: Variant,
        input: &FeatureMap,
        Window { axes, .. }: &'a Window,
        weights: &'a Weights,
    ) -> Ran<Self> {
        let (is_u85, macs, is_wide) =
            (variant.product() == Product::U85, variant.macs(), input.element.bytes > 1);
        let (block, microblock, round) = match (is_u85, weights.traversal) {
            (false, Traversal::Depthwise) => (1, 1, 4),
            (false, Traversal::PartKernelFirst) => (16, 8, if is_wide { 2 } else { 4 }),
            (false, Traversal::DepthFirst) => (if is_wide { 16 } else { 32 }, 8, 1),
            (true, Traversal::Depthwise) => (1, 1, 10),
            (true, Traversal::PartKernelFirst) if weights.is_sparse => (16, 16, 10),
            (true, Traversal::PartKernelFirst) if is_wide => (16, 8, 10),
            (true, Traversal::PartKernelFirst) => (16, 16, 5),
            (true, Traversal::DepthFirst) if weights.is_sparse && !is_wide => (128, 128, 1),
            (true, Traversal::DepthFirst)
                if macs <= 256 && weights.microblock_depth == 16 && !weights.is_sparse =>
            {
                (32, 32, 1)
            }
            (true, Traversal::DepthFirst) => (64, 64, 1),
        };
        let (depth, gap) = match (weights.traversal, macs) {
            (Traversal::Depthwise, ..=256) if !is_wide => (1, 0),
            (Traversal::Depthwise, ..=512) => (1, 2),
            (Traversal::Depthwise, _) => (1, 6),
            _ => (input.shape[2], 0),
        };
        let share = weights.microblock_depth * microblock * round / weights.decoders;
        let source = |decoder: u32| {
            Ok(if weights.is_fast {
                let (stream, others) =
                    (Fast::new(memories.span(&weights.streams[0])?)?, share * (weights.decoders - 1));
                Source::Fast { stream, next: (decoder * share).into(), left: share, share, others }
            } else {
                Source::Standard(Standard::new(memories.span(&weights.streams[decoder as usize])?))
            })
        };
        let sources = (0..weights.decoders).map(source).collect::<Ran<_>>()?;
        Ok(Self {
            order: Order { weights, axes, depth, block, microblock, round, gap },
            is_u85,
            sources,
            is_backwards: false,
        })
    }

    /// Calls `visit` with the output channel, tap, input channel and value of each weight of the next block.
    pub fn read(&mut self, outputs: u32, mut visit: impl FnMut(u32, usize, u32, i16)) -> Ran {
        let order = self.order;
        let mut visit = |output: u32, [row, column]: [u32; 2], input: u32, weight| {
            if output < outputs && input < order.depth {
                visit(output, row as usize * order.axes[1].taps as usize + column as usize, input, weight);
            }
        };
        let blocks = order.depth.div_ceil(order.block);
        for (decoder, source) in (0..).zip(&mut self.sources) {
            for block in 0..blocks {
                let first = order.block * if self.is_backwards { blocks - 1 - block } else { block };
                match self.is_u85 {
                    true => order.u85_block(source, decoder, outputs, first, &mut visit)?,
                    false => order.u55_block(source, decoder, outputs, first, &mut visit)?,
                }
            }
        }
        self.is_backwards ^= self.is_u85;
        Ok(())
    }
}

fn steps(range: Range<u32>, step: u32) -> impl DoubleEndedIterator<Item = u32> + Clone {
    range.step_by(step as usize)
}

impl Order<'_> {
    /// The taps of each subkernel along an axis.
    fn parts(&self, axis: usize) -> impl Iterator<Item = Range<u32>> {
        let (taps, side) = (self.axes[axis].taps, self.weights.subkernel / self.axes[axis].dilation);
        steps(0..taps, side).map(move |first| first..taps.min(first + side))
    }

    /// One block of input channels, from `first` on.
    fn u55_block(
        &self,
        source: &mut Source,
        core: u32,
        outputs: u32,
        first: u32,
        visit: &mut impl FnMut(u32, [u32; 2], u32, i16),
    ) -> Ran {
        let Weights { decoders: cores, microblock_depth, traversal, .. } = *self.weights;
        // Depth first, a tap has the whole block of inputs. Otherwise it has one microblock of them.
        let reach = if traversal == Traversal::DepthFirst { self.block } else { self.microblock };
        for (rows, columns) in
            self.parts(0).flat_map(|rows| self.parts(1).map(move |columns| (rows.clone(), columns)))
        {
            let taps = (rows.len() * columns.len()) as u32;
            for outer in steps(first..self.depth.min(first + self.block), reach) {
                for lowest in steps(0..(outputs + cores - 1 - core) / cores, microblock_depth) {
                    for tap in rows.clone().flat_map(|row| columns.clone().map(move |column| [row, column])) {
                        for inner in steps(outer..outer + reach, self.microblock) {
                            for output in lowest..lowest + microblock_depth {
                                for input in inner..inner + self.microblock {
                                    visit(output * cores + core, tap, input, source.next()?);
                                }
                            }
                        }
                    }
                    source.skip((taps.next_multiple_of(self.round) - taps) * reach * microblock_depth)?;
                }
            }
        }
        Ok(())
    }

    fn u85_block(
        &self,
        source: &mut Source,
        decoder: u32,
        outputs: u32,
        first: u32,
        visit: &mut impl FnMut(u32, [u32; 2], u32, i16),
    ) -> Ran {
        let Weights { decoders, microblock_depth, is_sparse, .. } = *self.weights;
        let (together, tap_len) = (
            self.microblock.min(if is_sparse { 16 } else { 8 }),
            self.microblock * microblock_depth / decoders,
        );
        for (columns, rows) in
            self.parts(1).flat_map(|columns| self.parts(0).map(move |rows| (columns.clone(), rows)))
        {
            for outer in steps(first..self.depth.min(first + self.block), self.microblock) {
                for lowest in steps(0..outputs, microblock_depth) {
                    let mut left = ((rows.len() * columns.len()) as u32).next_multiple_of(self.round);
                    for tap in self.u85_taps(&rows, &columns) {
                        for inner in steps(outer..outer + self.microblock, together) {
                            let turns =
                                steps(lowest + decoder * TURN..lowest + microblock_depth, decoders * TURN);
                            for output in turns.flat_map(|turn| turn..turn + TURN) {
                                for input in inner..inner + together {
                                    visit(output, tap, input, source.next()?);
                                }
                            }
                        }
                        left -= 1;
                        source.skip(if left.is_multiple_of(self.round) { self.gap * tap_len } else { 0 })?;
                    }
                    source.skip(if left > 0 { (left + self.gap) * tap_len } else { 0 })?;
                }
            }
        }
        Ok(())
    }

    /// Each phase of the stride in turn, and within it a snake through the rows.
    fn u85_taps(&self, rows: &Range<u32>, columns: &Range<u32>) -> impl Iterator<Item = [u32; 2]> {
        let [down, across] = self
            .axes
            .map(|axis| if self.weights.traversal == Traversal::DepthFirst { 1 } else { axis.stride });
        let phases =
            (0..down).flat_map(move |y| (0..across).map(move |x| (rows.start + y, columns.start + x)));
        phases.flat_map(move |(top, left)| {
            let count = columns.end.saturating_sub(left).div_ceil(across);
            steps(top..rows.end, down).enumerate().flat_map(move |(turn, row)| {
                (0..count).map(move |step| {
                    [row, left + across * if turn % 2 == 0 { step } else { count - 1 - step }]
                })
            })
        })
    }
}
