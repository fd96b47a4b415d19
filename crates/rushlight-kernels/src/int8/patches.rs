//! Finds the input bytes under a convolution's window. The tuned kernels share this.

use super::Conv;
use crate::{Axis, Done, Loops, Span};

/// A window splits into `count` segments of `bytes`, each contiguous in the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segments {
    pub count: usize,
    pub bytes: usize,
    /// Taps in a segment: a row of the window, or one.
    pub taps: usize,
}

/// Some pixels of the output, and the part of the input that they read.
pub struct Tile<'a> {
    pub pixels: Span,
    pub group: usize,
    pub input: &'a [i8],
    pub first_row: usize,
}

/// Is told where each segment of each pixel of a tile is. Pixels count from the tile's first.
pub trait Visitor {
    /// Neighbouring pixels' segments lie whole in `source`, `step` apart.
    fn whole(&mut self, pixels: Span, segment: usize, source: &[i8], step: usize) -> Done;

    /// Their segments are all padding.
    fn absent(&mut self, pixels: Span, segment: usize) -> Done;

    /// A side of the image cuts the segment: `source` comes after `skipped` bytes of padding.
    fn cut(&mut self, pixel: usize, segment: usize, skipped: usize, source: &[i8]) -> Done;
}

/// Copies segments over patches that are already filled with padding.
struct Gather<'a, L> {
    patches: &'a mut [i8],
    pitch: usize,
    bytes: usize,
    loops: core::marker::PhantomData<L>,
}

impl<L: Loops> Visitor for Gather<'_, L> {
    #[inline(always)]
    fn whole(&mut self, pixels: Span, segment: usize, source: &[i8], step: usize) -> Done {
        let to = self.patches.get_mut(pixels.start * self.pitch + segment * self.bytes..)?;
        L::copy_pieces((source, step), (to, self.pitch), pixels.end - pixels.start, self.bytes)
    }

    #[inline(always)]
    fn absent(&mut self, _: Span, _: usize) -> Done {
        Some(())
    }

    #[inline(always)]
    fn cut(&mut self, pixel: usize, segment: usize, skipped: usize, source: &[i8]) -> Done {
        L::copy(source, self.patches.get_mut(pixel * self.pitch + segment * self.bytes + skipped..)?)
    }
}

impl Conv {
    #[inline(always)]
    pub fn segments(&self) -> Segments {
        let (y, x) = (&self.window.y, &self.window.x);
        if self.groups == 1 && x.dilation == 1 {
            Segments { count: y.kernel, bytes: x.kernel * self.inputs, taps: x.kernel }
        } else {
            Segments { count: self.window.taps(), bytes: self.inputs, taps: 1 }
        }
    }

    /// Visits every segment of every pixel of the tile, once.
    #[inline(always)]
    pub fn visit_segments(&self, tile: &Tile, visitor: &mut impl Visitor) -> Done {
        let (y, x, channels, taps) =
            (&self.window.y, &self.window.x, self.input_channels(), self.segments().taps);
        let (row_bytes, step, across) =
            (x.input * channels, x.stride * channels, x.kernel.checked_div(taps)?);
        for part in 0..across {
            let offset = part * x.dilation;
            let interior = x.interior_of(offset, taps);
            let (mut row, mut left, mut first) =
                (tile.pixels.start.checked_div(x.output)?, tile.pixels.start % x.output, 0);
            while first < tile.pixels.len() {
                let (count, (image, output_y)) =
                    ((x.output - left).min(tile.pixels.len() - first), self.window.locate(row));
                // The pixels of this row whose segments are whole, and the column that the first starts at.
                let start = interior.start.saturating_sub(left).min(count);
                let end = interior.end.saturating_sub(left).min(count).max(start);
                let column = |pixel: usize| ((left + pixel) * x.stride + offset).wrapping_sub(x.padding);
                for tap_y in 0..y.kernel {
                    let segment = tap_y * across + part;
                    let Some(source_y) = y.source(output_y, tap_y) else {
                        visitor.absent(first..first + count, segment)?;
                        continue;
                    };
                    let source = tile
                        .input
                        .get((image + source_y - tile.first_row) * row_bytes..)?
                        .get(..row_bytes)?;
                    let source = source.get(tile.group * self.inputs..)?;
                    if start < end {
                        visitor.whole(
                            first + start..first + end,
                            segment,
                            source.get(column(start) * channels..)?,
                            step,
                        )?;
                    }
                    let mut pixel = if start == 0 { end } else { 0 };
                    while pixel < count {
                        let (skipped, columns) = clip(x, column(pixel), taps);
                        match source.get(columns.start * channels..columns.end * channels) {
                            Some(source) if !source.is_empty() => {
                                visitor.cut(first + pixel, segment, skipped * channels, source)?
                            }
                            _ => visitor.absent(first + pixel..first + pixel + 1, segment)?,
                        }
                        pixel = if pixel + 1 == start { end } else { pixel + 1 };
                    }
                }
                (row, left, first) = (row + 1, 0, first + count);
            }
        }
        Some(())
    }

    /// Copies the tile's windows, padding included, to `patches`, `pitch` bytes apart.
    #[inline(never)]
    pub fn gather<L: Loops>(&self, tile: &Tile, patches: &mut [i8], pitch: usize) -> Done {
        let patches = patches.get_mut(..tile.pixels.len() * pitch)?;
        if self.window.is_padded() {
            L::fill(self.padding_value, patches);
        }
        self.visit_segments(
            tile,
            &mut Gather::<L> { patches, pitch, bytes: self.segments().bytes, loops: Default::default() },
        )
    }
}

/// Of `taps` columns from `column`, which wraps below zero: how many lie before the image, and those in it.
#[inline(always)]
fn clip(axis: &Axis, column: usize, taps: usize) -> (usize, Span) {
    let (start, end) = (column as isize, column.wrapping_add(taps) as isize);
    ((-start).max(0) as usize, start.max(0) as usize..(end.max(0) as usize).min(axis.input))
}
