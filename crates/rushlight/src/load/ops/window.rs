//! Reads a sliding window's arguments, and holds them against the tensors' shapes.

use rushlight_kernels::{Axis, Window};

use crate::load::call::Call;
use crate::load::error::{Problem, require};
use crate::load::view::View;

const MOST: i64 = 1 << 14;

/// Each pair is `[y, x]`.
#[derive(Clone, Copy)]
pub struct Sliding {
    pub kernel: [i64; 2],
    pub stride: [i64; 2],
    /// Before the image, then after it.
    pub padding: [[i64; 2]; 2],
    pub dilation: [i64; 2],
}

#[derive(Clone, Copy)]
pub enum Fit {
    Floor,
    Ceil,
    Transposed { output_padding: [i64; 2] },
}

/// A list for both axes. One value serves both, or only `x` if `y` is given as `flat`.
pub fn pair(call: &Call, index: usize, flat: Option<i64>) -> Result<[i64; 2], Problem> {
    match *call.ints(index)? {
        [both] => Ok([flat.unwrap_or(both), both]),
        [y, x] => Ok([y, x]),
        _ => Err(Problem::Argument { index, expected: "a list of one or two integers" }),
    }
}

impl Sliding {
    /// From the stride at argument `index`, the padding after it, and the dilation at `dilation`.
    /// A `flat` layer has no `y` axis of its own.
    pub fn convolution(
        call: &Call,
        kernel: [usize; 2],
        [index, dilation]: [usize; 2],
        flat: bool,
    ) -> Result<Self, Problem> {
        let padding = match *call.ints(index + 1)? {
            [top, left, bottom, right] => [[top, left], [bottom, right]],
            _ => [pair(call, index + 1, flat.then_some(0))?; 2],
        };
        let (stride, dilation) =
            (pair(call, index, flat.then_some(1))?, pair(call, dilation, flat.then_some(1))?);
        Ok(Self { kernel: kernel.map(|size| size as i64), stride, padding, dilation })
    }

    /// From arguments 1 to 3: the kernel, the stride and the padding.
    pub fn pooling(call: &Call, dilation: [i64; 2]) -> Result<Self, Problem> {
        let (kernel, padding) = (pair(call, 1, None)?, pair(call, 3, None)?);
        let stride = if call.ints(2)?.is_empty() { kernel } else { pair(call, 2, None)? };
        require(
            padding[0] <= kernel[0] / 2 && padding[1] <= kernel[1] / 2,
            "its padding is over half its window",
        )?;
        Ok(Self { kernel, stride, padding: [padding; 2], dilation })
    }

    /// For `[batch, channel, y, x]` tensors.
    pub fn over(&self, input: &View, out: &View, fit: Fit) -> Result<Window, Problem> {
        require(input.rank == 4 && out.rank == 4, "its images do not have four dimensions")?;
        require(input.sizes[0] == out.sizes[0], "its input and output differ in batch size")?;
        let [y, x] = [0, 1].map(|axis| self.axis(axis, input.sizes[2 + axis], out.sizes[2 + axis], fit));
        Ok(Window { batches: input.sizes[0], y: y?, x: x? })
    }

    fn axis(&self, axis: usize, input: usize, output: usize, fit: Fit) -> Result<Axis, Problem> {
        let [kernel, stride, dilation] = [self.kernel[axis], self.stride[axis], self.dilation[axis]];
        let [before, after] = self.padding.map(|side| side[axis]);
        let in_range = [kernel, stride, dilation].iter().all(|value| (1..=MOST).contains(value))
            && [before, after].iter().all(|value| (0..=MOST).contains(value));
        require(in_range, "a kernel size, stride, dilation or padding is negative, zero or over 16,384")?;
        let (size, reach) = (input as i64, (kernel - 1) * dilation + 1);
        let room = size + before + after - reach;
        let expected = match fit {
            Fit::Floor => room.div_euclid(stride) + 1,
            // The last window must start before the image ends.
            Fit::Ceil => (room + stride - 1).div_euclid(stride).min((size + before - 1) / stride) + 1,
            Fit::Transposed { output_padding } => {
                ((size - 1) * stride + reach - before - after).saturating_add(output_padding[axis])
            }
        };
        require(expected == output as i64, "its output's shape does not follow from its input and window")?;
        let [kernel, stride, dilation, padding] =
            [kernel, stride, dilation, before].map(|value| value as usize);
        Ok(Axis { input, output, kernel, stride, dilation, padding })
    }
}

impl Fit {
    pub fn pooling(call: &Call, ceil_mode: usize) -> Result<Self, Problem> {
        Ok(if call.flag(ceil_mode)? { Self::Ceil } else { Self::Floor })
    }
}
