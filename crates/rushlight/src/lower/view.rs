//! A tensor as lowering sees it: a shape and strides over a buffer. Every operator uses these
//! functions, so the larger ones are kept from being inlined.

use rushlight_kernels::float::Planes;
use rushlight_kernels::{MAX_RANK, Strided};

use super::{Problem, require};
use crate::{Buffer, DType};

/// Dimensions from the outermost in memory. Entries past the tensor's rank name no dimension.
pub type Order = [u8; MAX_RANK];

pub const CONTIGUOUS: Order = [0, 1, 2, 3, 4, 5, 6, 7];
pub const CHANNELS_LAST: Order = [0, 2, 3, 1, 4, 5, 6, 7];

/// A bit for each dimension.
pub type Dims = u8;

pub type Shape = heapless::Vec<usize, MAX_RANK>;

pub const TOO_MANY_DIMENSIONS: &str = "it needs a tensor of more than 8 dimensions";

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
    #[inline(never)]
    pub fn new(dtype: DType, shape: &[usize], order: &Order) -> Result<Self, Problem> {
        require(shape.len() <= MAX_RANK, TOO_MANY_DIMENSIONS)?;
        let (mut sizes, mut strides, mut elements, mut is_empty) =
            ([1; MAX_RANK], [0; MAX_RANK], 1usize, false);
        for dim in order.iter().rev().map(|&dim| usize::from(dim) % MAX_RANK) {
            let Some(&size) = shape.get(dim) else { continue };
            (sizes[dim], strides[dim]) = (size, elements);
            (elements, is_empty) = (elements.saturating_mul(size.max(1)), is_empty || size == 0);
        }
        let bytes = elements.saturating_mul(dtype.size());
        require(bytes <= MAX_BYTES, "a tensor is larger than 1 GiB")?;
        Ok(Self {
            dtype,
            rank: shape.len(),
            sizes,
            strides,
            buffer: Buffer { len: if is_empty { 0 } else { bytes as u32 }, ..Buffer::NONE },
        })
    }

    /// The same elements as a contiguous tensor of another shape.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Self, Problem> {
        Ok(Self { buffer: self.buffer, ..Self::new(self.dtype, shape, &CONTIGUOUS)? })
    }

    pub fn shape(&self) -> &[usize] {
        &self.sizes[..self.rank]
    }

    /// The shape, with another size along `dim` unless there are no dimensions.
    pub fn shape_with(&self, dim: usize, size: usize) -> Shape {
        self.shape().iter().enumerate().map(|(at, &old)| if at == dim { size } else { old }).collect()
    }

    pub fn elements(&self) -> usize {
        self.sizes.iter().product()
    }

    #[inline(never)]
    pub fn is_dense_in(&self, order: &Order) -> bool {
        let mut elements = 1;
        order.iter().rev().map(|&dim| usize::from(dim) % MAX_RANK).all(|dim| {
            let stride = elements;
            elements *= self.sizes[dim].max(1);
            self.sizes[dim] == 1 || self.strides[dim] == stride
        })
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

    /// As `order`, but with the dimensions in `inner` innermost, in their logical order.
    #[inline(never)]
    pub fn order_ending_in(&self, inner: Dims) -> Order {
        let mut order = self.order();
        for dim in (0..MAX_RANK as u8).filter(|dim| inner & 1 << dim != 0) {
            let at = order.iter().position(|&other| other == dim).unwrap_or(0);
            order[at..].rotate_left(1);
        }
        order
    }

    /// Dimension `i` of the result is dimension `dims[i]` of this.
    #[inline(never)]
    pub fn permuted(self, dims: &Order) -> Self {
        let pick = |values: [usize; MAX_RANK]| dims.map(|dim| values[usize::from(dim)]);
        Self { sizes: pick(self.sizes), strides: pick(self.strides), ..self }
    }

    pub fn transposed(mut self, a: usize, b: usize) -> Self {
        self.sizes.swap(a, b);
        self.strides.swap(a, b);
        self
    }

    /// With a new dimension at `dim`.
    #[inline(never)]
    pub fn inserted(mut self, dim: usize, size: usize, stride: usize) -> Result<Self, Problem> {
        require(self.rank < MAX_RANK && dim <= self.rank, TOO_MANY_DIMENSIONS)?;
        self.sizes[dim..].rotate_right(1);
        self.strides[dim..].rotate_right(1);
        (self.sizes[dim], self.strides[dim], self.rank) = (size, stride, self.rank + 1);
        require(
            self.sizes.iter().fold(1usize, |all, &size| all.saturating_mul(size)) <= MAX_BYTES,
            "a tensor is too large",
        )?;
        Ok(self)
    }

    pub fn unsqueezed(self, dim: usize) -> Result<Self, Problem> {
        self.inserted(dim, 1, 0)
    }

    /// With dimensions of size 1 added at `dim`, up to `rank`.
    #[inline(never)]
    pub fn with_rank(mut self, rank: usize, dim: usize) -> Result<Self, Problem> {
        while self.rank < rank {
            self = self.unsqueezed(dim.min(self.rank))?;
        }
        Ok(self)
    }

    /// The first slice along `dim`, without that dimension.
    #[inline(never)]
    pub fn removed(mut self, dim: usize) -> Self {
        self.sizes[dim] = 1;
        self.sizes[dim..].rotate_left(1);
        self.strides[dim..].rotate_left(1);
        Self { rank: self.rank.saturating_sub(1), ..self }
    }

    /// With `dim` as two dimensions, of which the second has `inner` elements.
    pub fn split(mut self, dim: usize, inner: usize) -> Result<Self, Problem> {
        require(inner > 0 && self.sizes[dim].is_multiple_of(inner), "a size does not divide evenly")?;
        let stride = self.strides[dim];
        (self.sizes[dim], self.strides[dim]) = (self.sizes[dim] / inner, stride.saturating_mul(inner));
        self.inserted(dim + 1, inner, stride)
    }

    /// From `elements` further on in memory.
    #[inline(never)]
    pub fn advanced(self, elements: usize) -> Self {
        let skipped = elements.saturating_mul(self.dtype.size()).min(self.buffer.len as usize) as u32;
        Self {
            buffer: Buffer {
                offset: self.buffer.offset + skipped,
                len: self.buffer.len - skipped,
                ..self.buffer
            },
            ..self
        }
    }

    #[inline(never)]
    pub fn narrowed(mut self, dim: usize, start: usize, len: usize) -> Result<Self, Problem> {
        require(
            start <= self.sizes[dim] && len <= self.sizes[dim] - start,
            "a range lies outside its dimension",
        )?;
        self.sizes[dim] = len;
        Ok(self.advanced(start * self.strides[dim]))
    }

    /// The real parts of complex numbers. Each imaginary part follows its own.
    pub fn real(self) -> Result<Self, Problem> {
        require(self.dtype.is_complex(), "its tensor is not complex")?;
        Ok(Self { dtype: self.dtype.wide(), strides: self.strides.map(|stride| 2 * stride), ..self })
    }

    /// Both parts, as a last dimension.
    pub fn parts(self) -> Result<Self, Problem> {
        self.real()?.inserted(self.rank, 2, 1)
    }

    #[inline(never)]
    pub fn broadcast_to(self, target: &Self) -> Result<Self, Problem> {
        require(self.rank <= target.rank, NO_BROADCAST)?;
        let mut view = self.with_rank(target.rank, 0)?;
        for dim in 0..MAX_RANK {
            if view.sizes[dim] == 1 {
                view.strides[dim] = 0;
            } else {
                require(view.sizes[dim] == target.sizes[dim], NO_BROADCAST)?;
            }
        }
        Ok(Self { sizes: target.sizes, ..view })
    }

    /// The strides of a `[batch, channel, y, x]` tensor.
    #[inline(never)]
    pub fn planes(&self) -> Planes {
        let [batch, channel, y, x] =
            core::array::from_fn(|dim| if self.sizes[dim] == 1 { 0 } else { self.strides[dim] });
        Planes { batch, channel, y, x }
    }
}

const NO_BROADCAST: &str = "its tensors' shapes do not broadcast";

/// Grows `shape` to what it and `other` broadcast to.
#[inline(never)]
pub fn broadcast(shape: &mut Shape, other: &[usize]) -> Result<(), Problem> {
    while shape.len() < other.len() {
        shape.insert(0, 1).map_err(|_| TOO_MANY_DIMENSIONS)?;
    }
    for (size, &other) in shape.iter_mut().rev().zip(other.iter().rev()).filter(|(_, other)| **other != 1) {
        require(*size == 1 || *size == other, NO_BROADCAST)?;
        *size = other;
    }
    Ok(())
}

/// A walk over the first view's shape.
#[inline(never)]
pub fn walk<const N: usize>(views: [&View; N]) -> Strided<N> {
    Strided::new((0..views[0].rank).map(|dim| (views[0].sizes[dim], views.map(|view| view.strides[dim]))))
}
