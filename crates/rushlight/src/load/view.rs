//! A tensor as lowering sees it: a shape and strides over a buffer. Every operator uses these
//! functions, so the larger ones are kept from being inlined.

use rushlight_kernels::float::Planes;
use rushlight_kernels::{MAX_RANK, Strided};

use super::error::{Problem, require};
use crate::{Buffer, DType};

/// Dimensions from the outermost in memory. Entries past the tensor's rank name no dimension.
pub type Order = [u8; MAX_RANK];

pub const CONTIGUOUS: Order = [0, 1, 2, 3, 4, 5, 6, 7];
pub const CHANNELS_LAST: Order = [0, 2, 3, 1, 4, 5, 6, 7];

/// The most bytes in a tensor, an arena or a file.
pub const MAX_BYTES: usize = 1 << 30;

/// Holding one proves that the tensor's size is at most `MAX_BYTES`, so products of its sizes and
/// strides do not overflow. Sizes past `rank` are 1.
#[derive(Clone, Copy)]
pub struct View {
    pub dtype: DType,
    pub rank: usize,
    pub sizes: [usize; MAX_RANK],
    pub strides: [usize; MAX_RANK],
    pub buffer: Buffer,
}

/// `dims` as an order, if it names each of `rank` dimensions once. Negative ones count from the end.
pub fn permutation(rank: usize, dims: impl ExactSizeIterator<Item = i64>) -> Result<Order, Problem> {
    require(dims.len() == rank, "an order of dimensions has the wrong length")?;
    let (mut order, mut seen) = (CONTIGUOUS, 0u32);
    for (slot, dim) in order.iter_mut().zip(dims) {
        *slot = dimension(rank, dim)? as u8;
        seen |= 1 << *slot;
    }
    require(seen.count_ones() as usize == rank, "an order of dimensions repeats one")?;
    Ok(order)
}

pub fn dimension(rank: usize, dim: i64) -> Result<usize, Problem> {
    let rank = rank.max(1) as i64;
    require((-rank..rank).contains(&dim), "a dimension is out of range")?;
    Ok(if dim < 0 { dim + rank } else { dim } as usize)
}

impl View {
    /// A dense tensor, with a buffer of the right length that has no place yet.
    pub fn new(
        dtype: DType,
        sizes: impl ExactSizeIterator<Item = i32>,
        order: &Order,
    ) -> Result<Self, Problem> {
        require(sizes.len() <= MAX_RANK, "a tensor has more than 8 dimensions")?;
        let mut view = Self {
            dtype,
            rank: sizes.len(),
            sizes: [1; MAX_RANK],
            strides: [0; MAX_RANK],
            buffer: Buffer::NONE,
        };
        let mut bound = dtype.size();
        for (slot, size) in view.sizes.iter_mut().zip(sizes) {
            *slot = usize::try_from(size).map_err(|_| "a tensor has a negative size")?;
            bound = bound.saturating_mul((*slot).max(1));
        }
        require(bound <= MAX_BYTES, "a tensor is larger than 1 GiB")?;
        Ok(view.laid_out(order))
    }

    /// The same shape, dense in `order`, with no place yet.
    #[inline(never)]
    pub fn laid_out(mut self, order: &Order) -> Self {
        let mut elements = 1;
        for &dim in order.iter().rev() {
            self.strides[usize::from(dim)] = elements;
            elements *= self.sizes[usize::from(dim)];
        }
        Self { buffer: Buffer { len: (elements * self.dtype.size()) as u32, ..Buffer::NONE }, ..self }
    }

    pub fn shape(&self) -> &[usize] {
        &self.sizes[..self.rank]
    }

    pub fn elements(&self) -> usize {
        self.sizes.iter().product()
    }

    #[inline(never)]
    pub fn is_dense_in(&self, order: &Order) -> bool {
        let dense = self.laid_out(order);
        (0..self.rank).all(|dim| self.sizes[dim] == 1 || self.strides[dim] == dense.strides[dim])
    }

    /// The order that the tensor is in.
    #[inline(never)]
    pub fn order(&self) -> Order {
        let mut order = CONTIGUOUS;
        for sorted in 1..self.rank {
            for at in (0..sorted).rev() {
                if self.strides[usize::from(order[at])] < self.strides[usize::from(order[at + 1])] {
                    order.swap(at, at + 1);
                }
            }
        }
        order
    }

    /// As `order`, but with `dim` innermost.
    pub fn order_ending_in(&self, dim: usize) -> Order {
        let mut order = self.order();
        let at = order.iter().position(|&other| usize::from(other) == dim).unwrap_or(0);
        order[at..].rotate_left(1);
        order
    }

    /// Dimension `i` of the result is dimension `dims[i]` of this.
    #[inline(never)]
    pub fn permuted(self, dims: &Order) -> Self {
        let pick = |values: [usize; MAX_RANK]| dims.map(|dim| values[usize::from(dim)]);
        Self { sizes: pick(self.sizes), strides: pick(self.strides), ..self }
    }

    /// With a dimension of size 1 at `dim`. The rank must be under the limit.
    #[inline(never)]
    pub fn unsqueezed(mut self, dim: usize) -> Self {
        self.sizes[dim..].rotate_right(1);
        self.strides[dim..].rotate_right(1);
        Self { rank: self.rank + 1, ..self }
    }

    #[inline(never)]
    pub fn broadcast_to(mut self, target: &Self) -> Result<Self, Problem> {
        const MISMATCH: &str = "a shape does not broadcast to the output's";
        require(self.rank <= target.rank, MISMATCH)?;
        while self.rank < target.rank {
            self = self.unsqueezed(0);
        }
        for dim in 0..MAX_RANK {
            if self.sizes[dim] == 1 {
                self.strides[dim] = 0;
            } else {
                require(self.sizes[dim] == target.sizes[dim], MISMATCH)?;
            }
        }
        Ok(Self { sizes: target.sizes, ..self })
    }

    /// The strides of a `[batch, channel, y, x]` tensor.
    #[inline(never)]
    pub fn planes(&self) -> Planes {
        let [batch, channel, y, x] =
            core::array::from_fn(|dim| if self.sizes[dim] == 1 { 0 } else { self.strides[dim] });
        Planes { batch, channel, y, x }
    }
}

/// A walk over the first view's shape.
#[inline(never)]
pub fn walk<const N: usize>(views: [&View; N]) -> Strided<N> {
    Strided::new((0..views[0].rank).map(|dim| (views[0].sizes[dim], views.map(|view| view.strides[dim]))))
}
