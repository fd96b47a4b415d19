//! An operator's operands and its result, by type.

use rushlight_tosa::{Attributes, Operator, Tensor, Type};

use super::Tosa;
use super::index::TensorId;
use super::live::Value;
use crate::DType::{self, *};
use crate::lower::arguments::Ints;
use crate::lower::view::{Shape, TOO_MANY_DIMENSIONS};
use crate::lower::{CONTIGUOUS, DTypes, Lowered, Order, Problem, Scalar, View, require, reserve};
use crate::{Buffer, Space};

/// What holds its elements in the arena.
impl From<Type> for DType {
    fn from(element: Type) -> Self {
        match element {
            Type::Bool => Bool,
            Type::Int4 | Type::Int8 | Type::Other => I8,
            Type::Int16 => I16,
            Type::Int32 => I32,
            Type::Int48 => I64,
            Type::Fp16 => F16,
            Type::Fp32 => F32,
        }
    }
}

/// The order for a result that follows `view`, so that neither has to be transposed.
#[inline(never)]
pub fn order_of(view: &View) -> Order {
    if view.is_dense_in(&CONTIGUOUS) { CONTIGUOUS } else { view.order() }
}

fn wrong(index: usize, expected: &'static str) -> Problem {
    Problem::Argument { index: index as u8, expected }
}

impl<'c> Tosa<'_, 'c> {
    #[inline(never)]
    pub(super) fn attributes(&self) -> Attributes<'c> {
        self.operator.as_ref().map(Operator::attributes).unwrap_or_default()
    }

    pub(super) fn operand_count(&self) -> usize {
        self.operator.map_or(0, |operator| operator.inputs.len())
    }

    #[inline(never)]
    pub(super) fn operand(&self, index: usize) -> Result<TensorId, Problem> {
        let name = self.operator.and_then(|operator| operator.inputs.iter().nth(index));
        self.index.find(name.ok_or("it has too few operands")?)
    }

    #[inline(never)]
    pub(super) fn result(&self) -> Result<TensorId, Problem> {
        let name = self.operator.and_then(|operator| operator.outputs.iter().next());
        self.index.find(name.ok_or("it has no result")?)
    }

    #[inline(never)]
    pub(super) fn tensor(&self, id: TensorId) -> Result<Tensor<'c>, Problem> {
        Ok(self.index.graph.tensor(id.into()).ok_or("it takes a shape for a tensor")?)
    }

    /// Contiguous, and with no place.
    #[inline(never)]
    pub(super) fn declared(&self, id: TensorId) -> Result<View, Problem> {
        let (tensor, mut shape) = (self.tensor(id)?, Shape::new());
        for size in tensor.shape {
            require(size > 0, "a tensor is empty, or its shape is not fixed")?;
            shape.push(size as usize).or(Err(TOO_MANY_DIMENSIONS))?;
        }
        View::new(tensor.element.into(), &shape, &CONTIGUOUS)
    }

    /// `None` unless the file holds all its elements.
    #[inline(never)]
    pub(super) fn stored(&self, id: TensorId) -> Result<Option<Tensor<'c>>, Problem> {
        let (tensor, elements) = (self.tensor(id)?, self.declared(id)?.elements() as u64);
        let is_whole = 8 * tensor.data.len() as u64 >= elements * tensor.element.bits() as u64;
        Ok(Some(tensor).filter(|_| is_whole && self.live.get(id).is_none()))
    }

    #[inline(never)]
    pub(super) fn constant(&self, index: usize) -> Result<Tensor<'c>, Problem> {
        self.stored(self.operand(index)?)?.ok_or(wrong(index, "a constant"))
    }

    /// The first element of a constant.
    #[inline(never)]
    pub(super) fn scalar(&self, index: usize) -> Result<Scalar, Problem> {
        let tensor = self.constant(index)?;
        Ok(match tensor.element.into() {
            dtype @ (F16 | F32 | Bool) => Scalar::read(tensor.data, dtype),
            _ => Scalar::Int(tensor.integer(0).unwrap_or(0)),
        })
    }

    /// That of `view`, which only int8 may have.
    #[inline(never)]
    pub(super) fn zero_point(&self, index: usize, view: &View) -> Result<i8, Problem> {
        let value = i8::try_from(self.scalar(index)?.get::<i64>()).ok();
        value
            .filter(|&value| value == 0 || view.dtype == I8)
            .ok_or(wrong(index, "a zero point of its tensor"))
    }

    /// A constant shape of `len` integers.
    #[inline(never)]
    pub(super) fn ints(&self, index: usize, len: usize) -> Result<Ints, Problem> {
        let shape = self.index.graph.shape(self.index.shape_index(self.operand(index)?));
        let values = shape.map(|shape| shape.values()).filter(|values| values.len() == len && len <= 16);
        let ints: Ints = values.ok_or(wrong(index, "a constant shape of the right length"))?.collect();
        require(ints.iter().all(|value| value.unsigned_abs() < 1 << 30), "a size is out of range")?;
        Ok(ints)
    }

    #[inline(never)]
    pub(super) fn axis(&self, of: &View) -> Result<usize, Problem> {
        let axis = usize::try_from(self.attributes().axis).ok();
        Ok(axis.filter(|&axis| axis < of.rank.max(1)).ok_or("its axis is out of range")?)
    }

    #[inline(never)]
    pub(super) fn value(&mut self, id: TensorId) -> Result<Value, Problem> {
        if let Some(value) = self.live.get(id) {
            return Ok(value);
        }
        let (view, tensor) =
            (self.declared(id)?, self.stored(id)?.ok_or("it reads a tensor that nothing has made")?);
        if matches!(tensor.element, Type::Int4 | Type::Int48) {
            let unpacked =
                self.call.table(view.dtype, view.elements(), &|at| tensor.integer(at).unwrap_or(0) as u64)?;
            return Ok(View { buffer: unpacked.buffer, ..view }.into());
        }
        let ((payload, bytes), address) = (self.payload, tensor.data.as_ptr().addr());
        let space = match payload.space {
            Space::Constant(block) if !view.dtype.is_aligned(address) => Space::Misaligned(block),
            space => space,
        };
        let offset = payload.offset + (address - bytes.as_ptr().addr()) as u32;
        Ok(View { buffer: Buffer { space, offset, len: view.buffer.len }, ..view }.into())
    }

    #[inline(never)]
    pub(super) fn input_value(&mut self, index: usize) -> Result<Value, Problem> {
        self.value(self.operand(index)?)
    }

    #[inline(never)]
    pub(super) fn input<const D: DTypes>(&mut self, index: usize) -> Result<View, Problem> {
        let value = self.input_value(index)?;
        self.widened::<D>(&value)
    }

    /// Gives a tensor its value, which must be what the graph says that it is.
    #[inline(never)]
    pub(super) fn define(&mut self, id: TensorId, value: Value) -> Lowered {
        let (declared, dtype) = (self.declared(id)?, value.widening.map_or(value.view.dtype, |_| I32));
        require(
            declared.shape() == value.view.shape(),
            "its result's shape does not follow from its operands",
        )?;
        require(declared.dtype == dtype, "its result's type does not follow from its operands")?;
        if self.index.uses(id).left == 0 { Ok(()) } else { self.live.insert(id, value) }
    }

    /// A dense tensor in the arena, which lasts as long as some value keeps it.
    #[inline(never)]
    pub(super) fn allocate(
        &mut self,
        dtype: DType,
        shape: &[usize],
        order: &Order,
    ) -> Result<Value, Problem> {
        let view = View::new(dtype, shape, order)?;
        let above = || reserve(&mut self.call.temporaries, view.buffer.len as usize, Space::Arena);
        let buffer = self.live.gap(view.buffer.len).map_or_else(above, Ok)?;
        Ok(Value { view: View { buffer, ..view }, widening: None, keeps: buffer })
    }

    #[inline(never)]
    pub(super) fn output_as(
        &mut self,
        id: TensorId,
        dtype: DType,
        shape: &[usize],
        order: &Order,
    ) -> Result<View, Problem> {
        let value = self.allocate(dtype, shape, order)?;
        self.define(id, value)?;
        Ok(value.view)
    }

    #[inline(never)]
    pub(super) fn output(&mut self, dtype: DType, shape: &[usize], order: &Order) -> Result<View, Problem> {
        self.output_as(self.result()?, dtype, shape, order)
    }

    #[inline(never)]
    pub(super) fn result_dtype(&self) -> Result<DType, Problem> {
        Ok(self.tensor(self.result()?)?.element.into())
    }
}
