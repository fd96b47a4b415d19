//! NumPy files hold a tensor's logical shape; a model wants its bytes in its dim order.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::{Endianness, TypeChar, WriterBuilder};
use rushlight::kernels::{Io, Operation, Plain, Strided, StridedCopy};
use rushlight::{DType, TensorInfo};
use rushlight_bake::AlignedBytes;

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

/// The file's data in the dim order of `info`, whose shape and dtype it must have.
pub fn read(path: &Path, info: &TensorInfo) -> Result<AlignedBytes> {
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
        _ => kind.to_string(),
    };
    ensure!(
        dtype == info.dtype.name(),
        "its dtype is {dtype}, and the model needs {0}; convert it with .astype(\"{0}\")",
        info.dtype
    );
    let same_shape = header.shape().iter().copied().eq(info.shape().iter().map(|&size| u64::from(size)));
    ensure!(same_shape, "its shape is {:?}, and the model needs {:?}", header.shape(), info.shape());
    ensure!(
        data.len() >= info.bytes(),
        "it is truncated: it has {} bytes of data, and its shape needs {}",
        data.len(),
        info.bytes()
    );
    ensure!(data.len() == info.bytes(), "it has {} bytes after its array", data.len() - info.bytes());

    let mut order = logical_order(info);
    if header.order() == npyz::Order::Fortran {
        order.reverse();
    }
    let mut bytes = reorder(info, data, &order, info.dim_order())?;
    if kind.endianness() == Endianness::Big {
        bytes.chunks_exact_mut(info.dtype.size()).for_each(<[u8]>::reverse);
    }
    Ok(bytes)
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
    fn values<T: bytemuck::Pod>(bytes: &[u8]) -> impl Iterator<Item = T> {
        bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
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
        DType::F16 | DType::BF16 => {
            bail!("{} outputs cannot be saved; have the model return float32", info.dtype)
        }
    }
}
