//! Files hold a tensor in PyTorch's shape; a model wants its bytes in its dim order.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use npyz::half::{bf16, f16};
use npyz::num_complex::Complex;
use npyz::{Endianness, TypeChar, WriterBuilder};
use rushlight::kernels::{Io, MAX_RANK, Operation, Plain, Strided, StridedCopy};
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

/// The bytes of a tensor in the model's dim order, as they lie in PyTorch's.
pub fn to_logical(info: &TensorInfo, bytes: &[u8]) -> Result<AlignedBytes> {
    reorder(info, bytes, info.dim_order(), &logical_order(info))
}

/// The other way.
pub fn from_logical(info: TensorInfo, bytes: &[u8]) -> Result<Tensor> {
    Ok(Tensor { info, bytes: reorder(&info, bytes, &logical_order(&info), info.dim_order())? })
}

/// A .npy file's contents, in C order and little-endian.
pub struct Array {
    pub dtype: DType,
    pub shape: Vec<u32>,
    pub bytes: AlignedBytes,
}

pub fn is_npy(file: &[u8]) -> bool {
    file.starts_with(b"\x93NUMPY")
}

impl Array {
    pub fn parse(mut data: &[u8]) -> Result<Self> {
        let header = npyz::NpyHeader::from_reader(&mut data).context("it is not a .npy file")?;
        let npyz::DType::Plain(kind) = header.dtype() else { bail!("it holds records") };
        let bits = 8 * kind.size_field();
        let name = match kind.type_char() {
            TypeChar::Bool => "bool".into(),
            TypeChar::Int => format!("int{bits}"),
            TypeChar::Uint => format!("uint{bits}"),
            TypeChar::Float => format!("float{bits}"),
            TypeChar::Complex => format!("complex{bits}"),
            _ => kind.to_string(),
        };
        let dtype = (0..=i8::MAX).filter_map(DType::from_code).find(|dtype| dtype.name() == name);
        let dtype = dtype.with_context(|| format!("its dtype is {name}"))?;
        let shape: Vec<_> = header.shape().iter().map(|&size| size.try_into().unwrap_or(u32::MAX)).collect();
        ensure!(shape.len() <= MAX_RANK, "its shape is {:?}", header.shape());
        let needed =
            header.shape().iter().fold(dtype.size() as u64, |bytes, &size| bytes.saturating_mul(size));
        let given = data.len() as u64;
        ensure!(
            given >= needed,
            "it is truncated: it has {given} bytes of data, and its shape needs {needed}"
        );
        ensure!(given == needed, "it has {} bytes after its array", given - needed);
        ensure!(needed < 1 << 32, "it is larger than 4 GiB");

        let info = TensorInfo::new(dtype, &shape, &[0, 1, 2, 3, 4, 5, 6, 7], None);
        let mut order = logical_order(&info);
        if header.order() == npyz::Order::Fortran {
            order.reverse();
        }
        let mut bytes = reorder(&info, data, &order, info.dim_order())?;
        if kind.endianness() == Endianness::Big {
            let parts = if kind.type_char() == TypeChar::Complex { 2 } else { 1 };
            bytes.chunks_exact_mut(dtype.size() / parts).for_each(<[u8]>::reverse);
        }
        Ok(Self { dtype, shape, bytes })
    }

    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&fs::read(path)?)
    }

    /// NumPy's default float64 stands in for float32, and either for bfloat16, which it lacks.
    pub fn convert(&mut self, wanted: DType) -> Result<()> {
        let stored = if wanted == DType::BF16 { DType::F32 } else { wanted };
        if (self.dtype, stored) == (DType::F64, DType::F32) {
            let is_too_large = |value: &f64| value.is_finite() && (*value as f32).is_infinite();
            if let Some(value) = values(&self.bytes).find(is_too_large) {
                bail!("it holds {value:e}, which is too large for float32");
            }
            self.bytes =
                bytemuck::cast_slice(&Vec::from_iter(values(&self.bytes).map(|value: f64| value as f32)))
                    .into();
        } else {
            ensure!(
                self.dtype == stored,
                "its dtype is {}; convert it with .astype(\"{stored}\")",
                self.dtype
            );
        }
        if wanted != stored {
            let halves = values(&self.bytes).map(|value| bf16::from_f32(value).to_bits());
            self.bytes = bytemuck::cast_slice(&Vec::from_iter(halves)).into();
        }
        self.dtype = wanted;
        Ok(())
    }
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
    let bytes = to_logical(info, bytes)?;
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
