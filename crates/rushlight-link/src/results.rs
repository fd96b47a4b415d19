//! What is said of one inference, and of many.

use rushlight::lower::Scalar;
use rushlight::{DType, Model, Output, Quantization, TensorInfo};
use rushlight_wire::Inference;

/// The position in memory and the real value of the largest element. The first wins a tie, and NaN never wins.
pub fn largest(info: &TensorInfo, bytes: &[u8]) -> (u32, f32) {
    fn of(values: impl Iterator<Item = f32>) -> (u32, f32) {
        let is_better = |next: f32, best: f32| next > best || (best.is_nan() && !next.is_nan());
        (0..)
            .zip(values)
            .reduce(|best, next| if is_better(next.1, best.1) { next } else { best })
            .unwrap_or_default()
    }
    let bytes = bytes.get(..info.bytes()).unwrap_or(bytes);
    let (position, value) = match info.dtype {
        DType::F32 => of(bytes.as_chunks().0.iter().map(|&element| f32::from_ne_bytes(element))),
        DType::I8 => of(bytes.iter().map(|&element| f32::from(element as i8))),
        dtype => of(bytes.chunks_exact(dtype.size()).map(|element| Scalar::read(element, dtype).get())),
    };
    let real = |Quantization { scale, zero_point }| (value - zero_point as f32) * scale;
    (position, info.quantization.map_or(value, real))
}

/// That of the first output of the model's last call.
pub fn top_of(model: &Model, outputs: &[Output]) -> (u32, f32) {
    model.output(0).zip(outputs.first()).map_or((0, 0.0), |(info, output)| largest(&info, output.bytes()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statistics {
    pub inferences: u32,
    pub failures: u32,
    pub labelled: u32,
    pub correct: u32,
    pub least_cycles: u32,
    pub most_cycles: u32,
    total_cycles: u64,
}

impl Statistics {
    pub const ZERO: Self = Self {
        inferences: 0,
        failures: 0,
        labelled: 0,
        correct: 0,
        least_cycles: 0,
        most_cycles: 0,
        total_cycles: 0,
    };

    /// Counts a result, and numbers it.
    pub fn add(&mut self, (class, score): (u32, f32), label: Option<u32>, cycles: u32) -> Inference {
        let index = self.inferences;
        self.inferences = index.wrapping_add(1);
        self.labelled = self.labelled.wrapping_add(label.is_some().into());
        self.correct = self.correct.wrapping_add((label == Some(class)).into());
        self.least_cycles = if index == 0 { cycles } else { self.least_cycles.min(cycles) };
        self.most_cycles = self.most_cycles.max(cycles);
        self.total_cycles = self.total_cycles.wrapping_add(cycles.into());
        Inference { index, class, score, label, cycles }
    }

    pub fn mean_cycles(&self) -> u32 {
        self.total_cycles.checked_div(self.inferences.into()).unwrap_or(0) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_element_is_the_first_of_equals_and_never_nan() {
        let values = [f32::NAN, -1.0, 2.0, 2.0, f32::NAN].map(f32::to_ne_bytes);
        assert_eq!(largest(&TensorInfo::new(DType::F32, &[5], &[0], None), values.as_flattened()), (2, 2.0));
        let steps = TensorInfo::new(DType::I8, &[3], &[0], Some(Quantization { scale: 0.5, zero_point: -3 }));
        assert_eq!(largest(&steps, &[0xff, 5, 0x80]), (1, 4.0));
        assert_eq!(largest(&TensorInfo::new(DType::I16, &[2], &[0], None), &[0, 1, 0xff, 0]), (0, 256.0));
    }
}
