//! Transposed convolution: gathers each output's inputs, then multiplies as a pointwise layer.

use super::{Conv, Layer};
use crate::operation::{cast_mut, product};
use crate::{Done, Footprint, Io, Isa, Loops, Operation, Span, Window};

/// About how many bytes of patches are gathered at a time.
const TILE_BYTES: usize = 3072;

/// Has the operands of its [`Conv`], whose strides spread the input out instead of skipping it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TransposedConv {
    pub conv: Conv,
    pub pointwise: Conv,
}

impl TransposedConv {
    pub fn new(conv: Conv) -> Self {
        let channels = [conv.groups, conv.depth(), conv.outputs];
        let pixels = 12 * (TILE_BYTES / 12 / conv.groups / conv.depth()).clamp(1, 4);
        Self { conv, pointwise: Conv::new(Window::pointwise(pixels), channels, 0, conv.rescale) }
    }

    fn patch_bytes(&self) -> usize {
        product([self.pointwise.rows(), self.pointwise.input_channels()]).saturating_add(3) & !3
    }

    /// Gathers the patches of `count` pixels from `pixel`, all in one row, over padding.
    fn gather<L: Loops>(&self, pixel: usize, count: usize, input: &[i8], patches: &mut [i8]) -> Done {
        let Conv { window, groups, inputs, .. } = &self.conv;
        let ((image, y), x) = (window.locate(pixel.checked_div(window.x.output)?), &window.x);
        let (left, channels, pitch) = (pixel % x.output, groups * inputs, self.pointwise.input_channels());
        for (tap_y, row) in
            (0..window.y.kernel).filter_map(|tap| Some((tap, window.y.spread_source(y, tap)?)))
        {
            for tap_x in 0..x.kernel {
                // Input column `c` lands on output column `c * stride + tap * dilation - padding`.
                let columns_before = |output: usize| {
                    (output + x.padding)
                        .saturating_sub(tap_x * x.dilation)
                        .div_ceil(x.stride.max(1))
                        .min(x.input)
                };
                let columns = columns_before(left)..columns_before(left + count);
                for group in (0..*groups).filter(|_| !columns.is_empty()) {
                    let first = columns.start * x.stride + tap_x * x.dilation - x.padding - left;
                    let from =
                        input.get(((image + row) * x.input + columns.start) * channels + group * inputs..)?;
                    let to = patches.get_mut(
                        first * pitch + group * self.conv.depth() + (tap_y * x.kernel + tap_x) * inputs..,
                    )?;
                    L::copy_pieces((from, channels), (to, x.stride * pitch), columns.len(), *inputs)?;
                }
            }
        }
        Some(())
    }
}

impl Operation for TransposedConv {
    fn rows(&self) -> usize {
        self.conv.rows()
    }

    fn footprint(&self, rows: Span) -> Footprint {
        self.conv.footprint_from(0..self.conv.window.batches * self.conv.window.y.input, rows)
    }

    fn scratch_bytes(&self, isa: Isa) -> usize {
        self.patch_bytes().saturating_add(self.pointwise.scratch_bytes(isa))
    }

    fn macs(&self) -> u64 {
        self.conv.macs() / (self.conv.window.y.stride as u64 * self.conv.window.x.stride as u64)
    }

    fn work(&self) -> u64 {
        self.conv.macs()
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        let Layer { input, weights, blocks, out, scratch, .. } = Layer::new(0, io)?;
        let (patches, scratch) = scratch.split_at_mut_checked(self.patch_bytes())?;
        let (patches, channels) = (cast_mut::<i8>(patches)?, self.conv.output_channels().max(1));
        let mut pixel = rows.start * self.conv.window.x.output;
        for out in out.chunks_mut((self.pointwise.rows() * channels).max(1)) {
            let count = out.len() / channels;
            let (pitch, width, mut done) = (self.pointwise.input_channels(), self.conv.window.x.output, 0);
            L::fill(self.conv.padding_value, patches.get_mut(..count * pitch)?);
            while done < count {
                let run = (count - done).min(width - pixel.checked_rem(width)?);
                self.gather::<L>(pixel, run, input, patches.get_mut(done * pitch..)?)?;
                (pixel, done) = (pixel + run, done + run);
            }
            L::conv(
                &self.pointwise,
                0..count,
                Layer { input: patches, first_row: 0, weights, blocks, out, scratch },
            )?;
        }
        Some(())
    }
}
