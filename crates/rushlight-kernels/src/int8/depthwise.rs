//! Depthwise convolution with one filter for each channel. Wider multipliers lower to [`super::Conv`].

use super::Layer;
use crate::operation::{product, span};
use crate::tiling::DepthwiseTiling;
use crate::{BLOCK, Block, Done, Footprint, Io, Isa, Loops, Operation, Rescale, Span, Window};

/// Reads the image, weights as `[y][x][channel]`, and [`Block`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Depthwise {
    pub window: Window,
    pub channels: usize,
    /// The input's zero point.
    pub padding_value: i8,
    pub rescale: Rescale,
}

impl Depthwise {
    pub(crate) fn reference(&self, rows: Span, layer: Layer) -> Done {
        let Window { y: rows_axis, x: columns, .. } = &self.window;
        let mut pixels = layer.out.chunks_exact_mut(self.channels.max(1));
        for (row, x) in rows.flat_map(|row| (0..columns.output).map(move |x| (row, x))) {
            let (image, y) = self.window.locate(row);
            for (index, (out, block)) in pixels.next()?.chunks_mut(BLOCK).zip(layer.blocks).enumerate() {
                let channels = |pixel: usize| {
                    let first = pixel * self.channels + index * BLOCK;
                    first..first + out.len()
                };
                let mut sums = [0i32; BLOCK];
                for tap_y in 0..rows_axis.kernel {
                    for tap_x in 0..columns.kernel {
                        let weights = layer.weights.get(channels(tap_y * columns.kernel + tap_x))?;
                        let values = match rows_axis.source(y, tap_y).zip(columns.source(x, tap_x)) {
                            Some((y, x)) => layer
                                .input
                                .get(channels((image + y - layer.first_row) * columns.input + x))?,
                            None => &[self.padding_value; BLOCK],
                        };
                        for ((sum, &value), &weight) in sums.iter_mut().zip(values).zip(weights) {
                            *sum = sum.wrapping_add(i32::from(value) * i32::from(weight));
                        }
                    }
                }
                for (channel, (out, sum)) in out.iter_mut().zip(sums).enumerate() {
                    *out = block.finish(channel, sum, &self.rescale);
                }
            }
        }
        Some(())
    }
}

impl Operation for Depthwise {
    fn rows(&self) -> usize {
        self.window.rows()
    }

    fn footprint(&self, rows: Span) -> Footprint {
        let input = span(&self.window.sources(&rows), product([self.window.x.input, self.channels]));
        let weights = 0..product([self.window.taps(), self.channels]);
        let blocks = 0..product([self.channels.div_ceil(BLOCK), size_of::<Block>()]);
        Footprint::new([input, weights, blocks], span(&rows, product([self.window.x.output, self.channels])))
    }

    fn scratch_bytes(&self, isa: Isa) -> usize {
        DepthwiseTiling::scratch_bytes(self, isa)
    }

    fn most_scratch_bytes(&self, isa: Isa) -> usize {
        DepthwiseTiling::most_scratch_bytes(self, isa)
    }

    fn macs(&self) -> u64 {
        self.window.output_pixels() * self.channels as u64 * self.window.taps() as u64
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        L::depthwise(self, rows.clone(), Layer::new(self.window.first_source(rows.start), io)?)
    }
}
