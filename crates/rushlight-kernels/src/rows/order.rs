//! Operators that compare a row's values, and give int64 indices. The first size is 1 to prefer the
//! larger, and 0 the smaller.

use super::{Row, Rows, ends};
use crate::number::{Number, Wide};
use crate::operation::cast_mut;
use crate::{Done, Io};

/// With NaN above everything.
fn exceeds<T: Wide>(a: T, b: T) -> bool {
    a > b || (a.is_nan() && !b.is_nan())
}

/// With NaN ahead of everything, whichever is preferred.
fn beats<T: Wide>(this: &Rows, a: T, b: T) -> bool {
    if this.sizes[0] == 1 { exceeds(a, b) } else { a < b || (a.is_nan() && !b.is_nan()) }
}

/// The first of the best.
pub fn best<T: Wide>(this: &Rows, io: Io) -> Done {
    let (row, out) = ends::<T, i64>(io)?;
    let values = row.iter().map(|&value| T::load(value)).zip(0..);
    *out.first_mut()? =
        [values.reduce(|best, next| if beats(this, next.0, best.0) { next } else { best })?.1, 0];
    Some(())
}

/// The last of the best so far.
pub fn running_best<T: Wide>(this: &Rows, io: Io) -> Done {
    let (row, out) = ends::<T, i64>(io)?;
    let mut best = (T::load(*row.first()?), 0);
    for (next, out) in row.iter().map(|&value| T::load(value)).zip(0..).zip(out) {
        best = if beats(this, best.0, next.0) { best } else { next };
        *out = [best.1, 0];
    }
    Some(())
}

/// Fills `top` with the indices of the best, in order, and earlier ones first among equals.
fn rank<T: Wide>(row: Row<T>, larger: bool, top: &mut [[u32; 2]]) -> Done {
    for (index, &value) in row.iter().enumerate() {
        let stays_ahead = |&[other, _]: &[u32; 2]| {
            let (value, other) =
                (T::load(value), row.get(other as usize).map_or(T::ZERO, |&other| T::load(other)));
            !if larger { exceeds(value, other) } else { exceeds(other, value) }
        };
        let (filled, len) = (top.get(..index).unwrap_or(top), top.len());
        let place = filled.partition_point(stays_ahead);
        if place < len {
            top.copy_within(place..index.min(len - 1), place + 1);
            *top.get_mut(place)? = [index as u32, 0];
        }
    }
    Some(())
}

pub fn top<T: Wide>(this: &Rows, io: Io) -> Done {
    let (row, out) = ends::<T, i64>(io)?;
    rank::<T>(row, this.sizes[0] == 1, out)
}

/// The lower median, or the first NaN. The scratch has an index for each value up to the median.
pub fn median<T: Wide>(this: &Rows, io: Io) -> Done {
    let (row, lower) = (io.read::<T::Stored>(0)?, cast_mut(io.scratch.get_mut(..this.scratch_bytes)?)?);
    rank::<T>(row, false, lower)?;
    let nan = row.iter().position(|&value| T::load(value).is_nan());
    *cast_mut(io.write)?.first_mut()? = nan.map_or(*lower.last()?, |index| [index as u32, 0]);
    Some(())
}

/// Where each value belongs among the sorted boundaries: after its equals, if the first size is 1.
pub fn buckets<T: Wide>(this: &Rows, io: Io) -> Done {
    let (boundaries, (values, out)) = (io.read::<T::Stored>(1)?, ends::<T, i32>(io)?);
    for (out, value) in out.iter_mut().zip(values.iter().map(|&value| T::load(value))) {
        let lies_after = |boundary: T| boundary > value || (boundary == value && this.sizes[0] == 0);
        *out = boundaries.partition_point(|&boundary| !lies_after(T::load(boundary))) as i32;
    }
    Some(())
}

/// The values at some indices. The first size is an element's bytes.
pub fn take(this: &Rows, io: Io) -> Done {
    let (bytes, indices) = (this.sizes[0].max(1), io.read::<<i64 as Number>::Stored>(1)?);
    for (out, &[index, _]) in io.write.chunks_exact_mut(bytes).zip(indices) {
        out.copy_from_slice(io.reads[0].chunks_exact(bytes).nth(index as usize)?);
    }
    Some(())
}
