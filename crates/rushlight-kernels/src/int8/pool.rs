//! Pooling. Padding takes no part in the result, and the window is not dilated.

use crate::operation::{cast_mut, product, span, turns};
use crate::{Clamp, Done, Footprint, Io, Loops, Operation, Span, Window};

/// The windows of some neighbouring output pixels, all of one size. Holding one proves that no count
/// is zero, and that `values` has all `channels` of every pixel under them.
pub struct Patches<'a> {
    pub(crate) values: &'a [i8],
    pub(crate) channels: usize,
    pub(crate) rows: usize,
    pub(crate) row_step: usize,
    pub(crate) columns: usize,
    /// From one window to the next.
    pub(crate) step: usize,
    /// Has a whole pixel for each window.
    pub(crate) out: &'a mut [i8],
}

impl Patches<'_> {
    /// Folds each channel of each window into `out`.
    #[inline(always)]
    fn fold<T: Copy>(self, start: T, combine: impl Fn(T, i8) -> T, finish: impl Fn(T) -> i8) {
        let (mut window, mut channel) = (0, 0);
        for out in self.out {
            let (mut total, mut row) = (start, window + channel);
            while row < self.values.len() {
                let (mut at, end) = (row, self.values.len().min(row + self.columns * self.channels));
                while at < end {
                    (total, at) = (combine(total, self.values[at]), at + self.channels);
                }
                row += self.row_step;
            }
            *out = finish(total);
            (window, channel) =
                if channel + 1 == self.channels { (window + self.step, 0) } else { (window, channel + 1) };
        }
    }
}

fn footprint(window: &Window, channels: usize, rows: Span) -> Footprint {
    let input = span(&window.sources(&rows), product([window.x.input, channels]));
    Footprint::new([input], span(&rows, product([window.x.output, channels])))
}

#[inline(never)]
fn pool(window: &Window, channels: usize, rows: Span, io: Io, reduce: &dyn Fn(Patches)) -> Done {
    let (input, mut out, x) = (io.read::<i8>(0)?, cast_mut::<i8>(io.write)?, &window.x);
    let (first_row, row_step, interior) = (window.first_source(rows.start), x.input * channels, x.interior());
    for row in rows {
        let (image, y) = window.locate(row);
        let ys = window.y.sources(y);
        let band = input.get((image + ys.start - first_row) * row_step..)?.get(..ys.len() * row_step)?;
        let mut left = 0;
        while left < x.output {
            let (xs, count) =
                (x.sources(left), if interior.contains(&left) { interior.end - left } else { 1 });
            let values =
                band.get(xs.start * channels..).filter(|values| !values.is_empty() && !xs.is_empty())?;
            let (out, step) = (out.split_off_mut(..count * channels)?, x.stride * channels);
            reduce(Patches { values, channels, rows: ys.len(), row_step, columns: xs.len(), step, out });
            left += count;
        }
    }
    Some(())
}

/// Halves round away from the zero point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AveragePool {
    pub window: Window,
    pub channels: usize,
    pub zero_point: i8,
}

impl AveragePool {
    pub(crate) fn reference(patches: Patches, zero_point: i8) {
        let count = ((patches.rows * patches.columns) as i32).max(1);
        let divide = |sum: i32| (sum.wrapping_add(sum.signum() * (count / 2)) / count) as i8;
        let start = count.wrapping_mul(-i32::from(zero_point));
        patches.fold(
            start,
            |sum: i32, value| sum.wrapping_add(value.into()),
            |sum| divide(sum).wrapping_add(zero_point),
        );
    }
}

fn work(Window { batches, y, x }: &Window, channels: usize) -> u64 {
    turns(&[*batches, y.output, x.output, channels, y.kernel, x.kernel])
}

impl Operation for AveragePool {
    fn rows(&self) -> usize {
        self.window.rows()
    }

    fn footprint(&self, rows: Span) -> Footprint {
        footprint(&self.window, self.channels, rows)
    }

    fn work(&self) -> u64 {
        work(&self.window, self.channels)
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        pool(&self.window, self.channels, rows, io, &|patches| L::average(patches, self.zero_point))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaxPool {
    pub window: Window,
    pub channels: usize,
    pub clamp: Clamp,
}

impl MaxPool {
    pub(crate) fn reference(patches: Patches) {
        patches.fold(i8::MIN, i8::max, |largest| largest);
    }
}

impl Operation for MaxPool {
    fn rows(&self) -> usize {
        self.window.rows()
    }

    fn footprint(&self, rows: Span) -> Footprint {
        footprint(&self.window, self.channels, rows)
    }

    fn work(&self) -> u64 {
        work(&self.window, self.channels)
    }

    fn compute<L: Loops>(&self, rows: Span, io: Io) -> Done {
        pool(&self.window, self.channels, rows, Io { write: &mut *io.write, ..io }, &L::maximum)?;
        self.clamp.narrow(cast_mut(io.write)?);
        Some(())
    }
}
