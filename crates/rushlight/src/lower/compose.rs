//! The pieces that lowerings are put together from: copies, conversions, maps and reductions.

use rushlight_kernels::map::Function;
use rushlight_kernels::reduce::{Reduce, Reduction};
use rushlight_kernels::rows::{RowFunction, Rows};
use rushlight_kernels::{DenseCopy, Fill, Map, Parameters, StridedCopy, functions, routine};

use super::dtype::with_type;
use super::view::{CONTIGUOUS, Order, View, walk, walk_by};
use super::{Call, DTypes, Emitted, Lowered, Problem, Scalar, require};
use crate::{Buffer, DType};

/// Chooses a routine by the dtype that it computes in.
pub type Typed<R> = fn(DType) -> Option<R>;

pub fn choose<R>(typed: Typed<R>, dtype: DType) -> Result<R, Problem> {
    typed(dtype).ok_or(Problem::DType(dtype))
}

pub fn same_shape(a: &View, b: &View) -> Lowered {
    require(a.shape() == b.shape(), "its tensors' shapes do not agree")
}

#[inline(never)]
pub fn parameters(values: &[Scalar], dtype: DType) -> Parameters {
    core::array::from_fn(|index| values.get(index).map_or(0, |value| value.bits(dtype)))
}

/// Every conversion has a wide dtype at one end.
#[inline(never)]
fn conversion<const D: DTypes>(from: DType, to: DType) -> Option<Function> {
    let to_wide = with_type!(D, to, [F32 F64 I32 I64], B => with_type!(D, from, any, A => routine!(functions::convert::<A, B>)));
    let from_wide = with_type!(D, from, [F32 F64 I32 I64], A => with_type!(D, to, any, B => routine!(functions::convert::<A, B>)));
    let samples =
        with_type!(D, from, [U8 I8 I16], A => routine!(functions::widen::<A>)).filter(|_| to == DType::F32);
    samples.or(to_wide.or(from_wide).flatten())
}

/// What a [`Rows`] kernel needs besides its tensors.
#[derive(Clone, Copy)]
pub struct RowWork {
    pub function: RowFunction,
    pub sizes: [usize; 4],
    pub parameters: Parameters,
    pub scratch_bytes: usize,
    /// A bit for each operand that all rows read the whole of.
    pub shared: u8,
}

impl RowWork {
    pub fn new(function: RowFunction) -> Self {
        Self { function, sizes: [0; 4], parameters: [0; 3], scratch_bytes: 0, shared: 0 }
    }

    pub fn sized(function: RowFunction, first: usize) -> Self {
        Self { sizes: [first, 0, 0, 0], ..Self::new(function) }
    }
}

impl Call<'_> {
    /// Copies `from` to the dense `to`, which has its shape.
    #[inline(never)]
    pub(crate) fn copy(&mut self, from: &View, to: &View) -> Lowered {
        self.copy_into(from, to, to, false)
    }

    /// The same, to a `part` of the dense `whole`. With `updates`, the rest of that has been written.
    #[inline(never)]
    pub(super) fn copy_into(&mut self, from: &View, part: &View, whole: &View, updates: bool) -> Lowered {
        require(from.dtype == whole.dtype, "its tensors' dtypes do not agree")?;
        same_shape(from, part)?;
        let (walk, element_bytes) = (walk([part, from]), from.dtype.size());
        if from.elements() == 0 {
            return Ok(());
        }
        if walk.is_dense() && from.elements() == whole.elements() {
            let is_there =
                (from.buffer.space, from.buffer.offset) == (whole.buffer.space, whole.buffer.offset);
            let copy = DenseCopy { bytes: whole.buffer.len as usize };
            return if is_there { Ok(()) } else { self.emit(&copy, &[from.buffer], whole.buffer) };
        }
        let offset = (part.buffer.offset - whole.buffer.offset) as usize / element_bytes.max(1);
        let copy = StridedCopy {
            walk: walk.with_long_runs(),
            element_bytes,
            offset,
            output_len: whole.elements(),
            updates,
        };
        self.emit(&copy, &[from.buffer], whole.buffer)
    }

    #[inline(never)]
    pub(super) fn fill(&mut self, value: Scalar, out: &View) -> Lowered {
        let bits = value.bits(out.dtype);
        self.allow(out.dtype.size());
        if bits == 0 || out.dtype.size() == 1 {
            return self.emit(&Fill { bytes: out.buffer.len as usize, value: bits as u8 }, &[], out.buffer);
        }
        let value = self.literal(value, out.dtype)?;
        self.copy(&value.broadcast_to(out)?, out)
    }

    /// The tensor dense in `order`, through a copy if it is not.
    #[inline(never)]
    pub(super) fn arranged(&mut self, view: &View, order: &Order) -> Result<View, Problem> {
        if view.is_dense_in(order) {
            return Ok(*view);
        }
        let dense = self.temporary(view.dtype, view.shape(), order)?;
        self.copy(view, &dense)?;
        Ok(dense)
    }

    /// `view` if it has this dtype and is dense in `order`, and otherwise a temporary to stand in for it.
    #[inline(never)]
    pub(super) fn staged(&mut self, view: &View, dtype: DType, order: &Order) -> Result<View, Problem> {
        if view.dtype == dtype && view.is_dense_in(order) {
            let len = (view.elements() * dtype.size()) as u32;
            return Ok(View { buffer: Buffer { len: len.min(view.buffer.len), ..view.buffer }, ..*view });
        }
        self.temporary(dtype, view.shape(), order)
    }

    /// Copies `from` to the dense `to`, broadcasting it and changing its dtype.
    #[inline(never)]
    pub(super) fn convert<const D: DTypes>(&mut self, from: &View, to: &View) -> Lowered {
        if from.dtype == to.dtype {
            let is_same = from.buffer == to.buffer
                && from.sizes.iter().eq(&to.sizes)
                && from.strides.iter().eq(&to.strides);
            return if is_same { Ok(()) } else { self.copy(&from.broadcast_to(to)?, to) };
        }
        // A Python number is exported as a double, which should not take all the code for those.
        if let Some(bytes) =
            from.buffer.within(self.constants).filter(|_| from.rank == 0 && from.dtype == DType::F64)
        {
            return self.fill(Scalar::read(bytes, from.dtype), to);
        }
        if let Some(function) = conversion::<D>(from.dtype, to.dtype) {
            return self.map(function, [0; 3], &[from], to);
        }
        let lacking =
            if conversion::<D>(to.dtype.wide(), to.dtype).is_none() { to.dtype } else { from.dtype };
        let function =
            conversion::<D>(from.dtype, from.dtype.wide()).filter(|_| from.dtype != from.dtype.wide());
        let wide = self.temporary(from.dtype.wide(), from.shape(), &from.order())?;
        self.map(function.ok_or(Problem::DType(lacking))?, [0; 3], &[from], &wide)?;
        self.convert::<D>(&wide, to)
    }

    /// The tensor in `dtype`, in any order.
    #[inline(never)]
    pub(super) fn cast<const D: DTypes>(&mut self, view: &View, dtype: DType) -> Result<View, Problem> {
        if view.dtype == dtype { Ok(*view) } else { self.prepared::<D>(view, dtype, &view.order()) }
    }

    /// The tensor in `dtype`, and dense in `order`.
    #[inline(never)]
    pub(super) fn prepared<const D: DTypes>(
        &mut self,
        view: &View,
        dtype: DType,
        order: &Order,
    ) -> Result<View, Problem> {
        let prepared = self.staged(view, dtype, order)?;
        self.convert::<D>(view, &prepared)?;
        Ok(prepared)
    }

    /// Computes each element of the dense `out` from those of the operands, which broadcast to it.
    #[inline(never)]
    pub(super) fn map(
        &mut self,
        function: Function,
        parameters: Parameters,
        operands: &[&View],
        out: &View,
    ) -> Lowered {
        let (mut strides, mut buffers) = ([out.strides; 3], [out.buffer; 3]);
        let mut element_bytes = [out.dtype.size() as u8, 0, 0, 0];
        for (index, operand) in operands.iter().enumerate().take(3) {
            (strides[index], buffers[index]) = (operand.strides_in(out)?, operand.buffer);
            element_bytes[index + 1] = operand.dtype.size() as u8;
        }
        let walk = walk_by(out, [&out.strides, &strides[0], &strides[1], &strides[2]]);
        self.emit(&Map { walk, element_bytes, function, parameters }, &buffers, out.buffer)
    }

    /// The same, for a function that gives `dtype`, whichever `out` has.
    #[inline(never)]
    pub(super) fn map_as<const D: DTypes>(
        &mut self,
        function: Function,
        parameters: Parameters,
        operands: &[&View],
        dtype: DType,
        out: &View,
    ) -> Lowered {
        let result = self.staged(out, dtype, &out.order())?;
        self.map(function, parameters, operands, &result)?;
        self.convert::<D>(&result, out)
    }

    /// Reduces `input` to the dense `out`, which has a size of 1 in the reduced dimensions.
    #[inline(never)]
    pub(super) fn reduce<const D: DTypes>(
        &mut self,
        reduction: Typed<Reduction>,
        divisor: i32,
        input: &View,
        out: &View,
    ) -> Lowered {
        let (result, input) =
            (self.staged(out, out.dtype.wide(), &out.order())?, self.cast::<D>(input, out.dtype.wide())?);
        self.fold(choose(reduction, result.dtype)?, divisor, &input, &result)?;
        self.convert::<D>(&result, out)
    }

    /// The same, where both have the reduction's dtype.
    #[inline(never)]
    pub(super) fn fold(&mut self, reduction: Reduction, divisor: i32, input: &View, out: &View) -> Lowered {
        let walk = walk([input, &out.broadcast_to(input)?]).with_long_runs();
        self.emit(
            &Reduce { walk, element_bytes: out.dtype.size(), outputs: out.elements(), divisor, reduction },
            &[input.buffer],
            out.buffer,
        )
    }

    /// Cuts dense tensors into `rows` equal parts, and works on each.
    #[inline(never)]
    pub(super) fn rows(&mut self, work: RowWork, rows: usize, operands: &[&View], out: &View) -> Lowered {
        let RowWork { function, sizes, parameters, scratch_bytes, shared } = work;
        let bytes = |view: &View| view.elements() * view.dtype.size();
        let (mut reads, mut buffers, rows) = ([[0; 2]; 3], [Buffer::NONE; 3], rows.max(1));
        for (index, operand) in operands.iter().enumerate().take(3) {
            reads[index] =
                if shared & 1 << index == 0 { [bytes(operand) / rows; 2] } else { [bytes(operand), 0] };
            buffers[index] = operand.buffer;
        }
        let write_bytes = bytes(out) / rows;
        self.emit(
            &Rows { rows, reads, write_bytes, scratch_bytes, sizes, parameters, function },
            &buffers,
            out.buffer,
        )
    }

    /// The same with one row, which is all of each tensor, in its logical order.
    pub(super) fn whole<const D: DTypes>(
        &mut self,
        work: RowWork,
        operands: &[&View],
        dtype: DType,
        out: &View,
    ) -> Lowered {
        self.rows_as::<D>(work, 1, operands, dtype, &CONTIGUOUS, out)
    }

    /// As `rows`, for a function that gives `dtype` in `order`, whichever `out` has.
    #[inline(never)]
    pub(super) fn rows_as<const D: DTypes>(
        &mut self,
        work: RowWork,
        rows: usize,
        operands: &[&View],
        dtype: DType,
        order: &Order,
        out: &View,
    ) -> Lowered {
        let result = self.staged(out, dtype, order)?;
        self.rows(work, rows, operands, &result)?;
        self.convert::<D>(&result, out)
    }

    /// Adds a step whose kernel reads `input`, then `others`, and writes `out`, with both of those
    /// in `order`. Copies them to and from that order where they are in another.
    #[inline(never)]
    pub(super) fn emit_in(
        &mut self,
        order: &Order,
        kernel: &dyn Emitted,
        input: &View,
        others: [Buffer; 2],
        out: &View,
    ) -> Lowered {
        let input = if input.is_dense_in(order) { input.buffer } else { self.arranged(input, order)?.buffer };
        let reads = [input, others[0], others[1]];
        if out.is_dense_in(order) {
            return self.emit(kernel, &reads, out.buffer);
        }
        let result = self.temporary(out.dtype, out.shape(), order)?;
        self.emit(kernel, &reads, result.buffer)?;
        self.copy(&result, out)
    }
}
