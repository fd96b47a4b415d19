//! A script's values as it runs. A frame of zeros has every variable at 0 and every shape at its largest.

use rushlight_kernels::MAX_RANK;

use super::{Entry, Placed, Script};
use crate::lower::{
    CONTIGUOUS, Id, Ints, Lowered, MAX_BYTES, Problem, Scalar, Value, Values, View, require, shape_of,
};
use crate::{Buffer, DType, TensorInfo};

/// A variable's bits, then its kind.
pub const SCALAR_BYTES: usize = 12;
const KINDS: [DType; 3] = [DType::I64, DType::Bool, DType::F64];

const NO_VALUE: &str = "it refers to a value that does not exist";

pub struct Frame<'a> {
    pub script: &'a Script<'a>,
    bytes: &'a mut [u8],
    /// A rehearsal has had to guess at data. Whatever is worked out from the guess, tensors then keep
    /// their largest shapes.
    pub(super) guessing: bool,
}

/// The tensor in the shape that it has now. The frame holds each size plus one, once it is set.
pub(super) fn current(tensor: &Placed, frame: &[u8]) -> Option<TensorInfo> {
    if !tensor.info.is_dynamic {
        return Some(tensor.info);
    }
    let sizes = tensor.info.shape().iter().zip(frame.get(tensor.shape_at as usize..)?.as_chunks().0);
    let sizes = sizes.map(|(&bound, &size)| u32::from_le_bytes(size).checked_sub(1).unwrap_or(bound));
    Some(tensor.info.with_shape(&sizes.collect::<heapless::Vec<_, MAX_RANK>>()))
}

impl<'a> Frame<'a> {
    pub fn new(script: &'a Script<'a>, bytes: &'a mut [u8]) -> Self {
        bytes.fill(0);
        Self { script, bytes, guessing: false }
    }

    fn view(&self, tensor: &Placed) -> Result<View, Problem> {
        let (info, mut order) = (current(tensor, self.bytes).ok_or(NO_VALUE)?, CONTIGUOUS);
        order.iter_mut().zip(info.dim_order()).for_each(|(slot, &dim)| *slot = dim);
        let view = View::new(info.dtype, &shape_of(info.shape().iter().map(|&size| size as usize)), &order)?;
        require(
            view.buffer.len <= tensor.buffer.len,
            "a tensor has outgrown the bound that it was exported with",
        )?;
        Ok(View { buffer: Buffer { len: view.buffer.len, ..tensor.buffer }, ..view })
    }

    pub(crate) fn info(&self, id: Id) -> Option<TensorInfo> {
        current(self.script.tensor(id)?, self.bytes)
    }

    /// Gives every tensor its largest shape.
    pub(super) fn enlarge(&mut self) {
        for tensor in self.script.tensors {
            self.set_shape(tensor, &mut tensor.info.shape().iter().copied());
        }
    }

    fn set_shape(&mut self, tensor: &Placed, shape: &mut dyn Iterator<Item = u32>) {
        let slots = self.bytes.get_mut(tensor.shape_at as usize..).unwrap_or_default().as_chunks_mut().0;
        let rank = if tensor.info.is_dynamic { tensor.info.shape().len() } else { 0 };
        slots.iter_mut().take(rank).zip(shape).for_each(|(slot, size)| *slot = (size + 1).to_le_bytes());
    }

    fn entry(&self, id: Id) -> Result<Entry, Problem> {
        Ok(*self.script.values.get(id as usize).ok_or(NO_VALUE)?)
    }
}

impl Values for Frame<'_> {
    fn get(&self, id: Id) -> Result<Value, Problem> {
        Ok(match self.entry(id)? {
            Entry::None => Value::None,
            Entry::Scalar(scalar) => Value::Scalar(scalar),
            Entry::Text(buffer) => Value::Text(buffer),
            Entry::List(range) => Value::List(self.script.list(range).len()),
            Entry::Tensor(_) => Value::Tensor(self.view(self.script.tensor(id).ok_or(NO_VALUE)?)?),
            Entry::Variable(at) => {
                let slot = self
                    .bytes
                    .get(at as usize..)
                    .and_then(<[u8]>::first_chunk::<SCALAR_BYTES>)
                    .ok_or(NO_VALUE)?;
                Value::Scalar(Scalar::read(slot, KINDS[usize::from(slot[8]) % KINDS.len()]))
            }
        })
    }

    fn int(&self, id: Id) -> Option<i64> {
        if let Entry::Scalar(Scalar::Int(value)) = *self.script.values.get(id as usize)? {
            Some(value)
        } else {
            None
        }
    }

    fn ints(&self, list: Id, into: &mut Ints) -> Option<()> {
        let Entry::List(range) = *self.script.values.get(list as usize)? else { return None };
        self.script.list(range).iter().try_for_each(|&id| into.push(self.int(id)?).ok())
    }

    fn item(&self, list: Id, index: usize) -> Result<(Id, Value), Problem> {
        let Entry::List(range) = self.entry(list)? else { return Err(NO_VALUE.into()) };
        let id = *self.script.list(range).get(index).ok_or(NO_VALUE)?;
        Ok((id, self.get(id)?))
    }

    fn resize(&mut self, id: Id, shape: &[usize]) -> Result<View, Problem> {
        let tensor = self.script.tensor(id).ok_or("an output is not a tensor")?;
        if !self.guessing {
            self.set_shape(tensor, &mut shape.iter().map(|&size| size.min(MAX_BYTES) as u32));
        }
        let view = self.view(tensor)?;
        require(
            view.shape() == shape || self.guessing,
            "its output's shape does not follow from its inputs",
        )?;
        Ok(view)
    }

    fn is_unshaped(&self, id: Id) -> bool {
        let is_unset = |tensor: &Placed| {
            self.bytes.get(tensor.shape_at as usize..).is_some_and(|sizes| sizes.starts_with(&[0; 4]))
        };
        self.script.tensor(id).is_some_and(|tensor| tensor.info.is_dynamic && is_unset(tensor))
    }

    fn is_unread(&self, id: Id) -> bool {
        // Its instruction names it twice. A static tensor may be read through a view that only shares its address.
        self.script.tensor(id).is_some_and(|tensor| tensor.info.is_dynamic && tensor.mentions <= 2)
    }

    fn assign(&mut self, id: Id, value: Scalar) -> Lowered {
        let Entry::Variable(at) = self.entry(id)? else { return Err("its result is not a variable".into()) };
        let slot = self
            .bytes
            .get_mut(at as usize..)
            .and_then(<[u8]>::first_chunk_mut::<SCALAR_BYTES>)
            .ok_or(NO_VALUE)?;
        slot[..8].copy_from_slice(&value.bits(value.dtype()).to_le_bytes());
        slot[8] = KINDS.iter().position(|&kind| kind == value.dtype()).unwrap_or(0) as u8;
        Ok(())
    }
}
