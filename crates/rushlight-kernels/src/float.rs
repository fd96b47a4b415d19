//! Convolution and matrix products, in any dim order: gathers four pixels' windows side by side,
//! then multiplies them by four filters at a time.

use crate::operation::{cast_mut, product};
use crate::{Done, Footprint, Io, Isa, Loops, Operation, Span, Window};

/// One value for each of four pixels.
pub type Quad = [f32; 4];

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
    pub(crate) fn span(&self, shape: [usize; 4], element_bytes: usize) -> Span {
        let axes = shape.into_iter().zip([self.batch, self.channel, self.y, self.x]);
        let last =
            axes.fold(0, |last: usize, (size, stride)| last.saturating_add(product([size - 1, stride])));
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

/// Multiplies consecutive filters of `depth` weights by `depth` quads each.
pub struct QuadProduct<'a> {
    pub filters: &'a [f32],
    pub depth: usize,
    pub quads: &'a [f32],
    /// Floats from one quad to the next.
    pub step: usize,
    /// Each filter has its own quads, after those of the one before. Otherwise they share.
    pub depthwise: bool,
}

impl QuadProduct<'_> {
    fn rows<const ROWS: usize>(&self, first: usize, sums: &mut [Quad; ROWS]) -> Done {
        let mut filters = [&self.filters[..0]; ROWS];
        for (row, filter) in filters.iter_mut().enumerate() {
            *filter = self.filters.get((first + row) * self.depth..)?.get(..self.depth)?;
        }
        let quads = self.quads.get(if self.depthwise { first * self.depth * self.step } else { 0 }..)?;
        let mut totals = [[0.0; 4]; ROWS];
        for index in 0..self.depth {
            let quad: &Quad = quads.get(index * self.step..)?.first_chunk()?;
            for (totals, filter) in totals.iter_mut().zip(filters) {
                let weight = filter.get(index)?;
                totals.iter_mut().zip(quad).for_each(|(total, value)| *total += weight * value);
            }
        }
        *sums = totals;
        Some(())
    }

    /// Four filters at a time where they share, which keeps sixteen sums in an FPU's registers.
    pub(crate) fn reference(&self, sums: &mut [Quad]) -> Done {
        let shared = if self.depthwise { 0 } else { sums.len() & !3 };
        let (fours, ones) = sums.split_at_mut(shared);
        fours
            .as_chunks_mut::<4>()
            .0
            .iter_mut()
            .enumerate()
            .try_for_each(|(index, sums)| self.rows(4 * index, sums))?;
        (shared..).zip(ones).try_for_each(|(row, sum)| self.rows(row, core::array::from_mut(sum)))
    }
}

/// Up to four output pixels of one image.
pub struct Pixels {
    pub(crate) batch: usize,
    count: usize,
    /// Row and column, each within the output. Spare lanes repeat the last pixel.
    pub(crate) pixels: [(usize, usize); 4],
}

impl Pixels {
    fn offsets(&self, planes: &Planes) -> [usize; 4] {
        self.pixels.map(|(y, x)| self.batch * planes.batch + y * planes.y + x * planes.x)
    }
}

impl FloatConv {
    pub(crate) fn depth(&self) -> usize {
        self.window.taps() * self.inputs
    }

    /// The channels of one tap, as runs of equal steps through the quads: their number, their length
    /// and that step. With one channel in a group, it is the groups that follow each other.
    pub(crate) fn channel_runs(&self) -> (usize, usize, usize) {
        if self.inputs == 1 {
            (1, self.groups, self.depth())
        } else {
            (self.groups, self.inputs, self.filter.channel)
        }
    }

    /// Fills `quads` with each group's windows, in the order of a filter.
    #[inline(never)]
    pub(crate) fn gather(&self, tile: &Pixels, input: &[f32], quads: &mut [Quad]) -> Done {
        let (rows, columns, planes, (runs, count, step)) =
            (&self.window.y, &self.window.x, &self.input, self.channel_runs());
        for (tap_y, tap_x) in (0..rows.kernel).flat_map(|y| (0..columns.kernel).map(move |x| (y, x))) {
            for (lane, &(y, x)) in tile.pixels.iter().enumerate() {
                let source = match self.transposed {
                    true => rows.spread_source(y, tap_y).zip(columns.spread_source(x, tap_x)),
                    false => rows.source(y, tap_y).zip(columns.source(x, tap_x)),
                };
                let mut from = source.map(|(y, x)| tile.batch * planes.batch + y * planes.y + x * planes.x);
                for run in 0..runs {
                    let mut to = run * self.depth() + tap_y * self.filter.y + tap_x * self.filter.x;
                    for _ in 0..count {
                        quads.get_mut(to)?[lane] = from.map_or(Some(&0.0), |at| input.get(at)).copied()?;
                        (from, to) = (from.map(|at| at + planes.channel), to + step);
                    }
                }
            }
        }
        Some(())
    }

    fn multiply<L: Loops>(&self, filters: &[f32], (quads, step): (&[f32], usize), sums: &mut [Quad]) -> Done {
        let (depth, depthwise) = (self.depth(), self.outputs == 1);
        let together = if depthwise { sums.len() } else { self.outputs };
        for (group, sums) in sums.chunks_mut(together.max(1)).enumerate() {
            let (filters, quads) =
                (filters.get(group * together * depth..)?, quads.get(group * depth * step..)?);
            L::multiply_quads(&QuadProduct { filters, depth, quads, step, depthwise }, sums)?;
        }
        Some(())
    }

    #[inline(never)]
    fn store(&self, tile: &Pixels, sums: &[Quad], bias: &[f32], out: &mut [f32]) -> Done {
        let (targets, alpha, beta) = (tile.offsets(&self.output), self.alpha, self.beta);
        let (bias, planes) = self.bias.map_or((&[0.0][..], Planes::default()), |planes| (bias, planes));
        let sources = tile.offsets(&planes);
        if is_consecutive(targets) && planes.x == 0 && planes.y == 0 {
            let (mut target, mut source) = (targets[0], sources[0]);
            for sums in sums {
                let bias = beta * bias.get(source)?;
                *out.get_mut(target..)?.first_chunk_mut()? = sums.map(|sum| sum * alpha + bias);
                (target, source) = (target + self.output.channel, source + planes.channel);
            }
            return Some(());
        }
        for lane in 0..tile.count.min(4) {
            let (mut target, mut source) = (targets[lane], sources[lane]);
            for sums in sums {
                *out.get_mut(target)? = sums[lane] * alpha + beta * bias.get(source)?;
                (target, source) = (target + self.output.channel, source + planes.channel);
            }
        }
        Some(())
    }
}

fn is_consecutive(offsets: [usize; 4]) -> bool {
    (1..4).all(|lane| offsets[lane] == offsets[0] + lane)
}

impl Operation for FloatConv {
    fn footprint(&self, _: Span) -> Footprint {
        let Window { batches, y, x } = self.window;
        let output = [batches, self.groups * self.outputs, y.output, x.output];
        let input = self.input.span([batches, self.groups * self.inputs, y.input, x.input], 4);
        let filters =
            product([output[1], self.depth()]).saturating_add(product([batches - 1, self.filter.batch]));
        let bias = self.bias.map_or(0..0, |planes| planes.span(output, 4));
        Footprint::new([input, 0..product([filters, 4]), bias], self.output.span(output, 4))
    }

    fn scratch_bytes(&self, _: Isa) -> usize {
        product([self.groups, self.depth().saturating_add(self.outputs), size_of::<Quad>()])
    }

    fn macs(&self) -> u64 {
        self.window.output_pixels() * (self.groups * self.outputs) as u64 * self.depth() as u64
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let (input, filters, bias) = (io.read::<f32>(0)?, io.read::<f32>(1)?, io.read(2)?);
        let out = cast_mut(io.write)?;
        let scratch = cast_mut::<Quad>(io.scratch.get_mut(..self.scratch_bytes(L::ISA))?)?;
        let (quads, sums) = scratch.split_at_mut_checked(self.groups * self.depth())?;
        let width = self.window.x.output;
        let (pixels, width) = (self.window.y.output * width, width.max(1));
        for batch in 0..self.window.batches {
            for first in (0..pixels).step_by(4) {
                let lanes = [0, 1, 2, 3].map(|lane| (first + lane).min(pixels - 1));
                let tile = Pixels {
                    batch,
                    count: 4.min(pixels - first),
                    pixels: lanes.map(|at| (at / width, at % width)),
                };
                let sources = tile.offsets(&self.input);
                let quads = if self.window.is_pointwise() && is_consecutive(sources) {
                    (input.get(sources[0]..)?, self.input.channel)
                } else {
                    L::gather_quads(self, &tile, input, quads)?;
                    (quads.as_flattened(), 4)
                };
                self.multiply::<L>(filters.get(batch * self.filter.batch..)?, quads, sums)?;
                self.store(&tile, sums, bias, out)?;
            }
        }
        Some(())
    }
}
