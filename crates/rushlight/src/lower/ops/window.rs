//! Reads a sliding window's arguments, and works out the output's size.

use rushlight_kernels::{Axis, Window};

use crate::lower::view::{Shape, View};
use crate::lower::{Call, Problem, require};

const MOST: i64 = 1 << 14;

/// For `[z, y, x]`. A layer with fewer axes lacks the first ones.
pub type Triple = [i64; 3];

#[derive(Clone, Copy)]
pub struct Sliding {
    pub kernel: Triple,
    pub stride: Triple,
    /// Before the image, then after it.
    pub padding: [Triple; 2],
    pub dilation: Triple,
}

#[derive(Clone, Copy)]
pub enum Fit {
    Floor,
    Ceil,
    Transposed { output_padding: Triple },
}

/// A list with a value for each of `axes`, or one for all. The other axes get `absent`.
#[inline(never)]
pub fn triple(call: &Call, index: usize, axes: usize, absent: i64) -> Result<Triple, Problem> {
    spread(call.ints(index).as_deref().map_err(|&problem| problem)?, index, axes, absent)
}

#[inline(never)]
fn spread(list: &[i64], index: usize, axes: usize, absent: i64) -> Result<Triple, Problem> {
    let mut triple = [absent; 3];
    if list.len() != 1 && list.len() != axes {
        return Err(Problem::Argument { index: index as u8, expected: "a list with a value for each axis" });
    }
    triple
        .iter_mut()
        .rev()
        .zip(list.iter().rev().cycle())
        .take(axes)
        .for_each(|(slot, &value)| *slot = value);
    Ok(triple)
}

/// A tensor that ends in `axes` spatial dimensions, as `[batch, channel, z, y, x]`.
#[inline(never)]
pub fn volume(view: &View, axes: usize) -> Result<View, Problem> {
    require(
        (1..=3).contains(&axes) && (axes + 1..=axes + 2).contains(&view.rank),
        "its images have the wrong number of dimensions",
    )?;
    if view.rank == axes + 2 { view.with_rank(5, 2) } else { view.with_rank(axes + 2, 0)?.with_rank(5, 2) }
}

pub fn extents(volume: &View) -> [usize; 3] {
    [volume.sizes[2], volume.sizes[3], volume.sizes[4]]
}

/// The shape of a layer's output, for an input that ends in `axes` spatial dimensions.
pub fn output_shape(input: &View, axes: usize, channels: usize, window: &[Axis; 3]) -> Shape {
    let mut shape = input.shape_with(input.rank - axes - 1, channels);
    shape.iter_mut().rev().zip(window.iter().rev()).take(axes).for_each(|(size, axis)| *size = axis.output);
    shape
}

/// For kernels without a `z` axis.
pub fn flat(input: &View, [_, y, x]: [Axis; 3]) -> Window {
    Window { batches: input.sizes[0], y, x }
}

impl Sliding {
    /// From the stride at argument `index`, the padding after it, and the dilation at `dilation`.
    #[inline(never)]
    pub fn convolution(
        call: &Call,
        kernel: [usize; 3],
        [index, dilation]: [usize; 2],
        axes: usize,
    ) -> Result<Self, Problem> {
        let padding = match *call.ints(index + 1).as_deref().map_err(|&problem| problem)? {
            [top, left, bottom, right] => [[0, top, left], [0, bottom, right]],
            ref list => [spread(list, index + 1, axes, 0)?; 2],
        };
        let (stride, dilation) = (triple(call, index, axes, 1)?, triple(call, dilation, axes, 1)?);
        Ok(Self { kernel: kernel.map(|size| size as i64), stride, padding, dilation })
    }

    /// From arguments 1 to 3: the kernel, the stride and the padding.
    #[inline(never)]
    pub fn pooling(call: &Call, dilation: Triple, axes: usize) -> Result<Self, Problem> {
        let (kernel, padding) = (triple(call, 1, axes, 1)?, triple(call, 3, axes, 0)?);
        let stride = if call.list_len(2)? == 0 { kernel } else { triple(call, 2, axes, 1)? };
        require((0..3).all(|axis| padding[axis] <= kernel[axis] / 2), "its padding is over half its window")?;
        Ok(Self { kernel, stride, padding: [padding; 2], dilation })
    }

    pub fn over(&self, volume: &View, fit: Fit) -> Result<[Axis; 3], Problem> {
        self.over_extents(extents(volume), fit)
    }

    #[inline(never)]
    pub fn over_extents(&self, extents: [usize; 3], fit: Fit) -> Result<[Axis; 3], Problem> {
        let mut axes = [Axis::identity(1); 3];
        for (index, (axis, input)) in axes.iter_mut().zip(extents).enumerate() {
            *axis = self.axis(index, input, fit)?;
        }
        Ok(axes)
    }

    fn axis(&self, axis: usize, input: usize, fit: Fit) -> Result<Axis, Problem> {
        let [kernel, stride, dilation] = [self.kernel[axis], self.stride[axis], self.dilation[axis]];
        let [before, after] = self.padding.map(|side| side[axis]);
        let in_range = [kernel, stride, dilation].iter().all(|value| (1..=MOST).contains(value))
            && [before, after].iter().all(|value| (0..=MOST).contains(value));
        require(in_range, "a kernel size, stride, dilation or padding is negative, zero or over 16,384")?;
        let (size, reach) = (input as i64, (kernel - 1) * dilation + 1);
        let room = size + before + after - reach;
        let output = match fit {
            Fit::Floor => room.div_euclid(stride) + 1,
            // The last window must start before the image ends.
            Fit::Ceil => (room + stride - 1).div_euclid(stride).min((size + before - 1) / stride) + 1,
            Fit::Transposed { output_padding } => {
                ((size - 1) * stride + reach - before - after).saturating_add(output_padding[axis])
            }
        };
        require((1..=1 << 30).contains(&output), "its window does not fit its input")?;
        let [output, kernel, stride, dilation, padding] =
            [output, kernel, stride, dilation, before].map(|value| value as usize);
        Ok(Axis { input, output, kernel, stride, dilation, padding })
    }
}

impl Fit {
    pub fn pooling(call: &Call, ceil_mode: usize) -> Result<Self, Problem> {
        Ok(if call.flag(ceil_mode)? { Self::Ceil } else { Self::Floor })
    }
}
