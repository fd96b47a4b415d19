//! Buffers for whatever model is baked in, and real numbers in and out of them.

use core::mem;

use rushlight_zephyr::model::{INPUT_ELEMENTS, OUTPUT_ELEMENTS, PLAN};
use rushlight_zephyr::{DType, Quantization, TensorInfo};

pub type Inputs = Tensors<{ total_bytes(PLAN.inputs, &INPUT_ELEMENTS) }>;
pub type Outputs = Tensors<{ total_bytes(PLAN.outputs, &OUTPUT_ELEMENTS) }>;

const ALIGNMENT: usize = align_of::<Tensors<0>>();

/// Room for several tensors, one after another.
#[repr(align(16))]
pub struct Tensors<const BYTES: usize>([u8; BYTES]);

impl<const BYTES: usize> Tensors<BYTES> {
    pub const fn new() -> Self {
        Self([0; BYTES])
    }

    pub fn split<'a>(
        &'a mut self,
        tensors: &'a [TensorInfo],
    ) -> impl Iterator<Item = (&'a TensorInfo, &'a mut [u8])> {
        let mut rest = self.0.as_mut_slice();
        tensors.iter().map(move |info| {
            let room;
            (room, rest) = mem::take(&mut rest).split_at_mut(info.bytes().next_multiple_of(ALIGNMENT));
            (info, &mut room[..info.bytes()])
        })
    }
}

const fn total_bytes(tensors: &[TensorInfo], elements: &[usize]) -> usize {
    let ([tensor, tensors @ ..], [count, elements @ ..]) = (tensors, elements) else { return 0 };
    assert!(
        matches!(tensor.dtype, DType::F32 | DType::I8),
        "the sample handles only float32 and int8 tensors"
    );
    (*count * tensor.dtype.size()).next_multiple_of(ALIGNMENT) + total_bytes(tensors, elements)
}

fn quantization(tensor: &TensorInfo) -> Quantization {
    tensor.quantization.unwrap_or(Quantization { scale: 1.0, zero_point: 0 })
}

/// Sets each element to `value` of its position, which is not negative.
pub fn write(tensor: &TensorInfo, bytes: &mut [u8], value: impl Fn(usize) -> f32) {
    if tensor.dtype == DType::F32 {
        for (index, element) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
            *element = value(index).to_ne_bytes();
        }
    } else {
        let Quantization { scale, zero_point } = quantization(tensor);
        for (index, element) in bytes.iter_mut().enumerate() {
            let steps = (value(index) / scale + 0.5) as i32;
            *element = steps.saturating_add(zero_point).clamp(-128, 127) as u8;
        }
    }
}

/// The position and the value of the largest element.
pub fn largest(tensor: &TensorInfo, bytes: &[u8]) -> (u32, f32) {
    let Quantization { scale, zero_point } = quantization(tensor);
    let value = |index: usize| match tensor.dtype {
        DType::F32 => f32::from_ne_bytes(bytes.as_chunks().0[index]),
        _ => (i32::from(bytes[index] as i8) - zero_point) as f32 * scale,
    };
    let elements = (0..tensor.elements()).map(|index| (index as u32, value(index)));
    elements.reduce(|best, next| if next.1 > best.1 { next } else { best }).unwrap_or_default()
}
