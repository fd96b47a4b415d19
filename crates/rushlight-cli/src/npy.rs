//! NumPy files hold a tensor's logical shape; a model wants its bytes in its dim order.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::half::{bf16, f16};
use npyz::num_complex::Complex;
use npyz::{Endianness, TypeChar, WriterBuilder};
use rushlight::kernels::{Io, Operation, Plain, Strided, StridedCopy};
use rushlight::{DType, TensorInfo};
use rushlight_bake::AlignedBytes;

use crate::job::Tensor;

/// Copies `bytes`, whose dimensions lie in the order `from`, into the order `to`.
fn reorder(info: &TensorInfo, bytes: &[u8], from: &[u8], to: &[u8]) -> Result<AlignedBytes> {
    let size = |dim: &u8| info.shape()[usize::from(*dim)] as usize;
    let stride =
        |order: &[u8], dim: &u8| order.iter().rev().take_while(|other| *other != dim).map(size).product();
    let walk = Strided::new(to.iter().map(|dim| (size(dim), [stride(to, dim), stride(from, dim)])));
    let copy = StridedCopy {
        walk,
        element_bytes: info.dtype.size(),
        offset: 0,
        output_len: info.elements(),
        updates: false,
    };
    let (source, mut result) = (AlignedBytes::from(bytes), AlignedBytes::zeroed(bytes.len()));
    let io = Io { reads: [&source, &[], &[]], write: &mut result, scratch: &mut [] };
    copy.compute::<Plain>(0..1, io).context("the data does not fit its shape")?;
    Ok(result)
}

fn logical_order(info: &TensorInfo) -> Vec<u8> {
    (0..info.shape().len() as u8).collect()
}

/// The file's data in the dim order of `info`, whose shape and dtype it must suit. NumPy has no
/// bfloat16, so float32 stands in for it.
pub fn read(path: &Path, info: &TensorInfo) -> Result<Tensor> {
    let file = fs::read(path)?;
    let mut data = &file[..];
    let header = npyz::NpyHeader::from_reader(&mut data).context("it is not a .npy file")?;
    let npyz::DType::Plain(kind) = header.dtype() else {
        bail!("it holds records, and the model needs {}", info.dtype)
    };
    let bits = 8 * kind.size_field();
    let dtype = match kind.type_char() {
        TypeChar::Bool => "bool".into(),
        TypeChar::Int => format!("int{bits}"),
        TypeChar::Uint => format!("uint{bits}"),
        TypeChar::Float => format!("float{bits}"),
        TypeChar::Complex => format!("complex{bits}"),
        _ => kind.to_string(),
    };
    let (wanted, stored) = (info.dtype, if info.dtype == DType::BF16 { DType::F32 } else { info.dtype });
    ensure!(
        dtype == stored.name(),
        "its dtype is {dtype}, and the model needs {stored}; convert it with .astype(\"{stored}\")"
    );
    let shape: Vec<_> = header.shape().iter().map(|&size| size.try_into().unwrap_or(u32::MAX)).collect();
    let mut info = info.resized(&shape).with_context(|| {
        let bound = if info.is_dynamic { "at most " } else { "" };
        format!("its shape is {:?}, and the model needs {bound}{:?}", header.shape(), info.shape())
    })?;
    info.dtype = stored;
    ensure!(
        data.len() >= info.bytes(),
        "it is truncated: it has {} bytes of data, and its shape needs {}",
        data.len(),
        info.bytes()
    );
    ensure!(data.len() == info.bytes(), "it has {} bytes after its array", data.len() - info.bytes());

    let mut order = logical_order(&info);
    if header.order() == npyz::Order::Fortran {
        order.reverse();
    }
    let mut bytes = reorder(&info, data, &order, info.dim_order())?;
    if kind.endianness() == Endianness::Big {
        let parts = if kind.type_char() == TypeChar::Complex { 2 } else { 1 };
        bytes.chunks_exact_mut(stored.size() / parts).for_each(<[u8]>::reverse);
    }
    if wanted != stored {
        bytes = values(&bytes).flat_map(|value| bf16::from_f32(value).to_le_bytes()).collect::<Vec<_>>()[..]
            .into();
    }
    info.dtype = wanted;
    Ok(Tensor { info, bytes })
}

fn values<T: bytemuck::Pod>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

/// `bytes` are in the dim order of `info`.
pub fn write(path: &Path, info: &TensorInfo, bytes: &[u8]) -> Result<()> {
    fn save<T: npyz::AutoSerialize>(
        path: &Path,
        info: &TensorInfo,
        values: impl IntoIterator<Item = T>,
    ) -> Result<()> {
        let shape: Vec<u64> = info.shape().iter().map(|&size| size.into()).collect();
        let options = npyz::WriteOptions::new().default_dtype().shape(&shape);
        let mut writer = options.writer(BufWriter::new(File::create(path)?)).begin_nd()?;
        writer.extend(values)?;
        Ok(writer.finish()?)
    }
    let bytes = reorder(info, bytes, info.dim_order(), &logical_order(info))?;
    match info.dtype {
        DType::U8 => save(path, info, values::<u8>(&bytes)),
        DType::I8 => save(path, info, values::<i8>(&bytes)),
        DType::I16 => save(path, info, values::<i16>(&bytes)),
        DType::I32 => save(path, info, values::<i32>(&bytes)),
        DType::I64 => save(path, info, values::<i64>(&bytes)),
        DType::F32 => save(path, info, values::<f32>(&bytes)),
        DType::F64 => save(path, info, values::<f64>(&bytes)),
        DType::Bool => save(path, info, bytes.iter().map(|&byte| byte != 0)),
        DType::U16 => save(path, info, values::<u16>(&bytes)),
        DType::U32 => save(path, info, values::<u32>(&bytes)),
        DType::F16 => save(path, info, values(&bytes).map(f16::from_bits)),
        DType::BF16 => save(path, info, values(&bytes).map(|bits| bf16::from_bits(bits).to_f32())),
        DType::C64 => save(path, info, values(&bytes).map(|[re, im]: [f32; 2]| Complex { re, im })),
        DType::C128 => save(path, info, values(&bytes).map(|[re, im]: [f64; 2]| Complex { re, im })),
    }
}
