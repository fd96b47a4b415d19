//! The Fourier transform, and sampling an image at a grid of points.

use core::mem::swap;

use super::{Rows, ends};
use crate::number::Real;
use crate::operation::cast_mut;
use crate::resample::cubic;
use crate::{Done, Io};

/// Transforms a row of complex numbers, and scales it by the parameter. Reads the row, and the powers
/// of e^(-2 pi i / length). Each pass splits off the length's least prime factor, and sorts as it goes.
pub fn fourier<T: Real>(this: &Rows, io: Io) -> Done {
    type Complex<T> = [<T as crate::number::Number>::Stored; 2];
    let (row, roots) = (io.read::<Complex<T>>(0)?, io.read::<Complex<T>>(1)?);
    let (len, scale) = (row.len(), this.parameters::<T>()[0]);
    let (mut from, mut to) = cast_mut::<Complex<T>>(io.scratch)?.split_at_mut_checked(len)?;
    from.copy_from_slice(row);
    // Each of the `len / done` interleaved sequences holds a transform of length `done`.
    let (mut done, mut radix) = (1, 2);
    while done < len {
        while !(len / done).is_multiple_of(radix) {
            radix += 1;
        }
        let left = len / done / radix;
        for frequency in 0..done * radix {
            let (terms, turn) = (from.get(frequency % done * radix * left..)?, frequency * left);
            for (sequence, to) in to.get_mut(frequency * left..)?.iter_mut().take(left).enumerate() {
                let (mut sum, mut power) = (terms.get(sequence)?.map(T::load), 0);
                for term in 1..radix {
                    power = (power + turn) % len;
                    let ([a, b], [c, d]) =
                        (terms.get(term * left + sequence)?.map(T::load), roots.get(power)?.map(T::load));
                    sum = [sum[0] + (a * c - b * d), sum[1] + (a * d + b * c)];
                }
                *to = sum.map(T::store);
            }
        }
        swap(&mut from, &mut to);
        done *= radix;
    }
    for (out, value) in cast_mut::<Complex<T>>(io.write)?.iter_mut().zip(from) {
        *out = value.map(|part| (T::load(part) * scale).store());
    }
    Some(())
}

/// One axis of an image, with how it is extended: by zeros, by its border, or by reflection.
struct Extended {
    size: usize,
    padding: i32,
    corners: bool,
}

impl Extended {
    fn fold<T: Real>(&self, mut at: T) -> Option<T> {
        let last = T::count(self.size - 1);
        if self.padding == 2 {
            let (low, span) = if self.corners { (T::ZERO, last) } else { (T::of(-0.5), last + T::ONE) };
            let along = if span == T::ZERO { span } else { (at - low).magnitude().modulo(span + span)? };
            at = low + if along > span { span + span - along } else { along };
        }
        Some(if self.padding == 0 { at } else { at.larger(T::ZERO).smaller(last) })
    }

    /// Up to four places, each with its weight. Those outside the image are `None`.
    fn taps<T: Real>(&self, coordinate: T, mode: i32) -> Option<[(Option<usize>, T); 4]> {
        let (half, size) = ((coordinate + T::ONE) / T::of(2.0), T::count(self.size));
        let at = if self.corners { half * (size - T::ONE) } else { half * size - T::of(0.5) };
        let at = if mode == 2 { at } else { self.fold(at)? };
        let (first, count) =
            [(at.floor(), 2), (at.round(), 1), (at.floor() - T::ONE, 4)][mode.clamp(0, 2) as usize];
        let mut taps = [(None, T::ZERO); 4];
        for (index, tap) in taps.iter_mut().enumerate().take(count) {
            let (place, gap) = (first + T::count(index), (first + T::count(index) - at).magnitude());
            let (place, weight) = match mode {
                0 => (place, T::ONE - gap),
                1 => (place, T::ONE),
                _ => (self.fold(place)?, cubic(gap, T::of(-0.75))),
            };
            *tap = ((place >= T::ZERO && place < size).then(|| place.cast::<i32>() as usize), weight);
        }
        Some(taps)
    }
}

/// Reads an image's planes and a grid of (x, y) points. The sizes are the image's height and width. The
/// parameters are the mode (bilinear, nearest or bicubic), the padding, and whether corners are aligned.
pub fn sample_grid<T: Real>(this: &Rows, io: Io) -> Done {
    let ([height, width, ..], [mode, padding, corners]) = (this.sizes, this.parameters::<i32>());
    let (grid, (image, out)) = (io.read::<[T::Stored; 2]>(1)?, ends::<T, T>(io)?);
    let taps = |size, at| Extended { size, padding, corners: corners == 1 }.taps(T::load(at), mode);
    for (point, &[x, y]) in grid.iter().enumerate() {
        let (rows, columns) = (taps(height, y)?, taps(width, x)?);
        for (channel, plane) in image.chunks_exact((height * width).max(1)).enumerate() {
            let mut sum = T::ZERO;
            for ((row, down), (column, across)) in
                rows.into_iter().flat_map(|row| columns.map(|column| (row, column)))
            {
                if let Some((row, column)) = row.zip(column) {
                    sum = sum + T::load(*plane.get(row * width + column)?) * down * across;
                }
            }
            *out.get_mut(channel * grid.len() + point)? = sum.store();
        }
    }
    Some(())
}
