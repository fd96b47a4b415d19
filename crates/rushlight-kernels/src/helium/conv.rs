//! Convolution: points a table at a tile of pixels, then takes it through each block of channels.

use super::Helium;
use super::pointers::Pointers;
use super::requantize::requantize;
use super::tile::{Function, Multiply, Pair, Table};
use crate::int8::{Conv, Layer, Tile};
use crate::operation::{carve, holds};
use crate::tiling::Sums;
use crate::{BLOCK, Block, Done, Io, Kernel, Span};

/// A convolution whose inner loop is unrolled for its [`crate::tiling::ConvTiling::table_shape`].
pub struct Unrolled<const SEGMENTS: usize, const BYTES: usize>(pub Conv);

impl<const SEGMENTS: usize, const BYTES: usize> From<Conv> for Unrolled<SEGMENTS, BYTES> {
    fn from(conv: Conv) -> Self {
        Self(conv)
    }
}

impl<const SEGMENTS: usize, const BYTES: usize> Kernel for Unrolled<SEGMENTS, BYTES> {
    fn run(&self, rows: Span, io: Io) -> Done {
        run_step(&self.0, rows, io, &const { Multiply::unrolled::<SEGMENTS, BYTES>() })
    }
}

#[inline(never)]
fn run_step(conv: &Conv, rows: Span, io: Io, multiply: &Multiply) -> Done {
    run(conv, rows.clone(), Layer::new(conv.window.first_source(rows.start), io)?, *multiply)
}

/// The pairs of a block of `channels`. Channels past the last repeat it.
#[inline(always)]
fn pairs(channels: usize, depth: usize, sums: *mut Sums) -> [Pair; 4] {
    let filter = |channel: usize| channel.min(channels - 1) * depth;
    let pair = |first| Pair {
        filters: [filter(first), filter(first + 2)],
        sums: sums.cast::<i32>().wrapping_add(Block::lane(first)),
    };
    [pair(0), pair(1), pair(4), pair(5)]
}

/// Takes a tile through the filters of one group.
pub struct Channels<'a> {
    conv: &'a Conv,
    function: Function,
    sums: *mut Sums,
    /// For a full block, and for the last.
    pairs: [[Pair; 4]; 2],
}

impl<'a> Channels<'a> {
    #[inline(always)]
    pub fn new(conv: &'a Conv, function: Function, sums: *mut Sums) -> Self {
        let pairs = [
            pairs(BLOCK, conv.depth(), sums),
            pairs(conv.outputs.wrapping_sub(1) % BLOCK + 1, conv.depth(), sums),
        ];
        Self { conv, function, sums, pairs }
    }

    /// # Safety
    /// `table` is complete for `pixels`, and `sums` has room for all of its groups of pixels. `filters` has the
    /// group's, `blocks` are just the group's, and `out` has the group's channels of that many pixels.
    #[inline(never)]
    pub unsafe fn make(
        &self,
        table: &Table,
        pixels: usize,
        (mut filters, blocks): (*const i8, &[Block]),
        mut out: *mut i8,
    ) {
        let (mut left, step) = (self.conv.outputs, self.conv.output_channels());
        let block_bytes = BLOCK * table.segments * table.segment_bytes;
        for block in blocks {
            let (pairs, channels) = match left {
                BLOCK.. => (self.pairs[0].as_ptr_range(), BLOCK),
                5.. => (self.pairs[1].as_ptr_range(), left),
                _ => (self.pairs[1][..2].as_ptr_range(), left),
            };
            // SAFETY: the caller's contract.
            unsafe {
                (self.function)(pairs.start, pairs.end, filters, table);
                requantize((self.sums, pixels), (block, channels), &self.conv.rescale, (out, step));
            }
            (filters, out, left) =
                (filters.wrapping_add(block_bytes), out.wrapping_add(BLOCK), left - channels);
        }
    }
}

#[inline(always)]
pub fn run(conv: &Conv, rows: Span, layer: Layer, multiply: Multiply) -> Done {
    let Layer { input, first_row, weights, blocks, out, mut scratch } = layer;
    let (most, depth, step) = (conv.tiling.pixels, conv.depth(), conv.output_channels());
    let pixels = rows.start * conv.window.x.output..rows.end * conv.window.x.output;
    (multiply.segments * multiply.segment_bytes == depth && most > 0 && most.is_multiple_of(3))
        .then_some(())?;
    holds(weights.len(), step, depth, depth)?;
    holds(out.len(), pixels.len(), step, step)?;
    // The sums follow the table, so reading three words past it stays in the scratch.
    let mut pointers =
        Pointers { words: carve(&mut scratch, most.checked_mul(multiply.segments)?)?, multiply };
    let sums = carve::<Sums>(&mut scratch, most)?.as_mut_ptr();
    let staging = carve::<i8>(&mut scratch, conv.tiling.staging_bytes)?;
    let (channels, pointwise) = (Channels::new(conv, multiply.function, sums), conv.window.is_pointwise());

    for group in 0..conv.groups {
        let blocks = blocks.get(group * conv.blocks_per_group()..)?.get(..conv.blocks_per_group())?;
        let mut first = pixels.start;
        while first < pixels.end {
            let count = most.min(pixels.end - first);
            let tile = Tile { pixels: first..first + count, group, input, first_row };
            let table = if pointwise || conv.tiling.gathered {
                let (source, step) = if pointwise {
                    (
                        input.get(((first - first_row) * conv.groups + group) * conv.inputs..)?,
                        conv.input_channels(),
                    )
                } else {
                    conv.gather::<Helium>(&tile, staging, depth)?;
                    (&*staging, depth)
                };
                pointers.point_in_line(count, source, step)?
            } else {
                pointers.point_at_image(conv, &tile, staging)?
            };
            let channel = group * conv.outputs;
            // SAFETY: `holds` checked the filters and the output, and `sums` has `most` pixels.
            unsafe {
                let out = out.as_mut_ptr().add((first - pixels.start) * step + channel);
                channels.make(&table, count, (weights.as_ptr().add(channel * depth), blocks), out);
            }
            first += count;
        }
    }
    conv.rescale.clamp.narrow(out);
    Some(())
}
