//! The geometry of a window that slides over images.

use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub input: usize,
    pub output: usize,
    pub kernel: usize,
    pub stride: usize,
    pub dilation: usize,
    /// Before the first input. What comes after the last follows from `output`.
    pub padding: usize,
}

impl Axis {
    /// An axis whose outputs each read their own input.
    pub const fn identity(size: usize) -> Self {
        Self { input: size, output: size, kernel: 1, stride: 1, dilation: 1, padding: 0 }
    }

    pub fn is_identity(&self) -> bool {
        self.kernel == 1 && self.stride == 1 && self.padding == 0 && self.input == self.output
    }

    /// The distance from the first tap to the last, inclusive.
    pub fn reach(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// The input that a tap reads, or `None` in the padding.
    #[inline(always)]
    pub fn source(&self, output: usize, tap: usize) -> Option<usize> {
        let at = (output * self.stride + tap * self.dilation).wrapping_sub(self.padding);
        (at < self.input).then_some(at)
    }

    /// As `source`, for a transposed convolution, where inputs spread out to outputs.
    pub fn spread_source(&self, output: usize, tap: usize) -> Option<usize> {
        let at = (output + self.padding).checked_sub(tap * self.dilation)?;
        at.checked_div(self.stride).filter(|&source| at.is_multiple_of(self.stride) && source < self.input)
    }

    /// The inputs from an output's first tap to its last, without the padding.
    pub fn sources(&self, output: usize) -> Span {
        let clip = |at: usize| at.saturating_sub(self.padding).min(self.input);
        clip(output * self.stride)..clip(output * self.stride + self.reach())
    }

    /// The taps of an output that read no padding.
    #[inline(always)]
    pub fn taps_inside(&self, output: usize) -> Span {
        let taps_before = |limit: usize| {
            limit.saturating_sub(output * self.stride).div_ceil(self.dilation.max(1)).min(self.kernel)
        };
        taps_before(self.padding)..taps_before(self.padding + self.input)
    }

    /// The outputs that read no padding.
    pub fn interior(&self) -> Span {
        self.interior_of(0, self.reach())
    }

    /// The outputs for which `len` inputs, from `offset` into the window, hold no padding.
    #[inline(always)]
    pub fn interior_of(&self, offset: usize, len: usize) -> Span {
        let stride = self.stride.max(1);
        let end = (self.input + self.padding + stride).saturating_sub(offset + len) / stride;
        self.padding.saturating_sub(offset).div_ceil(stride)..end.min(self.output)
    }

    fn is_padded(&self) -> bool {
        self.padding > 0 || (self.output - 1) * self.stride + self.reach() > self.input
    }
}

/// Rows count through the batches: row `y` of image `b` is `b * height + y`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub batches: usize,
    pub y: Axis,
    pub x: Axis,
}

impl Window {
    /// Independent pixels, each a row of its own.
    pub const fn pointwise(pixels: usize) -> Self {
        Self { batches: 1, y: Axis::identity(pixels), x: Axis::identity(1) }
    }

    pub fn is_pointwise(&self) -> bool {
        self.y.is_identity() && self.x.is_identity()
    }

    /// Whether any window reaches outside the image.
    pub fn is_padded(&self) -> bool {
        self.y.is_padded() || self.x.is_padded()
    }

    pub fn rows(&self) -> usize {
        self.batches * self.y.output
    }

    pub fn taps(&self) -> usize {
        self.y.kernel * self.x.kernel
    }

    pub fn output_pixels(&self) -> u64 {
        self.rows() as u64 * self.x.output as u64
    }

    /// The first input row of an output row's image, and the output row's place in that image.
    #[inline(always)]
    pub fn locate(&self, row: usize) -> (usize, usize) {
        let height = self.y.output.max(1);
        (row / height * self.y.input, row % height)
    }

    /// The first input row that an output row reads.
    pub fn first_source(&self, row: usize) -> usize {
        let (image, y) = self.locate(row);
        image + self.y.sources(y).start
    }

    /// The input rows that some output rows read.
    pub fn sources(&self, rows: &Span) -> Span {
        let (image, y) = self.locate(rows.end - 1);
        self.first_source(rows.start)..image + self.y.sources(y).end
    }
}
