//! Pooling. Padding takes no part in the result, and the window is not dilated.

use crate::operation::{cast_mut, product, span};
use crate::{Clamp, Done, Footprint, Io, Loops, Operation, Span, Window};

/// The pixels under one window. Holding one proves that there is at least one, and that `values`
/// has all `channels` of each.
pub struct Patch<'a> {
    pub(crate) values: &'a [i8],
    pub(crate) channels: usize,
    pub(crate) row_step: usize,
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

impl Patch<'_> {
    fn channel(&self, channel: usize) -> impl Iterator<Item = i8> {
        let rows = self.values.chunks(self.row_step);
        rows.flat_map(move |row| row.iter().skip(channel).step_by(self.channels).take(self.columns)).copied()
    }
}

fn footprint(window: &Window, channels: usize, rows: Span) -> Footprint {
    let input = span(&window.sources(&rows), product([window.x.input, channels]));
    Footprint::new([input], span(&rows, product([window.x.output, channels])))
}

#[inline(always)]
fn pool(window: &Window, channels: usize, rows: Span, io: Io, reduce: impl Fn(&Patch, &mut [i8])) -> Done {
    let (input, first_row, row_step) =
        (io.read::<i8>(0)?, window.first_source(rows.start), window.x.input * channels);
    let mut pixels = cast_mut::<i8>(io.write)?.chunks_exact_mut(channels);
    for row in rows {
        let (image, y) = window.locate(row);
        let ys = window.y.sources(y);
        let band = input.get((image + ys.start - first_row) * row_step..)?.get(..ys.len() * row_step)?;
        for x in 0..window.x.output {
            let xs = window.x.sources(x);
            if xs.is_empty() || ys.is_empty() {
                return None;
            }
            let values = band.get(xs.start * channels..)?;
            reduce(&Patch { values, channels, row_step, rows: ys.len(), columns: xs.len() }, pixels.next()?);
        }
    }
    Some(())
}

/// Halves round away from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AveragePool {
    pub window: Window,
    pub channels: usize,
}

impl AveragePool {
    pub(crate) fn reference(patch: &Patch, out: &mut [i8]) {
        let count = (patch.rows * patch.columns) as i32;
        for (channel, out) in out.iter_mut().enumerate() {
            let sum = patch.channel(channel).fold(0i32, |sum, value| sum.wrapping_add(value.into()));
            *out = (sum.wrapping_add(sum.signum() * (count / 2)) / count.max(1)) as i8;
        }
    }
}

impl Operation for AveragePool {
    fn rows(&self) -> usize {
        self.window.rows()
    }

    fn footprint(&self, rows: Span) -> Footprint {
        footprint(&self.window, self.channels, rows)
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        pool(&self.window, self.channels, rows, io, L::average)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaxPool {
    pub window: Window,
    pub channels: usize,
    pub clamp: Clamp,
}

impl MaxPool {
    pub(crate) fn reference(patch: &Patch, out: &mut [i8]) {
        for (channel, out) in out.iter_mut().enumerate() {
            *out = patch.channel(channel).fold(i8::MIN, i8::max);
        }
    }
}

impl Operation for MaxPool {
    fn rows(&self) -> usize {
        self.window.rows()
    }

    fn footprint(&self, rows: Span) -> Footprint {
        footprint(&self.window, self.channels, rows)
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        pool(&self.window, self.channels, rows, Io { write: &mut *io.write, ..io }, L::maximum)?;
        self.clamp.narrow(cast_mut(io.write)?);
        Some(())
    }
}
