//! A tensor as lowering sees it: a shape and strides over a buffer. Every operator uses these
//! functions, so the larger ones are kept from being inlined.

use core::mem::replace;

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

/// From the first eight sizes. Collecting them would link a panic.
pub fn shape_of(sizes: impl Iterator<Item = usize>) -> Shape {
    let mut shape = Shape::new();
    sizes.for_each(|size| _ = shape.push(size));
    shape
}

pub const TOO_MANY_DIMENSIONS: &str = "it needs a tensor of more than 8 dimensions";

/// The most bytes in a tensor, an arena or a file.
pub const MAX_BYTES: usize = 1 << 30;

/// Holding one proves that the tensor's size is at most `MAX_BYTES`, so products of its sizes and
/// strides do not overflow. Sizes past `rank` are 1.
#[derive(Clone, Copy)]
// With the bytes last, moving one in or out of a `Result` is a copy of aligned words.
#[repr(C)]
pub struct View {
    pub sizes: [usize; MAX_RANK],
    pub strides: [usize; MAX_RANK],
    pub rank: usize,
    pub buffer: Buffer,
    pub dtype: DType,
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
        Self::dense(dtype, shape.len(), order, |dim| shape.get(dim).copied())
    }

    /// The same, where `size` gives each dimension below `rank`, and `order` names each of those once.
    #[inline(always)]
    pub fn dense(
        dtype: DType,
        rank: usize,
        order: &[u8],
        size: impl Fn(usize) -> Option<usize>,
    ) -> Result<Self, Problem> {
        let (mut sizes, mut strides, mut elements, mut is_empty) =
            ([1; MAX_RANK], [0; MAX_RANK], 1usize, false);
        for dim in order.iter().rev().map(|&dim| usize::from(dim) % MAX_RANK) {
            let Some(size) = size(dim) else { continue };
            (sizes[dim], strides[dim]) = (size, elements);
            (elements, is_empty) = (elements.saturating_mul(size.max(1)), is_empty || size == 0);
        }
        let bytes = elements.saturating_mul(dtype.size());
        require(bytes <= MAX_BYTES, "a tensor is larger than 1 GiB")?;
        Ok(Self {
            dtype,
            rank,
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
        self.sizes.get(..self.rank).unwrap_or_default()
    }

    pub fn size(&self, dim: usize) -> usize {
        self.sizes.get(dim).copied().unwrap_or(1)
    }

    /// The shape, with another size along `dim` unless there are no dimensions.
    pub fn shape_with(&self, dim: usize, size: usize) -> Shape {
        shape_of(self.shape().iter().enumerate().map(|(at, &old)| if at == dim { size } else { old }))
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
        let stride = |dim: u8| self.strides[usize::from(dim) % MAX_RANK];
        for sorted in 1..self.rank.min(MAX_RANK) {
            for at in (0..sorted).rev() {
                if stride(order[at]) < stride(order[at + 1]) {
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

    /// Adds `count` dimensions of size 1 at `dim`.
    #[inline(never)]
    fn open_gap(&mut self, dim: usize, count: usize) -> Result<(), Problem> {
        require(self.rank + count <= MAX_RANK && dim <= self.rank, TOO_MANY_DIMENSIONS)?;
        self.rank += count;
        for to in (dim..self.rank).rev().map(|to| to % MAX_RANK) {
            let from = to.checked_sub(count).filter(|&from| from >= dim).map(|from| from % MAX_RANK);
            (self.sizes[to], self.strides[to]) =
                from.map_or((1, 0), |from| (self.sizes[from], self.strides[from]));
        }
        Ok(())
    }

    /// With a new dimension at `dim`.
    #[inline(never)]
    pub fn inserted(mut self, dim: usize, size: usize, stride: usize) -> Result<Self, Problem> {
        self.open_gap(dim, 1)?;
        (self.sizes[dim % MAX_RANK], self.strides[dim % MAX_RANK]) = (size, stride);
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
        if self.rank < rank {
            self.open_gap(dim.min(self.rank), rank - self.rank)?;
        }
        Ok(self)
    }

    /// The first slice along `dim`, without that dimension.
    #[inline(never)]
    pub fn removed(mut self, dim: usize) -> Self {
        let mut carried = (1, self.strides.get(dim).copied().unwrap_or(0));
        for (size, stride) in self.sizes.iter_mut().zip(&mut self.strides).skip(dim).rev() {
            carried = (replace(size, carried.0), replace(stride, carried.1));
        }
        self.rank = self.rank.saturating_sub(1);
        self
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
    pub fn broadcast_to(&self, target: &Self) -> Result<Self, Problem> {
        Ok(Self { sizes: target.sizes, strides: self.strides_in(target)?, rank: target.rank, ..*self })
    }

    /// The strides that it has when it is broadcast to `target`.
    #[inline(never)]
    pub fn strides_in(&self, target: &Self) -> Result<[usize; MAX_RANK], Problem> {
        let (added, mut strides) = (target.rank.checked_sub(self.rank).ok_or(NO_BROADCAST)?, [0; MAX_RANK]);
        let own = self.sizes.iter().zip(&self.strides).take(self.rank);
        for ((&size, &stride), (slot, &wanted)) in own.zip(strides.iter_mut().zip(&target.sizes).skip(added))
        {
            if size != 1 {
                require(size == wanted, NO_BROADCAST)?;
                *slot = stride;
            }
        }
        Ok(strides)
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
    if shape.len() < other.len() {
        require(other.len() <= MAX_RANK, TOO_MANY_DIMENSIONS)?;
        *shape = shape_of(other.iter().take(other.len() - shape.len()).chain(&*shape).copied());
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
    walk_by(views[0], views.map(|view| &view.strides))
}

#[inline(always)]
pub fn walk_by<const N: usize>(view: &View, strides: [&[usize; MAX_RANK]; N]) -> Strided<N> {
    let dims = (0..view.rank).map(|dim| dim % MAX_RANK);
    Strided::new(dims.map(|dim| (view.sizes[dim], strides.map(|strides| strides[dim]))))
}
