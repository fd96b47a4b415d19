//! Pooling, in any dim order.

use super::Planes;
use crate::operation::cast_mut;
use crate::{Axis, Done, Footprint, Io, Loops, Operation, Span, Window};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    /// Divides by `divisor` if it is given, and otherwise by the number of taps in the image, or
    /// in the image and its padding.
    Average {
        counts_padding: bool,
        divisor: Option<i32>,
    },
    Largest,
    /// Writes where in its plane the largest value is, as int64.
    LargestIndex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatPool {
    pub window: Window,
    pub channels: usize,
    pub input: Planes,
    pub output: Planes,
    pub pooling: Pooling,
}

impl FloatPool {
    fn average(
        &self,
        plane: &[f32],
        y: usize,
        x: usize,
        counts_padding: bool,
        divisor: Option<i32>,
    ) -> Option<f32> {
        let (rows, columns) = (self.window.y.sources(y), self.window.x.sources(x));
        let mut sum = 0.0;
        for row in rows.clone() {
            for column in columns.clone() {
                sum += plane.get(row * self.input.y + column * self.input.x)?;
            }
        }
        let padded =
            |axis: &Axis, at: usize| axis.kernel.min(axis.input + 2 * axis.padding - at * axis.stride);
        let taps = match counts_padding {
            true => padded(&self.window.y, y) * padded(&self.window.x, x),
            false => rows.len() * columns.len(),
        };
        Some(sum / divisor.map_or(taps as f32, |divisor| divisor as f32))
    }

    /// The first largest value, or the last NaN, and its index.
    fn largest(&self, plane: &[f32], y: usize, x: usize) -> Option<(f32, usize)> {
        let (rows, columns) = (&self.window.y, &self.window.x);
        let mut best = None;
        for row in (0..rows.kernel).filter_map(|tap| rows.source(y, tap)) {
            for column in (0..columns.kernel).filter_map(|tap| columns.source(x, tap)) {
                let value = *plane.get(row * self.input.y + column * self.input.x)?;
                if best.is_none_or(|(best, _)| value > best || value.is_nan()) {
                    best = Some((value, row * columns.input + column));
                }
            }
        }
        Some(best.unwrap_or((f32::NEG_INFINITY, 0)))
    }
}

impl Operation for FloatPool {
    fn footprint(&self, _: Span) -> Footprint {
        let Window { batches, y, x } = self.window;
        let element_bytes = if self.pooling == Pooling::LargestIndex { 8 } else { 4 };
        let input = self.input.span([batches, self.channels, y.input, x.input], 4);
        Footprint::new([input], self.output.span([batches, self.channels, y.output, x.output], element_bytes))
    }

    fn compute<L: Loops>(&self, _: Span, io: Io) -> Done {
        let (input, out) = (io.read::<f32>(0)?, cast_mut::<u32>(io.write)?);
        for (batch, channel) in
            (0..self.window.batches).flat_map(|batch| (0..self.channels).map(move |c| (batch, c)))
        {
            let plane = input.get(batch * self.input.batch + channel * self.input.channel..)?;
            for (y, x) in
                (0..self.window.y.output).flat_map(|y| (0..self.window.x.output).map(move |x| (y, x)))
            {
                let planes = &self.output;
                let at = batch * planes.batch + channel * planes.channel + y * planes.y + x * planes.x;
                match self.pooling {
                    Pooling::Average { counts_padding, divisor } => {
                        *out.get_mut(at)? = self.average(plane, y, x, counts_padding, divisor)?.to_bits();
                    }
                    Pooling::Largest => *out.get_mut(at)? = self.largest(plane, y, x)?.0.to_bits(),
                    Pooling::LargestIndex => {
                        *out.get_mut(2 * at..)?.first_chunk_mut()? = [self.largest(plane, y, x)?.1 as u32, 0];
                    }
                }
            }
        }
        Some(())
    }
}
