//! Buffers for whatever model is baked in, and real numbers into them.

use rushlight_zephyr::model::PLAN;
use rushlight_zephyr::{Arena, DType, Quantization, TensorInfo};

pub type Inputs = Arena<{ TensorInfo::room_for(PLAN.inputs) }>;
pub type Outputs = Arena<{ TensorInfo::room_for(PLAN.outputs) }>;

const _: () = {
    let mut inputs = PLAN.inputs;
    while let [input, later @ ..] = inputs {
        assert!(
            matches!(input.dtype, DType::F32 | DType::I8),
            "the sample makes only float32 and int8 inputs"
        );
        inputs = later;
    }
};

/// Sets each element to `value` of its position, which is not negative.
pub fn write(tensor: &TensorInfo, bytes: &mut [u8], value: impl Fn(usize) -> f32) {
    if tensor.dtype == DType::F32 {
        for (index, element) in bytes.as_chunks_mut().0.iter_mut().enumerate() {
            *element = value(index).to_ne_bytes();
        }
    } else {
        let Quantization { scale, zero_point } =
            tensor.quantization.unwrap_or(Quantization { scale: 1.0, zero_point: 0 });
        for (index, element) in bytes.iter_mut().enumerate() {
            let steps = (value(index) / scale + 0.5) as i32;
            *element = steps.saturating_add(zero_point).clamp(-128, 127) as u8;
        }
    }
}
