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

/// Neighbouring pixels of one output row that the image's sides clip alike.
pub struct Run {
    /// Counted from the first pixel asked for.
    pub first: usize,
    pub count: usize,
    image: usize,
    y: usize,
    x: usize,
}

/// One segment of a run's first pixel: `skipped` bytes of padding, then `bytes` from `source` in
/// the input, then padding again.
pub struct Segment {
    pub skipped: usize,
    pub source: usize,
    pub bytes: usize,
}

impl Conv {
    pub fn segments(&self) -> Segments {
        let (y, x) = (&self.window.y, &self.window.x);
        if self.groups == 1 && x.dilation == 1 {
            Segments { count: y.kernel, bytes: x.kernel * self.inputs, taps: x.kernel }
        } else {
            Segments { count: self.window.taps(), bytes: self.inputs, taps: 1 }
        }
    }

    /// The distance in the input between the windows of a run.
    pub fn run_step(&self) -> usize {
        self.window.x.stride * self.input_channels()
    }

    /// Splits `pixels` of the output into runs, for an input that starts at `first_row`.
    #[inline(always)]
    pub fn for_each_run(&self, pixels: Span, first_row: usize, mut visit: impl FnMut(&Run) -> Done) -> Done {
        let (width, interior) = (self.window.x.output, self.window.x.interior());
        let (image, y) = self.window.locate(pixels.start / width);
        let mut run = Run { first: 0, count: 0, image: image.wrapping_sub(first_row), y, x: pixels.start % width };
        let pointwise = self.window.is_pointwise();
        while run.first < pixels.len() {
            let left = pixels.len() - run.first;
            run.count = match interior.contains(&run.x) {
                _ if pointwise => left,
                true => left.min(interior.end - run.x),
                false => 1,
            };
            visit(&run)?;
            run.first += run.count;
            run.x += run.count;
            if run.x == width {
                (run.x, run.y) = (0, run.y + 1);
                if run.y == self.window.y.output {
                    (run.y, run.image) = (0, run.image.wrapping_add(self.window.y.input));
                }
            }
        }
        Some(())
    }

    #[inline(always)]
    pub fn for_each_segment(
        &self,
        run: &Run,
        (group, segments): (usize, &Segments),
        mut visit: impl FnMut(usize, Segment) -> Done,
    ) -> Done {
        let (y, x, channels) = (&self.window.y, &self.window.x, self.input_channels());
        let mut tap = 0;
        while tap < x.kernel {
            let left = run.x * x.stride + tap * x.dilation;
            let skipped = x.padding.saturating_sub(left).min(segments.taps);
            let column = left.saturating_sub(x.padding);
            let present = (segments.taps - skipped).min(x.input.saturating_sub(column));
            for tap_y in 0..y.kernel {
                let index = if segments.taps == 1 { tap_y * x.kernel + tap } else { tap_y };
                let (source, present) = match y.source(run.y, tap_y) {
                    Some(row) if present > 0 => (run.image.wrapping_add(row) * x.input + column, present),
                    _ => (0, 0),
                };
                let source = source * channels + group * self.inputs;
                visit(index, Segment { skipped: skipped * self.inputs, source, bytes: present * self.inputs })?;
            }
            tap += segments.taps;
        }
        Some(())
    }

    /// Copies the windows of `pixels`, padding included, to `patches`, `pitch` bytes apart.
    pub fn gather<L: Loops>(
        &self,
        (pixels, group): (Span, usize),
        (input, first_row): (&[i8], usize),
        (patches, pitch): (&mut [i8], usize),
    ) -> Done {
        let (segments, step) = (self.segments(), self.run_step());
        self.for_each_run(pixels, first_row, |run| {
            let patches = patches.get_mut(run.first * pitch..)?.get_mut(..run.count * pitch)?;
            self.for_each_segment(run, (group, &segments), |index, segment| {
                let to = patches.get_mut(index * segments.bytes..)?;
                if segment.bytes < segments.bytes {
                    L::fill_pieces(self.padding_value, (to, pitch), run.count, segments.bytes)?;
                    if segment.bytes == 0 {
                        return Some(());
                    }
                }
                let (from, to) = (input.get(segment.source..)?, to.get_mut(segment.skipped..)?);
                L::copy_pieces((from, step), (to, pitch), run.count, segment.bytes)
            })
        })
    }
}
