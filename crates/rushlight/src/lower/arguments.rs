//! An instruction's arguments, by type.

use super::view::{Dims, Shape, TOO_MANY_DIMENSIONS, View, dimension};
use super::{Lowered, Problem, Scalar, require};
use crate::{Buffer, DType};

/// A value's index in its method.
pub type Id = u32;

#[derive(Clone, Copy)]
pub enum Value {
    None,
    Scalar(Scalar),
    Text(Buffer),
    Tensor(View),
    /// Of this length.
    List(usize),
}

/// A method's values, as they are at one instruction.
pub trait Values {
    fn get(&self, id: Id) -> Result<Value, Problem>;

    /// An integer, or one from a list, if there is a quicker way to it than `get` and `item`.
    fn int(&self, id: Id, index: Option<usize>) -> Option<i64>;

    /// The id means something only for a tensor.
    fn item(&self, list: Id, index: usize) -> Result<(Id, Value), Problem>;

    /// A tensor that is about to be written in `shape`, which it must be able to take.
    fn resize(&mut self, id: Id, shape: &[usize]) -> Result<View, Problem>;

    /// Whether a tensor is dynamic, and nothing has given it a shape in this call.
    fn is_unshaped(&self, _: Id) -> bool {
        false
    }

    fn assign(&mut self, id: Id, value: Scalar) -> Lowered;
}

pub type Ints = heapless::Vec<i64, 16>;

/// Those of the operator's schema, then its result.
pub struct Arguments<'a> {
    pub values: &'a mut dyn Values,
    /// Little-endian, and perhaps misaligned.
    pub ids: &'a [[u8; 4]],
    pub constants: &'a [&'a [u8]],
}

fn wrong(index: usize, expected: &'static str) -> Problem {
    Problem::Argument { index: index as u8, expected }
}

impl<'a> Arguments<'a> {
    pub fn count(&self) -> usize {
        self.ids.len()
    }

    pub(crate) fn id(&self, index: usize) -> Result<Id, Problem> {
        Ok(Id::from_le_bytes(*self.ids.get(index).ok_or("it has too few arguments")?))
    }

    #[inline(never)]
    pub(crate) fn value(&self, index: usize) -> Result<Value, Problem> {
        self.values.get(self.id(index)?)
    }

    #[inline(never)]
    pub fn is_none(&self, index: usize) -> Result<bool, Problem> {
        Ok(matches!(self.value(index)?, Value::None))
    }

    /// `read` of an argument, unless that is `None`.
    pub(crate) fn optional<T>(
        &self,
        index: usize,
        read: fn(&Self, usize) -> Result<T, Problem>,
    ) -> Result<Option<T>, Problem> {
        if self.is_none(index)? { Ok(None) } else { read(self, index).map(Some) }
    }

    #[inline(never)]
    pub fn scalar(&self, index: usize) -> Result<Scalar, Problem> {
        if let Some(value) = self.values.int(self.id(index)?, None) {
            return Ok(Scalar::Int(value));
        }
        if let Value::Scalar(scalar) = self.value(index)? {
            Ok(scalar)
        } else {
            Err(wrong(index, "a number"))
        }
    }

    #[inline(never)]
    pub fn int<T: TryFrom<i64>>(&self, index: usize) -> Result<T, Problem> {
        let value = if let Scalar::Int(value) = self.scalar(index)? { T::try_from(value).ok() } else { None };
        value.ok_or(wrong(index, "an integer in the supported range"))
    }

    #[inline(never)]
    pub fn flag(&self, index: usize) -> Result<bool, Problem> {
        if let Scalar::Bool(value) = self.scalar(index)? { Ok(value) } else { Err(wrong(index, "a bool")) }
    }

    #[inline(never)]
    pub fn number(&self, index: usize) -> Result<f64, Problem> {
        Ok(self.scalar(index)?.get())
    }

    pub fn text(&self, index: usize) -> Result<&'a [u8], Problem> {
        let text =
            if let Value::Text(buffer) = self.value(index)? { buffer.within(self.constants) } else { None };
        text.ok_or(wrong(index, "a string"))
    }

    /// Zero for `None`.
    #[inline(never)]
    pub(crate) fn list_len(&self, index: usize) -> Result<usize, Problem> {
        match self.value(index)? {
            Value::List(len) => Ok(len),
            Value::None => Ok(0),
            _ => Err(wrong(index, "a list")),
        }
    }

    #[inline(never)]
    pub(crate) fn scalar_item(&self, index: usize, at: usize) -> Result<Scalar, Problem> {
        if let Some(value) = self.values.int(self.id(index)?, Some(at)) {
            return Ok(Scalar::Int(value));
        }
        let (_, Value::Scalar(scalar)) = self.values.item(self.id(index)?, at)? else {
            return Err(wrong(index, "a list of numbers"));
        };
        Ok(scalar)
    }

    #[inline(never)]
    pub(crate) fn tensor_item(&self, index: usize, at: usize) -> Result<Option<View>, Problem> {
        match self.values.item(self.id(index)?, at)?.1 {
            Value::Tensor(view) => Ok(Some(view)),
            Value::None => Ok(None),
            _ => Err(wrong(index, "a list of tensors")),
        }
    }

    /// Empty for `None`.
    #[inline(never)]
    pub fn ints(&self, index: usize) -> Result<Ints, Problem> {
        let (mut ints, wrong) = (Ints::new(), wrong(index, "a short list of integers"));
        for at in 0..self.list_len(index)? {
            let Scalar::Int(value) = self.scalar_item(index, at)? else { return Err(wrong) };
            ints.push(value).map_err(|_| wrong)?;
        }
        Ok(ints)
    }

    #[inline(never)]
    pub(crate) fn sizes(&self, index: usize) -> Result<Shape, Problem> {
        let mut shape = Shape::new();
        for size in self.ints(index)? {
            let size = size.try_into().map_err(|_| wrong(index, "a list of sizes"))?;
            shape.push(size).map_err(|_| TOO_MANY_DIMENSIONS)?;
        }
        Ok(shape)
    }

    pub(crate) fn dim(&self, index: usize, of: &View) -> Result<usize, Problem> {
        dimension(of.rank, self.int(index)?)
    }

    /// From one dimension or a list of them. `None` gives none.
    #[inline(never)]
    pub(crate) fn dims(&self, index: usize, of: &View) -> Result<Dims, Problem> {
        if let Value::Scalar(_) = self.value(index)? {
            return Ok(1 << self.dim(index, of)?);
        }
        self.ints(index)?.iter().try_fold(0, |dims, &dim| Ok(dims | 1 << dimension(of.rank, dim)?))
    }

    #[inline(never)]
    pub(crate) fn tensor(&self, index: usize) -> Result<View, Problem> {
        if let Value::Tensor(view) = self.value(index)? { Ok(view) } else { Err(wrong(index, "a tensor")) }
    }

    pub(crate) fn optional_tensor(&self, index: usize) -> Result<Option<View>, Problem> {
        self.optional(index, Self::tensor)
    }

    /// A tensor of one dtype, with something in it.
    #[inline(never)]
    pub(crate) fn input(&self, index: usize, dtype: DType) -> Result<View, Problem> {
        let view = self.tensor(index)?;
        if view.dtype != dtype {
            return Err(Problem::DType(view.dtype));
        }
        require(view.elements() > 0, "it does not take empty tensors")?;
        Ok(view)
    }

    /// The `count` elements of a constant, in memory order, each as its `BYTES` bytes.
    #[inline(never)]
    pub(crate) fn constant<const BYTES: usize>(
        &self,
        index: usize,
        dtype: DType,
        count: usize,
    ) -> Result<&'a [[u8; BYTES]], Problem> {
        let values = self.input(index, dtype)?.buffer.within(self.constants).map(|bytes| bytes.as_chunks().0);
        values.filter(|values| values.len() == count).ok_or(wrong(index, "a constant of the right size"))
    }
}
