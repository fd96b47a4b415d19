//! One operator call: typed arguments in, steps out.

use bytemuck::Pod;
use rushlight_kernels::{Clamp, MAX_RANK, Scale};
use rushlight_pte::{List, Value};

use super::builder::Builder;
use super::error::{Problem, require};
use super::view::{Order, View};
use crate::{Buffer, DType, Element, Op, Space};

pub type Lowered = Result<(), Problem>;

pub struct Call<'b, 'a, 'm> {
    pub builder: &'b mut Builder<'a, 'm>,
    pub arguments: List<'a, i32>,
    pub name: &'a str,
}

/// A list argument.
pub struct Ints {
    values: [i64; MAX_RANK],
    len: usize,
}

impl core::ops::Deref for Ints {
    type Target = [i64];

    fn deref(&self) -> &[i64] {
        &self.values[..self.len]
    }
}

#[inline(never)]
pub fn scale(multiplier: i64, shift: i64) -> Result<Scale, Problem> {
    Ok(Scale::new(multiplier, shift).ok_or("a multiplier or shift is out of range")?)
}

pub fn same_shape(a: &View, b: &View) -> Lowered {
    require(a.shape() == b.shape(), "its tensors' shapes do not agree")
}

impl<'a> Call<'_, 'a, '_> {
    fn index(&self, index: usize) -> Result<i32, Problem> {
        require(index < self.arguments.len(), "it has too few arguments")?;
        Ok(self.arguments.get(index))
    }

    pub fn value(&self, index: usize) -> Result<Value<'a>, Problem> {
        Ok(self.builder.method.value(self.index(index)?.into())?)
    }

    pub fn is_none(&self, index: usize) -> Result<bool, Problem> {
        Ok(matches!(self.value(index)?, Value::None))
    }

    #[inline(never)]
    pub fn int<T: TryFrom<i64>>(&self, index: usize) -> Result<T, Problem> {
        let value = match self.value(index)? {
            Value::Int(value) => T::try_from(value).ok(),
            _ => None,
        };
        value.ok_or(Problem::Argument { index, expected: "an integer in the supported range" })
    }

    #[inline(never)]
    pub fn flag(&self, index: usize) -> Result<bool, Problem> {
        match self.value(index)? {
            Value::Bool(value) => Ok(value),
            _ => Err(Problem::Argument { index, expected: "a bool" }),
        }
    }

    #[inline(never)]
    pub fn number(&self, index: usize) -> Result<f32, Problem> {
        match self.value(index)? {
            Value::Double(value) => Ok(value as f32),
            Value::Int(value) => Ok(value as f32),
            _ => Err(Problem::Argument { index, expected: "a number" }),
        }
    }

    pub fn ints(&self, index: usize) -> Result<Ints, Problem> {
        let wrong = Problem::Argument { index, expected: "a short list of integers" };
        let Value::IntList(items) = self.value(index)? else { return Err(wrong) };
        let mut ints = Ints { values: [0; MAX_RANK], len: items.len() };
        for (at, item) in items.iter().enumerate() {
            let Value::Int(value) = self.builder.method.value(item)? else { return Err(wrong) };
            *ints.values.get_mut(at).ok_or(wrong)? = value;
        }
        Ok(ints)
    }

    /// From a multiplier, and the shift that follows it.
    pub fn scale(&self, index: usize) -> Result<Scale, Problem> {
        scale(self.int(index)?, self.int(index + 1)?)
    }

    /// The zero point that an offset argument negates.
    pub fn offset(&self, index: usize) -> Result<i8, Problem> {
        let zero_point = -i32::from(self.int::<i16>(index)?);
        zero_point
            .try_into()
            .map_err(|_| Problem::Argument { index, expected: "the offset of an int8 tensor" })
    }

    #[inline(never)]
    pub fn clamp(&self, min: usize, max: usize) -> Result<Clamp, Problem> {
        let clamp = Clamp { min: self.int(min)?, max: self.int(max)? };
        require(clamp.min <= clamp.max, "its activation's minimum is above its maximum")?;
        Ok(clamp)
    }

    fn view(&self, index: usize, written: bool) -> Result<View, Problem> {
        let view = self.builder.view(self.index(index)?, written)?;
        require(view.elements() > 0, "empty tensors are not supported")?;
        Ok(view)
    }

    fn typed(index: usize, view: View, expected: DType) -> Result<View, Problem> {
        if view.dtype == expected {
            Ok(view)
        } else {
            Err(Problem::DType { index, expected, given: view.dtype })
        }
    }

    pub fn any_input(&self, index: usize) -> Result<View, Problem> {
        self.view(index, false)
    }

    #[inline(never)]
    pub fn input(&self, index: usize, dtype: DType) -> Result<View, Problem> {
        Self::typed(index, self.any_input(index)?, dtype)
    }

    pub fn optional_input(&self, index: usize, dtype: DType) -> Result<Option<View>, Problem> {
        if self.is_none(index)? { Ok(None) } else { self.input(index, dtype).map(Some) }
    }

    #[inline(never)]
    pub fn output_at(&self, index: usize, dtype: DType) -> Result<View, Problem> {
        Self::typed(index, self.view(index, true)?, dtype)
    }

    /// The single output, which comes just before the result.
    pub fn output(&self, dtype: DType) -> Result<View, Problem> {
        self.output_at(self.arguments.len().wrapping_sub(2), dtype)
    }

    /// The `count` values of a constant, in memory order.
    #[inline(never)]
    pub fn constant<T: Element + Pod>(&self, index: usize, count: usize) -> Result<&'a [T], Problem> {
        let view = self.input(index, T::DTYPE)?;
        let bytes = self.builder.method.program().bytes().get(view.buffer.span());
        let values = bytes.and_then(|bytes| bytemuck::try_cast_slice(bytes).ok());
        let values = values.filter(|values| view.buffer.space == Space::Weights && values.len() == count);
        values.ok_or(Problem::Argument { index, expected: "a constant of the right size" })
    }

    pub fn optional_constant<T: Element>(
        &self,
        index: usize,
        count: usize,
    ) -> Result<Option<&'a [T]>, Problem> {
        if self.is_none(index)? { Ok(None) } else { self.constant(index, count).map(Some) }
    }

    /// The tensor dense in `order`, through a copy if it is not.
    pub fn arranged(&mut self, view: &View, order: &Order) -> Result<View, Problem> {
        if view.is_dense_in(order) {
            return Ok(*view);
        }
        let temporary = self.builder.temporary(view, order)?;
        self.builder.copy(view, &temporary)?;
        Ok(temporary)
    }

    /// Adds a step whose kernel reads `input`, then `others`, and writes `out`, with both of those
    /// in `order`. Copies them to and from that order where they are in another.
    pub fn emit_in(
        &mut self,
        order: &Order,
        op: Op,
        input: &View,
        others: [Buffer; 2],
        out: &View,
    ) -> Lowered {
        let reads = [self.arranged(input, order)?.buffer, others[0], others[1]];
        if out.is_dense_in(order) {
            return self.builder.emit(op, &reads, out.buffer);
        }
        let temporary = self.builder.temporary(out, order)?;
        self.builder.emit(op, &reads, temporary.buffer)?;
        self.builder.copy(&temporary, out)
    }

    /// Adds a step that maps each element of `input` to the same element of `out`.
    pub fn emit_map(&mut self, op: Op, input: &View, table: Buffer, out: &View) -> Lowered {
        same_shape(input, out)?;
        self.emit_in(&out.order(), op, input, [table, Buffer::NONE], out)
    }
}
