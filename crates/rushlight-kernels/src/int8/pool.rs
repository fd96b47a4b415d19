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
    /// Folds each channel of the patch into `out`.
    #[inline(always)]
    fn fold<T: Copy>(
        &self,
        out: &mut [i8],
        start: T,
        combine: impl Fn(T, i8) -> T,
        finish: impl Fn(T) -> i8,
    ) {
        for (channel, out) in out.iter_mut().enumerate() {
            let (mut total, mut row) = (start, channel);
            while row < self.values.len() {
                let (mut at, end) = (row, self.values.len().min(row + self.columns * self.channels));
                while at < end {
                    (total, at) = (combine(total, self.values[at]), at + self.channels);
                }
                row += self.row_step;
            }
            *out = finish(total);
        }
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
        let count = ((patch.rows * patch.columns) as i32).max(1);
        let divide = |sum: i32| (sum.wrapping_add(sum.signum() * (count / 2)) / count) as i8;
        patch.fold(out, 0, |sum: i32, value| sum.wrapping_add(value.into()), divide);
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
        patch.fold(out, i8::MIN, i8::max, |largest| largest);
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
