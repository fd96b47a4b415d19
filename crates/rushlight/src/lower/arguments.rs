//! An instruction's arguments, by type.

use super::view::{Dims, Shape, TOO_MANY_DIMENSIONS, View, dimension};
use super::{Lowered, Problem, Scalar};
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

    /// This and the next three can be quicker than `get` and `item`. With `None`, ask those.
    fn int(&self, _: Id) -> Option<i64> {
        None
    }

    fn ints(&self, _list: Id, _into: &mut Ints) -> Option<()> {
        None
    }

    /// The place of an int32 constant.
    fn words(&self, _: Id) -> Option<Buffer> {
        None
    }

    /// For any other value, the problem is `otherwise`.
    fn tensor(&self, id: Id, otherwise: &Problem) -> Result<View, Problem> {
        if let Value::Tensor(view) = self.get(id)? { Ok(view) } else { Err(*otherwise) }
    }

    /// The id means something only for a tensor.
    fn item(&self, list: Id, index: usize) -> Result<(Id, Value), Problem>;

    /// A tensor that is about to be written in `shape`, which it must be able to take.
    fn resize(&mut self, id: Id, shape: &[usize]) -> Result<View, Problem>;

    /// Whether a tensor is dynamic, and nothing has given it a shape in this call.
    fn is_unshaped(&self, _: Id) -> bool {
        false
    }

    /// Whether one of an operator's several outputs is known to go unread.
    fn is_unread(&self, _: Id) -> bool {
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
        if let Some(value) = self.values.int(self.id(index)?) {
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
        if self.values.ints(self.id(index)?, &mut ints).is_some() {
            return Ok(ints);
        }
        ints.clear();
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
        self.values.tensor(self.id(index)?, &wrong(index, "a tensor"))
    }

    #[inline(never)]
    pub(crate) fn optional_tensor(&self, index: usize) -> Result<Option<View>, Problem> {
        self.tensor(index)
            .map(Some)
            .or_else(|problem| if self.is_none(index)? { Ok(None) } else { Err(problem) })
    }

    /// A tensor of one dtype, with something in it.
    #[inline(never)]
    pub(crate) fn input(&self, index: usize, dtype: DType) -> Result<View, Problem> {
        let result = self.tensor(index);
        match &result {
            Ok(view) if view.dtype != dtype => Err(Problem::DType(view.dtype)),
            Ok(view) if view.buffer.len == 0 => Err("it does not take empty tensors".into()),
            _ => result,
        }
    }

    /// The `count` elements of an int32 constant, in memory order.
    #[inline(never)]
    pub(crate) fn words(&self, index: usize, count: usize) -> Result<&'a [[u8; 4]], Problem> {
        let buffer = match self.values.words(self.id(index)?) {
            Some(buffer) => buffer,
            None => self.input(index, DType::I32)?.buffer,
        };
        let values = buffer.within(self.constants).map(|bytes| bytes.as_chunks().0);
        values.filter(|values| values.len() == count).ok_or(wrong(index, "a constant of the right size"))
    }
}
