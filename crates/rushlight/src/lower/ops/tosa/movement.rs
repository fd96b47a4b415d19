//! Operators that move elements and change none.

use super::Tosa;
use super::live::Value;
use super::operands::order_of;
use crate::DType::I32;
use crate::lower::ops::indexing::{self, Selection};
use crate::lower::ops::movement::{Margins, pad_into, padded_shape};
use crate::lower::{CONTIGUOUS, DTypes, Lowered, Problem, View, permutation, require};

/// The same elements in another shape, if strides can say so.
fn regrouped(view: &View, shape: &[usize]) -> Option<View> {
    let mut result = view.reshaped(shape).ok()?;
    let mut sources = view.shape().iter().zip(view.strides).filter(|(size, _)| **size > 1).rev();
    // What is left of a run of evenly spaced elements, and the stride that it has reached.
    let (mut left, mut stride) = (1, 1);
    for dim in (0..shape.len()).rev() {
        while left % shape[dim] != 0 {
            let (&size, next) = sources.next()?;
            stride = if left == 1 { next } else { Some(stride).filter(|stride| stride * left == next)? };
            left *= size;
        }
        result.strides[dim] = stride;
        (left, stride) = (left / shape[dim], stride * shape[dim]);
    }
    Some(result)
}

impl Tosa<'_, '_> {
    #[inline(never)]
    pub(super) fn viewed(&mut self, change: fn(&Self, View) -> Result<View, Problem>) -> Lowered {
        let value = self.input_value(0)?;
        self.define(self.result()?, Value { view: change(self, value.view)?, ..value })
    }

    pub(super) fn transposed(&self, view: View) -> Result<View, Problem> {
        Ok(view.permuted(&permutation(view.rank, self.attributes().permutation.iter().map(i64::from))?))
    }

    pub(super) fn sliced(&self, view: View) -> Result<View, Problem> {
        let ranges = self.ints(1, view.rank)?.into_iter().zip(self.ints(2, view.rank)?).enumerate();
        { ranges }
            .try_fold(view, |view, (dim, (start, len))| view.narrowed(dim, start as usize, len as usize))
    }

    #[inline(never)]
    pub(super) fn reshape(&mut self) -> Lowered {
        let (value, result) = (self.input_value(0)?, self.declared(self.result()?)?);
        require(value.view.elements() == result.elements(), "its result has another number of elements")?;
        let reshaped = match regrouped(&value.view, result.shape()) {
            Some(view) => Value { view, ..value },
            None => {
                let dense = self.allocate(value.view.dtype, value.view.shape(), &CONTIGUOUS)?;
                self.call.copy(&value.view, &dense.view)?;
                Value { view: dense.view.reshaped(result.shape())?, keeps: dense.keeps, ..value }
            }
        };
        self.define(self.result()?, reshaped)
    }

    #[inline(never)]
    pub(super) fn concat<const D: DTypes>(&mut self) -> Lowered {
        let (first, result) = (self.input_value(0)?.view, self.declared(self.result()?)?);
        let (axis, out) =
            (self.axis(&result)?, self.output(result.dtype, result.shape(), &order_of(&first))?);
        let (mut start, free) = (0, self.call.temporaries);
        for index in 0..self.operand_count() {
            self.call.temporaries = free;
            let part = self.input::<D>(index)?;
            self.call.copy_into(&part, &out.narrowed(axis, start, part.sizes[axis])?, &out, index > 0)?;
            start += part.sizes[axis];
        }
        require(start == out.sizes[axis], "its operands do not add up to its result")
    }

    #[inline(never)]
    pub(super) fn pad<const D: DTypes>(&mut self) -> Lowered {
        let (input, mut margins): (_, Margins) = (self.input::<D>(0)?, Default::default());
        let amounts = self.ints(1, 2 * input.rank)?;
        margins.as_flattened_mut()[..amounts.len()].copy_from_slice(&amounts);
        let (value, out) =
            (self.scalar(2)?, self.output(input.dtype, &padded_shape(&input, &margins)?, &order_of(&input))?);
        pad_into(self.call, input, &margins, value, &out)
    }

    #[inline(never)]
    pub(super) fn tile<const D: DTypes>(&mut self) -> Lowered {
        let mut view = self.input::<D>(0)?;
        for (dim, times) in self.ints(1, view.rank)?.into_iter().enumerate().filter(|(_, times)| *times != 1)
        {
            let repeated =
                view.inserted(dim, usize::try_from(times).or(Err("a size is out of range"))?, 0)?;
            let shape = view.shape_with(dim, view.sizes[dim] * repeated.sizes[dim]);
            view = match view.sizes[dim] {
                1 => repeated.removed(dim + 1),
                _ => self.call.arranged(&repeated, &CONTIGUOUS)?.reshaped(&shape)?,
            };
        }
        let out = self.output(view.dtype, view.shape(), &CONTIGUOUS)?;
        self.call.copy(&view, &out)
    }

    #[inline(never)]
    pub(super) fn reverse<const D: DTypes>(&mut self) -> Lowered {
        let input = self.input::<D>(0)?;
        let (axis, out) = (self.axis(&input)?, self.output(input.dtype, input.shape(), &order_of(&input))?);
        indexing::pick(self.call, &input, 1 << axis, &|dim, at| input.sizes[dim] - 1 - at, &out)
    }

    /// The rows that operand 1 names in each batch of `values`.
    #[inline(never)]
    fn rows_of<const D: DTypes>(&mut self, values: &View) -> Result<Selection, Problem> {
        let indices = self.input::<D>(1)?;
        let suits =
            (values.rank, indices.rank, indices.dtype, indices.sizes[0]) == (3, 2, I32, values.sizes[0]);
        require(suits, "its indices do not suit its values")?;
        let offsets =
            indexing::offsets::<D>(self.call, None, &indices, [values.sizes[1], values.strides[1]], false)?;
        Ok(Selection {
            view: values.removed(1).inserted(1, indices.sizes[1], 0)?,
            offsets: offsets.unsqueezed(2)?,
        })
    }

    #[inline(never)]
    pub(super) fn gather<const D: DTypes>(&mut self) -> Lowered {
        let values = self.input::<D>(0)?;
        let selection = self.rows_of::<D>(&values)?;
        let out = self.output(values.dtype, selection.view.shape(), &CONTIGUOUS)?;
        selection.read_into(self.call, &out)
    }

    #[inline(never)]
    pub(super) fn scatter<const D: DTypes>(&mut self) -> Lowered {
        let (old, new) = (self.input::<D>(0)?, self.input::<D>(2)?);
        let out = self.output(old.dtype, old.shape(), &CONTIGUOUS)?;
        self.call.copy(&old, &out)?;
        self.rows_of::<D>(&out)?.write::<D>(self.call, &new, false)
    }
}
