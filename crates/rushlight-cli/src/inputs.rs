//! Fits the user's files to a model's inputs.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use rushlight::{DType, TensorInfo};

use crate::job::{Calls, Tensor};
use crate::npy::{self, Array};

#[derive(Clone, Copy, clap::ValueEnum)]
enum RawOrder {
    /// That of the tensor's shape, as NumPy's tofile writes it
    Pytorch,
    /// The model's dim order, as it lies on a device
    Memory,
}

#[derive(clap::Args)]
pub struct InputArgs {
    /// A .npy or raw .bin file for each of the model's inputs; further sets make further calls
    #[arg(short, long = "input", value_name = "FILE")]
    pub inputs: Vec<PathBuf>,
    /// The order of a .bin file's elements, where that matters
    #[arg(long, value_enum, value_name = "ORDER")]
    bin_order: Option<RawOrder>,
}

/// The input in that shape, which may lack a batch dimension of one.
fn fitted(info: &TensorInfo, shape: &[u32]) -> Option<TensorInfo> {
    // With any other sizes, it could be another dimension that is missing.
    let lacks_batch = info.shape().get(1..) == Some(shape);
    if lacks_batch { info.resized(&[&[1], shape].concat()) } else { info.resized(shape) }
}

impl InputArgs {
    fn raw(&self, bytes: &[u8], info: &TensorInfo) -> Result<Tensor> {
        ensure!(bytes.len() == info.bytes(), "it has {} bytes, not {}", bytes.len(), info.bytes());
        ensure!(
            info.dtype != DType::Bool || bytes.iter().all(|&byte| byte < 2),
            "it has bytes other than 0 and 1"
        );
        let wide = info.dim_order().iter().filter(|&&dim| info.shape()[usize::from(dim)] > 1);
        match self.bin_order {
            Some(RawOrder::Pytorch) => npy::from_logical(*info, bytes),
            None if !wide.is_sorted() => bail!(
                "a raw file does not say whether it is in PyTorch's order or the model's dim order, {:?}; \
                 give --bin-order pytorch or memory",
                info.dim_order()
            ),
            _ => Ok(Tensor { info: *info, bytes: bytes.into() }),
        }
    }

    /// One sample; or, if it `may_stack`, any number along a first dimension.
    fn read(&self, path: &Path, info: &TensorInfo, may_stack: bool) -> Result<Vec<Tensor>> {
        let file = fs::read(path)?;
        if !npy::is_npy(&file) && path.extension().is_some_and(|kind| kind.eq_ignore_ascii_case("bin")) {
            let is_stack = may_stack && !file.is_empty() && file.len().is_multiple_of(info.bytes());
            let samples = if is_stack { file.chunks(info.bytes()).collect() } else { vec![&file[..]] };
            return samples.into_iter().map(|sample| self.raw(sample, info)).collect();
        }
        let mut array = Array::parse(&file)?;
        array.convert(info.dtype)?;
        let stacked = array.shape.get(1..).filter(|_| may_stack && !array.bytes.is_empty());
        match (stacked.and_then(|shape| fitted(info, shape)), fitted(info, &array.shape)) {
            (Some(each), _) => {
                array.bytes.chunks(each.bytes()).map(|bytes| npy::from_logical(each, bytes)).collect()
            }
            (None, Some(whole)) => Ok(vec![npy::from_logical(whole, &array.bytes)?]),
            (None, None) => bail!("its shape is {:?}", array.shape),
        }
    }

    pub fn calls(&self, infos: &[TensorInfo], may_stack: bool) -> Result<Calls> {
        let paths = &self.inputs;
        if infos.is_empty() && paths.is_empty() {
            return Ok(vec![Vec::new()]);
        }
        ensure!(
            !paths.is_empty() && paths.len().is_multiple_of(infos.len()),
            "the model has {} input(s), and {} file(s) were given; give one -i for each input of each call",
            infos.len(),
            paths.len()
        );
        let mut calls = Calls::new();
        for set in paths.chunks(infos.len()) {
            let first = calls.len();
            for (index, (path, info)) in set.iter().zip(infos).enumerate() {
                let samples = self.read(path, info, may_stack).with_context(|| {
                    let bound = if info.is_dynamic { "at most " } else { "" };
                    format!(
                        "{} cannot be input {index}, which is {} {bound}{:?}",
                        path.display(),
                        info.dtype,
                        info.shape()
                    )
                })?;
                if index == 0 {
                    calls.resize_with(first + samples.len(), Vec::new);
                }
                ensure!(
                    samples.len() == calls.len() - first,
                    "{} has {} samples, and {} has {}",
                    path.display(),
                    samples.len(),
                    set[0].display(),
                    calls.len() - first
                );
                calls[first..].iter_mut().zip(samples).for_each(|(call, sample)| call.push(sample));
            }
        }
        Ok(calls)
    }
}
