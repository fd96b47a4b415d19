//! Scores a classifier on a labelled set.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rushlight::TensorInfo;
use rushlight::lower::Scalar;

use crate::job::{Calls, Tensor};
use crate::npy::Array;

/// The true class of each of `calls` calls.
pub fn labels(path: &Path, outputs: &[TensorInfo], calls: usize) -> Result<Vec<u32>> {
    let scores = outputs.first().context("the model has no output to score")?;
    let classes = scores.shape().iter().skip(usize::from(scores.is_dynamic && scores.shape().len() > 1));
    let classes: Vec<_> = classes.filter(|&&size| size != 1).collect();
    let [&classes] = classes[..] else {
        anyhow::bail!(
            "scoring needs a first output with a value for each class, and this one is {:?}",
            scores.shape()
        )
    };
    let read = || {
        let Array { dtype, shape, bytes } = Array::read(path)?;
        ensure!(shape.iter().skip(1).all(|&size| size == 1), "its shape is {shape:?}, not [{calls}]");
        let label = |bytes| {
            let value: f64 = Scalar::read(bytes, dtype).get();
            ensure!(
                value.fract() == 0.0 && (0.0..classes.into()).contains(&value),
                "it holds {value}, and the classes are 0 to {}",
                classes - 1
            );
            Ok(value as u32)
        };
        let labels: Vec<_> = bytes.chunks(dtype.size()).map(label).collect::<Result<_>>()?;
        ensure!(labels.len() == calls, "it has {} of them, for {calls} samples", labels.len());
        Ok(labels)
    };
    read().with_context(|| format!("{} cannot be the labels", path.display()))
}

pub fn print(results: &Calls, labels: &[u32]) -> Result<()> {
    let mut correct = 0;
    for (sample, (outputs, &label)) in results.iter().zip(labels).enumerate() {
        let Tensor { info, bytes } = &outputs[0];
        ensure!(
            info.shape().iter().filter(|&&size| size > 1).count() <= 1,
            "sample {sample} gave a batch of results"
        );
        match rushlight_link::largest(info, bytes) {
            (class, score) if class == label && !score.is_nan() => correct += 1,
            (class, score) => println!("sample {sample}: class {class} ({score:.3}), but it is {label}"),
        }
    }
    println!(
        "{correct} of {} correct ({:.1}%)",
        labels.len(),
        100.0 * f64::from(correct) / labels.len() as f64
    );
    Ok(())
}
