//! Convolution and matrix products, in any dim order: gathers four pixels' windows side by side,
//! then multiplies them by four filters at a time.

use crate::operation::{cast_mut, product};
use crate::{Done, Footprint, Io, Isa, Loops, Operation, Span, Window};

/// One value for each of four pixels.
pub type Quad = [f32; 4];

/// Where four pixels are, in elements. A lane that is `None` reads as zero.
pub type Lanes = [Option<usize>; 4];

/// The strides of a batch of images, in elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Planes {
    pub batch: usize,
    pub channel: usize,
    pub y: usize,
    pub x: usize,
}

impl Planes {
    /// The bytes up to the last element of a `[batch, channel, y, x]` shape.
    pub(super) fn span(&self, shape: [usize; 4], element_bytes: usize) -> Span {
        let axes = shape.into_iter().zip([self.batch, self.channel, self.y, self.x]);
        let last = axes.fold(0, |last: usize, (size, stride)| last.saturating_add(product([size - 1, stride])));
        0..product([last.saturating_add(1), element_bytes])
    }
}

/// Computes `alpha * (filters * input) + beta * bias`. Reads the image, the filters and the bias.
///
/// A matrix product is a pointwise layer whose filters are the left matrix and whose pixels are
/// the columns of the right one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FloatConv {
    pub window: Window,
    pub transposed: bool,
    pub groups: usize,
    /// Channels in each group.
    pub inputs: usize,
    pub outputs: usize,
    pub input: Planes,
    /// The order within a filter, which is dense; `batch` is nonzero if images have their own filters.
    pub filter: Planes,
    pub bias: Option<Planes>,
    pub output: Planes,
    pub alpha: f32,
    pub beta: f32,
}

pub(crate) fn gather_quads(from: (&[f32], usize), lanes: &Lanes, to: (&mut [Quad], usize), count: usize) -> Done {
    for channel in 0..count {
        let values = from.0.get(channel * from.1..)?;
        for (to, lane) in to.0.get_mut(channel * to.1)?.iter_mut().zip(lanes) {
            *to = lane.map_or(Some(0.0), |at| values.get(at).copied())?;
        }
    }
    Some(())
}

pub(crate) fn multiply_quads<const ROWS: usize>(
    weights: &[f32],
    (quads, step): (&[f32], usize),
    depth: usize,
) -> Option<[Quad; ROWS]> {
    let mut filters = [&weights[..0]; ROWS];
    for (row, filter) in filters.iter_mut().enumerate() {
        *filter = weights.get(row * depth..)?.get(..depth)?;
    }
    let mut sums = [[0.0; 4]; ROWS];
    for index in 0..depth {
        let quad: &Quad = quads.get(index * step..)?.first_chunk()?;
        for (sums, filter) in sums.iter_mut().zip(filters) {
            let weight = filter.get(index)?;
            sums.iter_mut().zip(quad).for_each(|(sum, value)| *sum += weight * value);
        }
    }
    Some(sums)
}

/// Up to four output pixels of one image.
struct Tile {
    batch: usize,
    count: usize,
    /// Row and column. Spare lanes repeat the last pixel.
    pixels: [(usize, usize); 4],
}

impl Tile {
    fn offsets(&self, planes: &Planes) -> [usize; 4] {
        self.pixels.map(|(y, x)| self.batch * planes.batch + y * planes.y + x * planes.x)
    }
}

impl FloatConv {
    fn depth(&self) -> usize {
        self.window.taps() * self.inputs
    }

    /// Fills `quads` with each group's windows, in the order of a filter.
    fn gather<L: Loops>(&self, tile: &Tile, input: &[f32], quads: &mut [Quad]) -> Done {
        let (rows, columns, planes) = (&self.window.y, &self.window.x, &self.input);
        // With one channel in a group, groups are what follow each other.
        let (runs, count, step) = match self.inputs {
            1 => (1, self.groups, self.depth()),
            _ => (self.groups, self.inputs, self.filter.channel),
        };
        for tap_y in 0..rows.kernel {
            for tap_x in 0..columns.kernel {
                let lanes = tile.pixels.map(|(y, x)| {
                    let (y, x) = match self.transposed {
                        true => (rows.spread_source(y, tap_y)?, columns.spread_source(x, tap_x)?),
                        false => (rows.source(y, tap_y)?, columns.source(x, tap_x)?),
                    };
                    Some(y * planes.y + x * planes.x)
                });
                for group in 0..runs {
                    let from = input.get(tile.batch * planes.batch + group * self.inputs * planes.channel..)?;
                    let to = quads.get_mut(group * self.depth() + tap_y * self.filter.y + tap_x * self.filter.x..)?;
                    L::gather_quads((from, planes.channel), &lanes, (to, step), count)?;
                }
            }
        }
        Some(())
    }

    fn multiply<L: Loops>(&self, tile: &Tile, quads: (&[f32], usize), reads: [&[f32]; 2], out: &mut [f32]) -> Done {
        let ([filters, bias], depth) = (reads, self.depth());
        let filters = filters.get(tile.batch * self.filter.batch..)?;
        let (targets, bias_offsets) = (tile.offsets(&self.output), self.bias.map(|planes| tile.offsets(&planes)));
        let consecutive = tile.count == 4 && (1..4).all(|lane| targets[lane] == targets[0] + lane);
        let mut store = |channel: usize, sums: &Quad| {
            let mut results = sums.map(|sum| sum * self.alpha);
            if let Some((planes, offsets)) = self.bias.as_ref().zip(bias_offsets.as_ref()) {
                let bias = bias.get(channel * planes.channel..)?;
                if planes.x == 0 && planes.y == 0 {
                    let bias = self.beta * bias.get(offsets[0])?;
                    results = results.map(|result| result + bias);
                } else {
                    for (result, &offset) in results.iter_mut().zip(offsets) {
                        *result += self.beta * bias.get(offset)?;
                    }
                }
            }
            let out = out.get_mut(channel * self.output.channel..)?;
            if consecutive {
                *out.get_mut(targets[0]..)?.first_chunk_mut()? = results;
            } else {
                for (&target, result) in targets.iter().zip(results) {
                    *out.get_mut(target)? = result;
                }
            }
            Some(())
        };
        for group in 0..self.groups {
            let quads = (quads.0.get(group * depth * quads.1..)?, quads.1);
            let (mut channel, end) = (group * self.outputs, (group + 1) * self.outputs);
            while channel < end {
                let filters = filters.get(channel * depth..)?;
                let sums: &[Quad] = match end - channel {
                    4.. => &L::multiply_quads::<4>(filters, quads, depth)?,
                    _ => &L::multiply_quads::<1>(filters, quads, depth)?,
                };
                for sums in sums {
                    store(channel, sums)?;
                    channel += 1;
                }
            }
        }
        Some(())
    }
}

impl Operation for FloatConv {
    fn footprint(&self, _: Span) -> Footprint {
        let Window { batches, y, x } = self.window;
        let output = [batches, self.groups * self.outputs, y.output, x.output];
        let input = self.input.span([batches, self.groups * self.inputs, y.input, x.input], 4);
        let filters = product([output[1], self.depth()]).saturating_add(product([batches - 1, self.filter.batch]));
        let bias = self.bias.map_or(0..0, |planes| planes.span(output, 4));
        Footprint::new([input, 0..product([filters, 4]), bias], self.output.span(output, 4))
    }

    fn scratch_bytes(&self, _: Isa) -> usize {
        product([self.groups, self.depth(), size_of::<Quad>()])
    }

    fn macs(&self) -> u64 {
        self.window.output_pixels() * (self.groups * self.outputs) as u64 * self.depth() as u64
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let (input, reads) = (io.read::<f32>(0)?, [io.read(1)?, io.read(2)?]);
        let out = cast_mut(io.write)?;
        let quads = cast_mut::<Quad>(io.scratch.get_mut(..self.scratch_bytes(L::ISA))?)?;
        let width = self.window.x.output;
        let pixels = self.window.y.output * width;
        for batch in 0..self.window.batches {
            for first in (0..pixels).step_by(4) {
                let lanes = [0, 1, 2, 3].map(|lane| (first + lane).min(pixels - 1));
                let tile = Tile { batch, count: 4.min(pixels - first), pixels: lanes.map(|at| (at / width, at % width)) };
                let sources = tile.offsets(&self.input);
                let in_place = self.window.is_pointwise() && (1..4).all(|lane| sources[lane] == sources[0] + lane);
                let quads = if in_place {
                    (input.get(sources[0]..)?, self.input.channel)
                } else {
                    self.gather::<L>(&tile, input, quads)?;
                    (quads.as_flattened(), 4)
                };
                self.multiply::<L>(&tile, quads, reads, out)?;
            }
        }
        Some(())
    }
}
