//! Convolution. A linear layer over several rows is its pointwise case.

use super::{dot, sum};
use crate::operation::{cast_mut, product, span};
use crate::tiling::ConvTiling;
use crate::{BLOCK, Block, Done, Footprint, Io, Isa, Loops, Operation, Rescale, Span, Window};

/// Reads the image, weights as `[output][y][x][input]`, and each group's [`Block`]s.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Conv {
    pub window: Window,
    pub groups: usize,
    /// Channels in each group.
    pub inputs: usize,
    pub outputs: usize,
    /// The input's zero point.
    pub padding_value: i8,
    pub rescale: Rescale,
    pub tiling: ConvTiling,
}

/// The buffers of a layer with weights. `input` starts at row `first_row` of the image.
pub struct Layer<'a> {
    pub input: &'a [i8],
    pub first_row: usize,
    pub weights: &'a [i8],
    pub blocks: &'a [Block],
    pub out: &'a mut [i8],
    pub scratch: &'a mut [u8],
}

impl<'a> Layer<'a> {
    pub(crate) fn new(first_row: usize, io: Io<'a>) -> Option<Self> {
        let (input, weights, blocks) = (io.read(0)?, io.read(1)?, io.read(2)?);
        Some(Self { input, first_row, weights, blocks, out: cast_mut(io.write)?, scratch: io.scratch })
    }
}

impl Conv {
    pub fn new(
        window: Window,
        [groups, inputs, outputs]: [usize; 3],
        padding_value: i8,
        rescale: Rescale,
    ) -> Self {
        let window =
            if window.is_pointwise() { Window::pointwise(window.rows() * window.x.output) } else { window };
        let mut conv =
            Self { window, groups, inputs, outputs, padding_value, rescale, tiling: ConvTiling::SMALLEST };
        conv.tiling = ConvTiling::choose(&conv);
        conv
    }

    /// The products in each output.
    pub fn depth(&self) -> usize {
        self.window.taps() * self.inputs
    }

    pub fn input_channels(&self) -> usize {
        self.groups * self.inputs
    }

    pub fn output_channels(&self) -> usize {
        self.groups * self.outputs
    }

    pub fn blocks_per_group(&self) -> usize {
        self.outputs.div_ceil(BLOCK)
    }

    pub(super) fn footprint_from(&self, sources: Span, rows: Span) -> Footprint {
        let x = &self.window.x;
        let input = span(&sources, product([x.input, self.input_channels()]));
        let weights = 0..product([self.output_channels(), self.depth()]);
        let blocks = 0..product([self.groups, self.blocks_per_group(), size_of::<Block>()]);
        Footprint::new([input, weights, blocks], span(&rows, product([x.output, self.output_channels()])))
    }

    pub(crate) fn reference(&self, rows: Span, layer: Layer) -> Done {
        let (Window { y: rows_axis, x: columns, .. }, depth) = (&self.window, self.depth());
        let mut out = layer.out.iter_mut();
        for (row, x) in rows.flat_map(|row| (0..columns.output).map(move |x| (row, x))) {
            let (image, y) = self.window.locate(row);
            for (group, channel) in
                (0..self.groups).flat_map(|group| (0..self.outputs).map(move |c| (group, c)))
            {
                let filter = layer.weights.get((group * self.outputs + channel) * depth..)?;
                let mut taps = filter.chunks_exact(self.inputs);
                let mut total = 0i32;
                for tap_y in 0..rows_axis.kernel {
                    for tap_x in 0..columns.kernel {
                        let weights = taps.next()?;
                        total = total.wrapping_add(
                            match rows_axis.source(y, tap_y).zip(columns.source(x, tap_x)) {
                                Some((y, x)) => {
                                    let pixel = (image + y - layer.first_row) * columns.input + x;
                                    dot(
                                        layer.input.get((pixel * self.groups + group) * self.inputs..)?,
                                        weights,
                                    )
                                }
                                None => sum(weights).wrapping_mul(self.padding_value.into()),
                            },
                        );
                    }
                }
                let block = layer.blocks.get(group * self.blocks_per_group() + channel / BLOCK)?;
                *out.next()? = block.finish(channel, total, &self.rescale);
            }
        }
        Some(())
    }
}

impl Operation for Conv {
    fn rows(&self) -> usize {
        self.window.rows()
    }

    fn footprint(&self, rows: Span) -> Footprint {
        self.footprint_from(self.window.sources(&rows), rows)
    }

    fn scratch_bytes(&self, isa: Isa) -> usize {
        self.tiling.scratch_bytes(self, isa)
    }

    fn most_scratch_bytes(&self, isa: Isa) -> usize {
        self.scratch_bytes(isa).max(ConvTiling::most_scratch_bytes(self, isa))
    }

    fn macs(&self) -> u64 {
        self.window.output_pixels() * self.output_channels() as u64 * self.depth() as u64
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        L::conv(self, rows.clone(), Layer::new(self.window.first_source(rows.start), io)?)
    }
}
