//! Convolution: points a table at a tile of pixels, then takes it through each block of channels.

use super::Helium;
use super::requantize::requantize;
use super::tile::{Multiply, Pair, Table};
use crate::int8::{Conv, Layer};
use crate::operation::{carve, holds};
use crate::tiling::Sums;
use crate::{BLOCK, Block, Done, Io, Kernel, Loops, Span};

/// A convolution whose inner loop is unrolled for its [`crate::tiling::ConvTiling::unrolled_shape`].
pub struct Unrolled<const SEGMENTS: usize, const BYTES: usize>(pub Conv);

impl<const SEGMENTS: usize, const BYTES: usize> Kernel for Unrolled<SEGMENTS, BYTES> {
    fn run(&self, rows: Span, io: Io) -> Done {
        run_step(&self.0, rows, io, &const { Multiply::unrolled::<SEGMENTS, BYTES>() })
    }
}

#[inline(never)]
fn run_step(conv: &Conv, rows: Span, io: Io, multiply: &Multiply) -> Done {
    run(conv, rows.clone(), Layer::new(conv.window.first_source(rows.start), io)?, *multiply)
}

/// The addresses of a tile's segments. Each that is set has `multiply.segment_bytes` behind it.
struct Pointers<'a> {
    words: &'a mut [usize],
    multiply: Multiply,
}

impl Pointers<'_> {
    /// Points `segment` of `count` pixels from `first` at `source`, `step` apart.
    #[inline(always)]
    fn set(&mut self, (first, count): (usize, usize), segment: usize, source: &[i8], step: usize) -> Done {
        holds(source.len(), count, step, self.multiply.segment_bytes)?;
        let (mut address, triple) = (source.as_ptr().expose_provenance(), 3 * self.multiply.segments);
        let (mut slot, mut phase) = (first / 3 * triple + 3 * segment + first % 3, first % 3);
        for _ in 0..count {
            *self.words.get_mut(slot)? = address;
            address = address.wrapping_add(step);
            (slot, phase) = if phase == 2 { (slot + triple - 2, 0) } else { (slot + 1, phase + 1) };
        }
        Some(())
    }

    /// As `set`, for all of a tile whose pixels have one segment each.
    #[inline(always)]
    fn set_all(&mut self, count: usize, source: &[i8], step: usize) -> Done {
        holds(source.len(), count, step, self.multiply.segment_bytes)?;
        (self.multiply.segments == 1).then_some(())?;
        let address = source.as_ptr().expose_provenance();
        for (index, word) in self.words.get_mut(..count)?.iter_mut().enumerate() {
            *word = address + index * step;
        }
        Some(())
    }

    /// Rounds the tile up to whole triples by repeating its last pixel.
    fn complete(&mut self, count: usize) -> Option<Table> {
        let Multiply { segments, segment_bytes, .. } = self.multiply;
        let (triples, last) = (count.div_ceil(3), (count - 1) % 3);
        if last < 2 {
            for pixels in self.words.as_chunks_mut::<3>().0.get_mut((triples - 1) * segments..triples * segments)? {
                (pixels[1], pixels[2]) = (pixels[last], pixels[last]);
            }
        }
        Some(Table { pointers: self.words.as_ptr().cast(), triples, segments, segment_bytes })
    }
}

/// Points at the image wherever a segment lies whole in it. The first segment of `staging` is padding.
#[inline(never)]
fn point_at_image(conv: &Conv, tile: (Span, usize), image: (&[i8], usize), staging: &mut [i8], pointers: &mut Pointers) -> Done {
    let ((pixels, group), (input, first_row)) = (tile, image);
    let (segments, step) = (conv.segments(), conv.run_step());
    (segments.count == pointers.multiply.segments).then_some(())?;
    let (padding, mut staging) = staging.split_at_mut(segments.bytes.min(staging.len()));
    if !padding.is_empty() {
        Helium::fill_pieces(conv.padding_value, (padding, 0), 1, segments.bytes)?;
    }
    conv.for_each_run(pixels, first_row, |run| {
        conv.for_each_segment(run, (group, &segments), |index, segment| {
            let (source, step) = if segment.bytes == segments.bytes {
                (input.get(segment.source..)?, step)
            } else if segment.bytes == 0 {
                (&*padding, 0)
            } else {
                let copy = staging.split_off_mut(..segments.bytes)?;
                Helium::fill_pieces(conv.padding_value, (copy, 0), 1, segments.bytes)?;
                let to = (copy.get_mut(segment.skipped..)?, 0);
                Helium::copy_pieces((input.get(segment.source..)?, 0), to, 1, segment.bytes)?;
                (&*copy, 0)
            };
            pointers.set((run.first, run.count), index, source, step)
        })
    })
}

/// The pairs of a block of `channels`. Channels past the last repeat it.
#[inline(never)]
fn pairs(channels: usize, depth: usize, sums: *mut Sums) -> [Pair; 4] {
    [0, 1, 4, 5].map(|channel| Pair {
        filters: [channel, channel + 2].map(|channel| channel.min(channels - 1) * depth),
        sums: sums.cast::<i32>().wrapping_add(Block::lane(channel)),
    })
}

#[inline(never)]
pub fn run(conv: &Conv, rows: Span, layer: Layer, multiply: Multiply) -> Done {
    let Layer { input, first_row, weights, blocks, out, mut scratch } = layer;
    let (tile, depth, step) = (conv.tiling.pixels, conv.depth(), conv.output_channels());
    let pixels = rows.start * conv.window.x.output..rows.end * conv.window.x.output;
    (multiply.segments * multiply.segment_bytes == depth && tile > 0 && tile.is_multiple_of(3)).then_some(())?;
    holds(weights.len(), step, depth, depth)?;
    holds(out.len(), pixels.len(), step, step)?;
    // The sums follow the table, so reading three words past it stays in the scratch.
    let mut pointers = Pointers { words: carve(&mut scratch, tile.checked_mul(multiply.segments)?)?, multiply };
    let sums = carve::<Sums>(&mut scratch, tile)?.as_mut_ptr();
    let staging = carve::<i8>(&mut scratch, conv.tiling.staging_bytes)?;
    let (full, ragged) = (pairs(BLOCK, depth, sums), conv.outputs % BLOCK);
    let last = if ragged == 0 { full } else { pairs(ragged, depth, sums) };

    let mut first = pixels.start;
    while first < pixels.end {
        let count = tile.min(pixels.end - first);
        for group in 0..conv.groups {
            let tile = (first..first + count, group);
            if conv.window.is_pointwise() {
                let pixel = (first - first_row) * conv.groups + group;
                pointers.set_all(count, input.get(pixel * conv.inputs..)?, conv.input_channels())?;
            } else if conv.tiling.gathered {
                conv.gather::<Helium>(tile, (input, first_row), (staging, depth))?;
                pointers.set_all(count, staging, depth)?;
            } else {
                point_at_image(conv, tile, (input, first_row), staging, &mut pointers)?;
            }
            let table = pointers.complete(count)?;

            let channel = group * conv.outputs;
            let mut filters = weights.as_ptr().wrapping_add(channel * depth);
            let mut to = out.as_mut_ptr().wrapping_add((first - pixels.start) * step + channel);
            let mut left = conv.outputs;
            for block in blocks.get(group * conv.blocks_per_group()..)?.get(..conv.blocks_per_group())? {
                let (pairs, channels) = match left {
                    BLOCK.. => (full.as_ptr_range(), BLOCK),
                    5.. => (last.as_ptr_range(), left),
                    _ => (last[..2].as_ptr_range(), left),
                };
                // SAFETY: every pixel's segments were set, from slices that hold them. `holds` checked
                // the filters and the output, and `sums` has a whole number of triples.
                unsafe {
                    (multiply.function)(pairs.start, pairs.end, filters, &table);
                    requantize((sums, count), (block, channels), &conv.rescale, (to, step));
                }
                (filters, to, left) = (filters.wrapping_add(BLOCK * depth), to.wrapping_add(BLOCK), left - channels);
            }
        }
        first += count;
    }
    conv.rescale.clamp.narrow(out);
    Some(())
}
