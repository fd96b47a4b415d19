//! Finds the input bytes under a convolution's window. The tuned kernels share this.

use super::Conv;
use crate::{Done, Loops, Span};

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

/// The segments in some rows of the windows of some neighbouring pixels, which the image's edges
/// all cut alike: each has `skipped` bytes of padding, `bytes` from the image, then padding again.
pub struct Region<'a> {
    /// Counted from the tile's first.
    pub pixels: Span,
    pub first_segment: usize,
    pub rows: usize,
    /// From one row's segment to the next row's.
    pub segment_step: usize,
    pub skipped: usize,
    pub bytes: usize,
    pub source: &'a [i8],
    pub pixel_step: usize,
    pub row_step: usize,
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

    /// Covers every segment of every pixel of the tile with one region.
    #[inline(never)]
    pub fn for_each_region(&self, tile: &Tile, visit: &mut dyn FnMut(&Region) -> Done) -> Done {
        let (y, x, channels, taps) =
            (&self.window.y, &self.window.x, self.input_channels(), self.segments().taps);
        let (row_bytes, across, total) = (x.input * channels, x.kernel.checked_div(taps)?, tile.pixels.len());
        let (pixel_step, row_step) = (x.stride * channels, y.dilation * row_bytes);
        let mut region = Region {
            pixels: 0..0,
            first_segment: 0,
            rows: 0,
            segment_step: across,
            skipped: 0,
            bytes: 0,
            source: &[],
            pixel_step,
            row_step,
        };
        for part in 0..across {
            let interior = x.interior_of(part * x.dilation, taps);
            let (mut row, mut left, mut first) =
                (tile.pixels.start.checked_div(x.output)?, tile.pixels.start % x.output, 0);
            while first < total {
                let (end, (image, output_y)) = (total.min(first + x.output - left), self.window.locate(row));
                let inside = y.taps_inside(output_y);
                let rows = inside.end.saturating_sub(inside.start);
                if rows < y.kernel {
                    for outside in
                        [0..inside.start, inside.end..y.kernel].into_iter().filter(|taps| !taps.is_empty())
                    {
                        (region.first_segment, region.rows) = (outside.start * across + part, outside.len());
                        (region.pixels, region.bytes) = (first..end, 0);
                        visit(&region)?;
                    }
                }
                (region.first_segment, region.rows) = (inside.start * across + part, rows);
                let top = (image + output_y * y.stride + inside.start * y.dilation)
                    .wrapping_sub(y.padding + tile.first_row);
                while first < end && !inside.is_empty() {
                    let count =
                        if interior.contains(&left) { (interior.end - left).min(end - first) } else { 1 };
                    let start = left * x.stride + part * x.dilation;
                    let (skipped, column) =
                        (x.padding.saturating_sub(start), start.saturating_sub(x.padding));
                    let present = taps.saturating_sub(skipped).min(x.input.saturating_sub(column));
                    (region.pixels, region.skipped, region.bytes) =
                        (first..first + count, skipped * channels, present * self.inputs);
                    region.source = tile
                        .input
                        .get(top * row_bytes + column * channels + tile.group * self.inputs..)
                        .unwrap_or_default();
                    visit(&region)?;
                    (first, left) = (first + count, left + count);
                }
                (row, left, first) = (row + 1, 0, end);
            }
        }
        Some(())
    }

    /// Copies the tile's windows, padding included, to `patches`, `pitch` bytes apart.
    #[inline(always)]
    pub fn gather<L: Loops>(&self, tile: &Tile, patches: &mut [i8], pitch: usize) -> Done {
        let bytes = self.segments().bytes;
        self.for_each_region(tile, &mut |region| {
            let to = patches.get_mut(region.pixels.start * pitch + region.first_segment * bytes..)?;
            region.copy::<L>(to, [pitch, region.segment_step * bytes, bytes], self.padding_value)
        })
    }
}

impl Region<'_> {
    /// Copies each segment, padded to `bytes`, to its place in `to`.
    #[inline(always)]
    fn copy<L: Loops>(
        &self,
        to: &mut [i8],
        [pixel_pitch, row_pitch, bytes]: [usize; 3],
        padding_value: i8,
    ) -> Done {
        let mut axes =
            [(self.pixels.len(), self.pixel_step, pixel_pitch), (self.rows, self.row_step, row_pitch)];
        if self.bytes < bytes {
            let (fills, len) = if row_pitch == bytes { (1, self.rows * bytes) } else { (self.rows, bytes) };
            for pixel in 0..self.pixels.len() {
                for row in 0..fills {
                    L::fill(
                        padding_value,
                        to.get_mut(pixel * pixel_pitch + row * row_pitch..)?.get_mut(..len)?,
                    );
                }
            }
            if self.bytes == 0 {
                return Some(());
            }
        }
        if axes[0].0 > axes[1].0 {
            axes.swap(0, 1);
        }
        let ([outer, inner], to) = (axes, to.get_mut(self.skipped..)?);
        for index in 0..outer.0 {
            L::copy_pieces(
                (self.source.get(index * outer.1..)?, inner.1),
                (to.get_mut(index * outer.2..)?, inner.2),
                inner.0,
                self.bytes,
            )?;
        }
        Some(())
    }
}
