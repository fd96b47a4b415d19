//! The tensors that cross a model's boundary.

use core::fmt;

use bytemuck::Pod;
use rushlight_kernels::MAX_RANK;

use crate::{Error, Role};

macro_rules! dtypes {
    ($($variant:ident = $code:literal, $name:literal, $bytes:literal $(, $element:ty)?;)*) => {
        /// Numbered as ExecuTorch's `ScalarType`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i8)]
        pub enum DType { $($variant = $code,)* }

        impl DType {
            pub const fn from_code(code: i8) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }

            /// PyTorch's name for it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The bytes in one element.
            pub const fn size(self) -> usize {
                // A match would be a table of words, in each function that has it.
                const SIZES: &[u8; 32] = &{
                    let mut sizes = [0; 32];
                    $(sizes[$code] = $bytes;)*
                    sizes
                };
                SIZES[self as usize] as usize
            }
        }

        $($(impl Element for $element { const DTYPE: DType = DType::$variant; })?)*
    };
}

dtypes! {
    U8 = 0, "uint8", 1, u8;
    I8 = 1, "int8", 1, i8;
    I16 = 2, "int16", 2, i16;
    I32 = 3, "int32", 4, i32;
    I64 = 4, "int64", 8, i64;
    F16 = 5, "float16", 2;
    F32 = 6, "float32", 4, f32;
    F64 = 7, "float64", 8, f64;
    C64 = 9, "complex64", 8;
    C128 = 10, "complex128", 16;
    Bool = 11, "bool", 1;
    BF16 = 15, "bfloat16", 2;
    U16 = 27, "uint16", 2, u16;
    U32 = 28, "uint32", 4, u32;
}

impl DType {
    /// No kernel needs more than a word.
    pub(crate) fn is_aligned(self, address: usize) -> bool {
        address & (self.size().min(4) - 1) == 0
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A Rust type that a tensor can hold.
pub trait Element: Pod {
    const DTYPE: DType;
}

/// An integer `q` stands for `(q - zero_point) * scale`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quantization {
    pub scale: f32,
    pub zero_point: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TensorInfo {
    pub dtype: DType,
    /// Set for the int8 inputs and outputs of a model that was baked to take them.
    pub quantization: Option<Quantization>,
    /// The shape is then the largest that the tensor can have.
    pub is_dynamic: bool,
    rank: u8,
    elements: u32,
    sizes: [u32; MAX_RANK],
    order: [u8; MAX_RANK],
}

impl TensorInfo {
    /// # Panics
    /// If `shape` has more than eight dimensions, or `dim_order` has fewer than `shape`.
    pub const fn new(
        dtype: DType,
        shape: &[u32],
        dim_order: &[u8],
        quantization: Option<Quantization>,
    ) -> Self {
        let mut info = Self {
            dtype,
            quantization,
            is_dynamic: false,
            rank: shape.len() as u8,
            elements: 1,
            sizes: [1; MAX_RANK],
            order: [0; MAX_RANK],
        };
        let mut axis = 0;
        while axis < shape.len() {
            (info.sizes[axis], info.order[axis]) = (shape[axis], dim_order[axis]);
            info.elements = info.elements.saturating_mul(shape[axis]);
            axis += 1;
        }
        info
    }

    pub const fn dynamic(self, is_dynamic: bool) -> Self {
        Self { is_dynamic, ..self }
    }

    /// The same tensor in another shape, if that is within a dynamic tensor's bounds.
    pub fn resized(&self, shape: &[u32]) -> Option<Self> {
        let allowed = |(size, bound): (&u32, &u32)| size == bound || (self.is_dynamic && size < bound);
        let fits = shape.len() == self.shape().len() && shape.iter().zip(self.shape()).all(allowed);
        fits.then(|| self.with_shape(shape))
    }

    /// The same whatever the bounds. `shape` has the tensor's rank.
    pub fn with_shape(&self, shape: &[u32]) -> Self {
        Self::new(self.dtype, shape, &self.order, self.quantization).dynamic(self.is_dynamic)
    }

    /// As PyTorch gives it.
    pub fn shape(&self) -> &[u32] {
        self.sizes.get(..self.rank.into()).unwrap_or_default()
    }

    /// The dimensions in memory order, outermost first: `[0, 2, 3, 1]` is channels-last.
    pub fn dim_order(&self) -> &[u8] {
        self.order.get(..self.rank.into()).unwrap_or_default()
    }

    pub const fn elements(&self) -> usize {
        self.elements as usize
    }

    pub const fn bytes(&self) -> usize {
        self.elements() * self.dtype.size()
    }

    /// The bytes that hold these tensors one after another, each starting on a word.
    pub const fn room_for(mut infos: &[Self]) -> usize {
        let mut bytes = 0;
        while let [info, later @ ..] = infos {
            (bytes, infos) = (bytes + info.bytes().next_multiple_of(4), later);
        }
        bytes
    }

    /// Divides such a room, for as many of the tensors as it holds.
    pub fn share_out<'i, 'r>(
        infos: &'i [Self],
        mut room: &'r mut [u8],
    ) -> impl Iterator<Item = (&'i Self, &'r mut [u8])> + use<'i, 'r> {
        infos.iter().map_while(move |info| {
            Some((info, room.split_off_mut(..info.bytes().next_multiple_of(4))?.get_mut(..info.bytes())?))
        })
    }

    #[inline(always)]
    pub(crate) fn accept(&self, role: Role, index: usize, dtype: DType, bytes: &[u8]) -> Result<(), Error> {
        if dtype != self.dtype {
            Err(Error::DType { role, index, expected: self.dtype, given: dtype })
        } else if bytes.len() != self.bytes() {
            Err(Error::Size { role, index, expected: self.bytes(), given: bytes.len() })
        } else if !bytes.is_empty() && !dtype.is_aligned(bytes.as_ptr().addr()) {
            Err(Error::Misaligned { role, index })
        } else {
            Ok(())
        }
    }
}

/// The caller's data for one input, in the tensor's dim order. The model reads it in place.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub(crate) dtype: DType,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Input<'a> {
    pub fn new<T: Element>(values: &'a [T]) -> Self {
        Self::from_bytes(T::DTYPE, bytemuck::cast_slice(values))
    }

    pub const fn from_bytes(dtype: DType, bytes: &'a [u8]) -> Self {
        Self { dtype, bytes }
    }
}

/// The caller's room for one output, which the model writes in the tensor's dim order.
pub struct Output<'a> {
    pub(crate) dtype: DType,
    pub(crate) bytes: &'a mut [u8],
}

impl<'a> Output<'a> {
    pub fn new<T: Element>(values: &'a mut [T]) -> Self {
        Self::from_bytes(T::DTYPE, bytemuck::cast_slice_mut(values))
    }

    pub const fn from_bytes(dtype: DType, bytes: &'a mut [u8]) -> Self {
        Self { dtype, bytes }
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes
    }
}
