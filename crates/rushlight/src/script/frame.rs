//! A script's values as it runs. A frame of zeros has every variable at 0 and every shape at its largest.

use rushlight_kernels::MAX_RANK;

use super::{Entry, Placed, Script};
use crate::lower::{CONTIGUOUS, Id, Lowered, Problem, Scalar, Shape, Value, Values, View, require};
use crate::{Buffer, DType, TensorInfo};

/// A variable's bits, then its kind.
pub const SCALAR_BYTES: usize = 12;
const KINDS: [DType; 3] = [DType::I64, DType::Bool, DType::F64];

const NO_VALUE: &str = "it refers to a value that does not exist";

pub struct Frame<'a> {
    pub script: &'a Script<'a>,
    pub bytes: &'a mut [u8],
}

/// The tensor in the shape that it has now. The frame holds how far each size is below its bound.
pub(super) fn current(tensor: &Placed, frame: &[u8]) -> Option<TensorInfo> {
    if !tensor.info.is_dynamic {
        return Some(tensor.info);
    }
    let gaps = frame.get(tensor.shape_at as usize..)?.as_chunks().0;
    let sizes =
        tensor.info.shape().iter().zip(gaps).map(|(bound, &gap)| bound.wrapping_sub(u32::from_le_bytes(gap)));
    Some(tensor.info.with_shape(&sizes.collect::<heapless::Vec<_, MAX_RANK>>()))
}

impl Frame<'_> {
    fn view(&self, tensor: &Placed) -> Result<View, Problem> {
        let (info, mut order) = (current(tensor, self.bytes).ok_or(NO_VALUE)?, CONTIGUOUS);
        order.iter_mut().zip(info.dim_order()).for_each(|(slot, &dim)| *slot = dim);
        let view = View::new(
            info.dtype,
            &info.shape().iter().map(|&size| size as usize).collect::<Shape>(),
            &order,
        )?;
        require(
            view.buffer.len <= tensor.buffer.len,
            "a tensor has outgrown the bound that it was exported with",
        )?;
        Ok(View { buffer: Buffer { len: view.buffer.len, ..tensor.buffer }, ..view })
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

    fn item(&self, list: Id, index: usize) -> Result<(Id, Value), Problem> {
        let Entry::List(range) = self.entry(list)? else { return Err(NO_VALUE.into()) };
        let id = *self.script.list(range).get(index).ok_or(NO_VALUE)?;
        Ok((id, self.get(id)?))
    }

    fn resize(&mut self, id: Id, shape: &[usize]) -> Result<View, Problem> {
        let tensor = self.script.tensor(id).ok_or("an output is not a tensor")?;
        if tensor.info.is_dynamic {
            let gaps = self.bytes.get_mut(tensor.shape_at as usize..).unwrap_or_default().as_chunks_mut().0;
            for ((gap, bound), &size) in gaps.iter_mut().zip(tensor.info.shape()).zip(shape) {
                *gap = bound.wrapping_sub(size as u32).to_le_bytes();
            }
        }
        let view = self.view(tensor)?;
        require(view.shape() == shape, "its output's shape does not follow from its inputs")?;
        Ok(view)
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
