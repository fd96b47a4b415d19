//! A tensor's description, to and from the wire.

use core::array;

use rushlight::{DType, Quantization, TensorInfo};
use rushlight_wire::Tensor;

pub fn sizes(info: &TensorInfo) -> [u32; 8] {
    array::from_fn(|dim| info.shape().get(dim).copied().unwrap_or(0))
}

pub fn to_wire(info: &TensorInfo) -> Tensor {
    Tensor {
        dtype: info.dtype as i8,
        rank: info.shape().len() as u8,
        sizes: sizes(info),
        dim_order: array::from_fn(|dim| info.dim_order().get(dim).copied().unwrap_or(0)),
        is_dynamic: info.is_dynamic,
        quantization: info.quantization.map(|each| (each.scale, each.zero_point)),
    }
}

/// `None` if no model could have such a tensor.
pub fn from_wire(tensor: &Tensor) -> Option<TensorInfo> {
    let (shape, order) =
        (tensor.sizes.get(..tensor.rank.into())?, tensor.dim_order.get(..tensor.rank.into())?);
    let quantization = tensor.quantization.map(|(scale, zero_point)| Quantization { scale, zero_point });
    let info = TensorInfo::new(DType::from_code(tensor.dtype)?, shape, order, quantization);
    let is_sound = (0..tensor.rank).all(|dim| order.contains(&dim))
        && info.elements() <= rushlight::lower::MAX_BYTES / info.dtype.size();
    is_sound.then_some(info.dynamic(tensor.is_dynamic))
}
