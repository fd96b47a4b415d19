//! Operators that compare a row's values, and give int64 indices. The first size is 1 to prefer the
//! larger, and 0 the smaller.

use super::Rows;
use crate::number::{Number, Wide};
use crate::operation::cast_mut;
use crate::{Done, Io};

/// A value as an integer in the same order, after whether it is NaN. All dtypes then share the code.
type Key = (bool, i64);

/// A row's keys.
struct Keys<'a> {
    bytes: &'a [u8],
    len: usize,
    read: fn(&[u8], usize) -> Key,
}

impl<'a> Keys<'a> {
    fn new<T: Wide>(bytes: &'a [u8]) -> Self {
        let read = |bytes: &[u8], index: usize| {
            let size = size_of::<T::Stored>();
            let value = bytes
                .get(index * size..(index + 1) * size)
                .map_or(T::ZERO, |bytes| T::load(bytemuck::pod_read_unaligned(bytes)));
            if value.is_nan() { (true, 0) } else { (false, value.ordinal()) }
        };
        Self { bytes, len: bytes.len() / size_of::<T::Stored>(), read }
    }

    fn at(&self, index: usize) -> Key {
        (self.read)(self.bytes, index)
    }

    /// The last of the best so far, for each index; or if `out` has room for one, the first of the best.
    #[inline(never)]
    fn best(&self, larger: bool, out: &mut [[u32; 2]]) -> Done {
        let (mut best, last) = (((false, i64::MIN), 0), out.len().checked_sub(1)?);
        for index in 0..self.len {
            // NaN comes ahead of everything, whichever is preferred.
            let key = if larger { self.at(index) } else { (self.at(index).0, !self.at(index).1) };
            best = if key > best.0 || (key == best.0 && last > 0) { (key, index) } else { best };
            out[index.min(last)] = [best.1 as u32, 0];
        }
        Some(())
    }

    /// Fills `top` with the indices of the best, in order, and earlier ones first among equals.
    #[inline(never)]
    fn rank(&self, larger: bool, top: &mut [[u32; 2]]) -> Done {
        for index in 0..self.len {
            let (key, filled, len) = (self.at(index), top.get(..index).unwrap_or(top), top.len());
            let place = filled.partition_point(|&[other, _]| {
                if larger { self.at(other as usize) >= key } else { self.at(other as usize) <= key }
            });
            if place < len {
                top.copy_within(place..index.min(len - 1), place + 1);
                *top.get_mut(place)? = [index as u32, 0];
            }
        }
        Some(())
    }

    #[inline(never)]
    fn median(&self, lower: &mut [[u32; 2]], out: &mut [[u32; 2]]) -> Done {
        self.rank(false, lower)?;
        let nan = (0..self.len).find(|&index| self.at(index).0);
        *out.first_mut()? = nan.map_or(*lower.last()?, |index| [index as u32, 0]);
        Some(())
    }

    #[inline(never)]
    fn buckets(&self, values: &Self, after_equals: bool, out: &mut [u32]) -> Done {
        for (index, out) in out.iter_mut().enumerate() {
            let (value, mut low, mut high) = (values.at(index), 0, self.len);
            while low < high {
                let (middle, boundary) = (low.midpoint(high), self.at(low.midpoint(high)));
                let lies_before = boundary < value || boundary.0 || (boundary == value && after_equals);
                (low, high) = if lies_before { (middle + 1, high) } else { (low, middle) };
            }
            *out = low as u32;
        }
        Some(())
    }
}

/// One index, or a running one for each value.
pub fn best<T: Wide>(this: &Rows, io: Io) -> Done {
    Keys::new::<T>(io.reads[0]).best(this.sizes[0] == 1, cast_mut(io.write)?)
}

pub fn top<T: Wide>(this: &Rows, io: Io) -> Done {
    Keys::new::<T>(io.reads[0]).rank(this.sizes[0] == 1, cast_mut(io.write)?)
}

/// The lower median, or the first NaN. The scratch has an index for each value up to the median.
pub fn median<T: Wide>(this: &Rows, io: Io) -> Done {
    Keys::new::<T>(io.reads[0])
        .median(cast_mut(io.scratch.get_mut(..this.scratch_bytes)?)?, cast_mut(io.write)?)
}

/// Where each value belongs among the sorted boundaries, as int32: after its equals, if the first size is 1.
pub fn buckets<T: Wide>(this: &Rows, io: Io) -> Done {
    Keys::new::<T>(io.reads[1]).buckets(&Keys::new::<T>(io.reads[0]), this.sizes[0] == 1, cast_mut(io.write)?)
}

/// The values at some indices. The first size is an element's bytes.
pub fn take(this: &Rows, io: Io) -> Done {
    let (bytes, indices) = (this.sizes[0].max(1), io.read::<<i64 as Number>::Stored>(1)?);
    for (out, &[index, _]) in io.write.chunks_exact_mut(bytes).zip(indices) {
        out.copy_from_slice(io.reads[0].chunks_exact(bytes).nth(index as usize)?);
    }
    Some(())
}
