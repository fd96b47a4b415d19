//! Transposed convolution: gathers each output's inputs, then multiplies as a pointwise layer.

use super::{Conv, Layer};
use crate::operation::{cast_mut, product};
use crate::{Done, Footprint, Io, Isa, Loops, Operation, Span, Window};

const TILE_PIXELS: usize = 6;

/// Has the operands of its [`Conv`], whose strides spread the input out instead of skipping it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TransposedConv {
    pub conv: Conv,
    pub pointwise: Conv,
}

impl TransposedConv {
    pub fn new(conv: Conv) -> Self {
        let channels = [conv.groups, conv.depth(), conv.outputs];
        Self { conv, pointwise: Conv::new(Window::pointwise(TILE_PIXELS), channels, 0, conv.rescale) }
    }

    fn patch_bytes(&self) -> usize {
        product([TILE_PIXELS, self.pointwise.input_channels()]).saturating_add(3) & !3
    }

    fn gather<L: Loops>(&self, pixel: usize, input: &[i8], patch: &mut [i8]) -> Done {
        let Conv { window, groups, inputs, .. } = &self.conv;
        let (image, y) = window.locate(pixel / window.x.output);
        let mut taps = patch.chunks_exact_mut(*inputs);
        for group in 0..*groups {
            for tap_y in 0..window.y.kernel {
                let row = window.y.spread_source(y, tap_y);
                for tap_x in 0..window.x.kernel {
                    let to = taps.next()?;
                    match row.zip(window.x.spread_source(pixel % window.x.output, tap_x)) {
                        Some((y, x)) => {
                            let at = (((image + y) * window.x.input + x) * groups + group) * inputs;
                            L::copy(input.get(at..at + inputs)?, to)?;
                        }
                        None => L::fill(self.conv.padding_value, to),
                    }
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

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        let Layer { input, weights, blocks, out, scratch, .. } = Layer::new(0, io)?;
        let (patches, scratch) = scratch.split_at_mut_checked(self.patch_bytes())?;
        let (patches, channels) = (cast_mut::<i8>(patches)?, self.conv.output_channels());
        let mut pixel = rows.start * self.conv.window.x.output;
        for out in out.chunks_mut(TILE_PIXELS * channels) {
            let count = out.len() / channels;
            for patch in patches.chunks_exact_mut(self.pointwise.input_channels()).take(count) {
                self.gather::<L>(pixel, input, patch)?;
                pixel += 1;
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
