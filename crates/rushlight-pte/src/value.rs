//! A method's values, each checked as it is read.

use core::ops::Range;

use crate::schema::method::{self as schema, EValue, KernelTypes};
use crate::{Error, List, Method};

const EXTERNAL_LOCATION: i8 = 1;

#[derive(Clone)]
pub enum Value<'a> {
    None,
    Int(i64),
    Bool(bool),
    Double(f64),
    Text(&'a str),
    Tensor(Tensor<'a>),
    /// The indices of `Int` values.
    IntList(List<'a, i64>),
    DoubleList(List<'a, f64>),
    BoolList(List<'a, bool>),
    /// The indices of `Tensor` values. Where they are optional, also of `None`, or -1.
    TensorList(List<'a, i32>),
}

#[derive(Clone)]
pub struct Tensor<'a> {
    /// Among the method's values.
    pub index: u32,
    pub scalar_type: i8,
    /// The largest, if they are dynamic.
    pub sizes: List<'a, i32>,
    pub dim_order: &'a [u8],
    pub is_dynamic: bool,
    /// The arena, which counts from 1, and the offset in it, if the exporter planned its memory.
    pub place: Option<(u32, u64)>,
    /// A constant's value. With a place too, the value that a mutable buffer starts with.
    pub storage: Storage<'a>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Storage<'a> {
    None,
    /// At the start of these bytes of the file.
    Internal(Range<usize>),
    /// Under this name in a data file.
    External(&'a str),
}

impl<'a> Method<'a> {
    #[inline(always)]
    fn kind(&self, index: u32) -> Result<KernelTypes<'a>, Error> {
        let value: EValue = self.values.get(self.program().bytes(), "value", index)?;
        value.val()?.ok_or(Error::Corrupt("a value is of no known kind"))
    }

    #[inline(never)]
    pub fn value(&self, index: i64) -> Result<Value<'a>, Error> {
        Ok(match self.kind(index.try_into().or(Err(Error::Index { what: "value", index }))?)? {
            KernelTypes::Null(_) => Value::None,
            KernelTypes::Int(value) => Value::Int(value.int_val()?.unwrap_or(0)),
            KernelTypes::Bool(value) => Value::Bool(value.bool_val()?.unwrap_or(false)),
            KernelTypes::Double(value) => Value::Double(value.double_val()?.unwrap_or(0.0)),
            KernelTypes::Tensor(tensor) => Value::Tensor(self.read_tensor(index as u32, tensor)?),
            KernelTypes::IntList(list) => Value::IntList(list.items()?.unwrap_or_default()),
            KernelTypes::TensorList(list) => Value::TensorList(list.items()?.unwrap_or_default()),
            KernelTypes::OptionalTensorList(list) => Value::TensorList(list.items()?.unwrap_or_default()),
            KernelTypes::DoubleList(list) => Value::DoubleList(list.items()?.unwrap_or_default()),
            KernelTypes::BoolList(list) => Value::BoolList(list.items()?.unwrap_or_default()),
            KernelTypes::String(text) => Value::Text(text.string_val()?.unwrap_or_default()),
        })
    }

    /// An `Int` value, more quickly than `value` gives it. Those that follow are quick too.
    #[inline(never)]
    pub fn int(&self, index: u32) -> Option<i64> {
        let KernelTypes::Int(value) = self.kind(index).ok()? else { return None };
        Some(value.int_val().ok()?.unwrap_or(0))
    }

    /// The little-endian indices in an `IntList`.
    #[inline]
    pub fn int_list(&self, index: u32) -> Option<&'a [[u8; 8]]> {
        let KernelTypes::IntList(list) = self.kind(index).ok()? else { return None };
        Some(list.items().ok()??.bytes().as_chunks().0)
    }

    /// `None` for another kind of value.
    #[inline(always)]
    pub fn tensor(&self, index: u32) -> Result<Option<Tensor<'a>>, Error> {
        let KernelTypes::Tensor(tensor) = self.kind(index)? else { return Ok(None) };
        self.read_tensor(index, tensor).map(Some)
    }

    /// Where in this file a constant of one dimension is, if the value is one, of that type.
    #[inline]
    pub fn constant_vector(&self, index: u32, scalar_type: i8, element_bytes: usize) -> Option<Range<usize>> {
        let tensor = self.tensor(index).ok()??;
        let (None, false, [0], Storage::Internal(room)) =
            (tensor.place, tensor.is_dynamic, tensor.dim_order, tensor.storage)
        else {
            return None;
        };
        let bytes = (u32::from_le_bytes(tensor.sizes.bytes().try_into().ok()?) as usize)
            .checked_mul(element_bytes)?;
        (tensor.scalar_type == scalar_type && bytes <= room.len()).then(|| room.start..room.start + bytes)
    }

    /// Whether a value is a tensor with neither planned memory nor a name, as a constant in this file is.
    pub fn is_plain_constant(&self, index: u32) -> bool {
        let Ok(KernelTypes::Tensor(tensor)) = self.kind(index) else { return false };
        matches!((tensor.allocation_info(), tensor.extra_tensor_info()), (Ok(None), Ok(None)))
    }

    #[inline(always)]
    fn read_tensor(&self, index: u32, tensor: schema::Tensor<'a>) -> Result<Tensor<'a>, Error> {
        if tensor.storage_offset()?.unwrap_or(0) != 0 {
            return Err(Error::Corrupt("a tensor has a storage offset"));
        }
        let place = match tensor.allocation_info()? {
            Some(place) => {
                let (high, low) =
                    (place.memory_offset_high()?.unwrap_or(0), place.memory_offset_low()?.unwrap_or(0));
                Some((place.memory_id()?.unwrap_or(0), u64::from(high) << 32 | u64::from(low)))
            }
            None => None,
        };
        let storage = match (tensor.extra_tensor_info()?, tensor.data_buffer_idx()?.unwrap_or(0)) {
            (Some(extra), _) if extra.location()? == Some(EXTERNAL_LOCATION) => {
                Storage::External(extra.fully_qualified_name()?.unwrap_or_default())
            }
            (_, 0) => Storage::None,
            (_, index) if place.is_none() => Storage::Internal(self.program().constant(index)?),
            (extra, index) => {
                let segment = extra.map_or(Ok(None), |extra| extra.mutable_data_segments_idx())?;
                Storage::Internal(self.program().initial_value(segment.unwrap_or(0), index)?)
            }
        };
        Ok(Tensor {
            index,
            scalar_type: tensor.scalar_type()?.unwrap_or(0),
            sizes: tensor.sizes()?.unwrap_or_default(),
            dim_order: tensor.dim_order()?.unwrap_or_default().bytes(),
            is_dynamic: tensor.shape_dynamism()?.unwrap_or(0) != 0,
            place,
            storage,
        })
    }
}
