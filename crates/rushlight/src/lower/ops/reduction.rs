//! Operators that work along some of a tensor's dimensions.

use rushlight_kernels::reduce::{self, Reduction};
use rushlight_kernels::routine;
use rushlight_kernels::rows::{RowFunction, order, statistics};

use super::elementwise::{operand, result_type};
use crate::DType::{self, Bool, I32, I64};
use crate::lower::Scalar::{self, Double};
use crate::lower::compose::{RowWork, Typed, choose, parameters};
use crate::lower::dtype::typed;
use crate::lower::view::{CONTIGUOUS, Dims, Order, View};
use crate::lower::{Call, DTypes, Lowered, Problem, require};

pub const EVERY: Dims = !0;

/// A tensor, and the dimensions of it that an operator works along.
#[derive(Clone, Copy)]
pub struct Along {
    pub input: View,
    pub dims: Dims,
}

/// The same tensor, dense with those dimensions innermost.
pub struct Lines {
    pub view: View,
    pub order: Order,
    pub count: usize,
}

impl Along {
    /// Argument 0, along those that argument 1 names.
    pub fn named(call: &Call) -> Result<Self, Problem> {
        let input = call.tensor(0)?;
        Ok(Self { input, dims: call.dims(1, &input)? })
    }

    /// The same, where naming none means all.
    pub fn or_every(call: &Call) -> Result<Self, Problem> {
        Self::named(call)
            .map(|along| Self { dims: if along.dims == 0 { EVERY } else { along.dims }, ..along })
    }

    pub fn every(call: &Call) -> Result<Self, Problem> {
        Ok(Self { input: call.tensor(0)?, dims: EVERY })
    }

    fn reduced(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.input.rank).filter(|dim| self.dims & 1 << dim != 0)
    }

    pub fn width(&self) -> usize {
        self.reduced().map(|dim| self.input.sizes[dim]).product()
    }

    /// An output with one element for each line. The view has the input's rank, whether or not the output `keeps` it.
    #[inline(never)]
    pub fn output(&self, call: &mut Call, index: usize, keeps: bool) -> Result<View, Problem> {
        let restore = |view: View| self.reduced().try_fold(view, View::unsqueezed);
        let rest = self.reduced().rfold(self.input, View::removed);
        if keeps {
            call.output_at(index, restore(rest)?.shape())
        } else {
            restore(call.output_at(index, rest.shape())?)
        }
    }

    #[inline(never)]
    pub fn lines<const D: DTypes>(&self, call: &mut Call, dtype: DType) -> Result<Lines, Problem> {
        let (order, count) = (
            self.input.order_ending_in(self.dims),
            self.reduced().rfold(self.input, View::removed).elements(),
        );
        Ok(Lines { view: call.prepared::<D>(&self.input, dtype, &order)?, order, count })
    }

    pub fn mean<const D: DTypes>(&self, call: &mut Call, out: &View) -> Lowered {
        call.reduce::<D>(typed!(real reduce::sum), self.width() as i32, &self.input, out)
    }

    /// Takes `correction` from the number of terms.
    pub fn variance<const D: DTypes>(&self, call: &mut Call, correction: f64, out: &View) -> Lowered {
        let divisor = Double((self.width() as f64 - correction).max(0.0));
        self.lines::<D>(call, out.dtype.wide())?.each::<D>(
            call,
            typed!(real statistics::variance),
            &[divisor],
            out,
        )
    }
}

impl Lines {
    /// For a function that gives the lines' own dtype.
    #[inline(never)]
    fn each<const D: DTypes>(
        &self,
        call: &mut Call,
        function: Typed<RowFunction>,
        numbers: &[Scalar],
        out: &View,
    ) -> Lowered {
        let dtype = self.view.dtype;
        let work =
            RowWork { parameters: parameters(numbers, dtype), ..RowWork::new(choose(function, dtype)?) };
        call.rows_as::<D>(work, self.count, &[&self.view], dtype, &self.order, out)
    }
}

/// Whether the argument at `index`, if there is one, says to keep the reduced dimensions.
fn keeps(call: &Call, index: Option<usize>) -> Result<bool, Problem> {
    index.map_or(Ok(false), |index| call.flag(index))
}

fn only_output(call: &mut Call, along: &Along, keepdim: Option<usize>) -> Result<View, Problem> {
    along.output(call, call.count().wrapping_sub(2), keeps(call, keepdim)?)
}

/// The input is first taken to the output's dtype.
pub fn fold<const D: DTypes>(
    call: &mut Call,
    along: Along,
    keepdim: Option<usize>,
    reduction: Typed<Reduction>,
) -> Lowered {
    let out = only_output(call, &along, keepdim)?;
    let input = call.cast::<D>(&along.input, out.dtype)?;
    call.reduce::<D>(reduction, 1, &input, &out)
}

pub fn mean<const D: DTypes>(call: &mut Call, along: Along, keepdim: Option<usize>) -> Lowered {
    let out = only_output(call, &along, keepdim)?;
    along.mean::<D>(call, &out)
}

/// An empty list names no dimensions here, and only `None` names all.
pub fn any<const D: DTypes>(call: &mut Call, keepdim: Option<usize>) -> Lowered {
    let along = if keepdim.is_none() || call.is_none(1)? { Along::every(call)? } else { Along::named(call)? };
    let (out, flags) = (only_output(call, &along, keepdim)?, call.cast::<D>(&along.input, Bool)?);
    call.reduce::<D>(typed!([I32] reduce::sum), 1, &flags, &View { dtype: Bool, ..out })?;
    require(out.dtype.size() == 1, "its output is not a bool")
}

/// With `with_mean`, the mean is a second output.
pub fn variance<const D: DTypes>(call: &mut Call, with_mean: bool) -> Lowered {
    let (along, keeps) = (Along::or_every(call)?, call.flag(3)?);
    let correction = call.optional(2, |call, index| call.number(index))?.unwrap_or(1.0);
    let out = along.output(call, 4, keeps)?;
    along.variance::<D>(call, correction, &out)?;
    if with_mean {
        along.output(call, 5, keeps).and_then(|mean| along.mean::<D>(call, &mean))
    } else {
        Ok(())
    }
}

/// Each line of the output comes from that line of the input, once that has the output's dtype.
pub fn line_by_line<const D: DTypes>(call: &mut Call, function: Typed<RowFunction>) -> Lowered {
    let along = Along::named(call)?;
    let out = call.output(along.input.shape())?;
    let input =
        if out.dtype == out.dtype.wide() { along.input } else { call.cast::<D>(&along.input, out.dtype)? };
    Along { input, ..along }.lines::<D>(call, out.dtype.wide())?.each::<D>(call, function, &[], &out)
}

/// Finds indices along each line, and takes the values at them if those are wanted.
#[inline(never)]
fn search<const D: DTypes>(
    call: &mut Call,
    along: &Along,
    function: Typed<RowFunction>,
    choice: Choice,
    indices: &View,
    values: Option<&View>,
) -> Lowered {
    let (lines, width) = (along.lines::<D>(call, along.input.dtype.wide())?, along.width());
    require(width > 0 || indices.elements() == 0, "it has no values to choose from")?;
    let (dtype, found) = (lines.view.dtype, call.staged(indices, I64, &lines.order)?);
    let scratch_bytes = if choice == Choice::Median { width.div_ceil(2).saturating_mul(8) } else { 0 };
    let work = RowWork {
        scratch_bytes,
        ..RowWork::sized(choose(function, dtype)?, (choice == Choice::Largest).into())
    };
    call.rows(work, lines.count, &[&lines.view], &found)?;
    if let Some(values) = values {
        call.rows_as::<D>(
            RowWork::sized(routine!(order::take), dtype.size()),
            lines.count,
            &[&lines.view, &found],
            dtype,
            &lines.order,
            values,
        )?;
    }
    call.convert::<D>(&found, indices)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Choice {
    Largest,
    Smallest,
    Median,
}

pub fn arg_best<const D: DTypes>(call: &mut Call, choice: Choice) -> Lowered {
    let along = Along::or_every(call)?;
    let out = only_output(call, &along, Some(2))?;
    search::<D>(call, &along, typed!(wide order::best), choice, &out, None)
}

/// Both a value and its index.
pub fn one_of_each<const D: DTypes>(
    call: &mut Call,
    function: Typed<RowFunction>,
    choice: Choice,
) -> Lowered {
    let (along, keeps) = (Along::named(call)?, call.flag(2)?);
    let (values, indices) = (along.output(call, 3, keeps)?, along.output(call, 4, keeps)?);
    search::<D>(call, &along, function, choice, &indices, Some(&values))
}

pub fn median_of_all<const D: DTypes>(call: &mut Call) -> Lowered {
    let along = Along::every(call)?;
    let out = only_output(call, &along, None)?;
    let index = call.temporary(I64, out.shape(), &CONTIGUOUS)?;
    search::<D>(call, &along, typed!(wide order::median), Choice::Median, &index, Some(&out))
}

pub fn running_minimum<const D: DTypes>(call: &mut Call) -> Lowered {
    let along = Along::named(call)?;
    let (values, indices) =
        (call.output_at(2, along.input.shape())?, call.output_at(3, along.input.shape())?);
    search::<D>(call, &along, typed!(wide order::best), Choice::Smallest, &indices, Some(&values))
}

pub fn top_k<const D: DTypes>(call: &mut Call) -> Lowered {
    let (input, count) = (call.tensor(0)?, call.int(1)?);
    let (dim, choice) =
        (call.dim(2, &input)?, if call.flag(3)? { Choice::Largest } else { Choice::Smallest });
    require(count <= input.sizes[dim], "it asks for more values than there are")?;
    let shape = input.shape_with(dim, count);
    let (values, indices) = (call.output_at(5, &shape)?, call.output_at(6, &shape)?);
    search::<D>(
        call,
        &Along { input, dims: 1 << dim },
        typed!(wide order::top),
        choice,
        &indices,
        Some(&values),
    )
}

pub fn bucketize<const D: DTypes>(call: &mut Call) -> Lowered {
    let operands = [call.value(0)?, call.value(1)?];
    let common = result_type(&operands);
    let values = operand::<D>(call, &operands[0], common, common.wide())?;
    let (out, boundaries) =
        (call.output(values.shape())?, operand::<D>(call, &operands[1], common, common.wide())?);
    let work = RowWork::sized(choose(typed!(wide order::buckets), values.dtype)?, call.flag(3)?.into());
    call.rows_as::<D>(work, 1, &[&values, &boundaries], I32, &values.order(), &out)
}
