//! Resizes a channels-last image by a ratio of integers, as TOSA does. The sizes are the input's height and
//! width, the channels and the output's width. The first two parameters are a [`Ratio`] for each axis.

use bytemuck::{Pod, Zeroable};

use super::{Rows, ends};
use crate::number::{Number, Wide};
use crate::{Done, Io};

/// Output `i` is at `(i * denominator + offset) / numerator` in the input.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Ratio {
    pub numerator: u16,
    pub denominator: u16,
    pub offset: i32,
}

/// Two neighbouring inputs, and how many parts of the way from the first to the second an output lies.
#[derive(Clone, Copy)]
struct Between {
    inputs: [usize; 2],
    part: i32,
    whole: i32,
}

impl Between {
    fn nearest(&self) -> usize {
        self.inputs[usize::from(2 * self.part >= self.whole)]
    }
}

/// Calls `visit` with each output pixel's place along both axes.
#[inline(never)]
fn each_pixel(this: &Rows, pixels: usize, visit: &mut dyn FnMut(usize, Between, Between) -> Done) -> Done {
    let locate = |axis: usize, output: usize| {
        let Ratio { numerator, denominator, offset } = bytemuck::cast(this.parameters[axis]);
        let (whole, at) =
            (i32::from(numerator), (output as i32).wrapping_mul(denominator.into()).wrapping_add(offset));
        let (first, last) = (at.checked_div_euclid(whole)?, this.sizes[axis].checked_sub(1)?);
        let inputs = [first, first.saturating_add(1)].map(|input| (input.max(0) as usize).min(last));
        Some(Between { inputs, part: at.checked_rem_euclid(whole)?, whole })
    };
    let width = this.sizes[3];
    for row in 0..pixels.checked_div(width)? {
        let y = locate(0, row)?;
        (0..width).try_for_each(|column| visit(row * width + column, y, locate(1, column)?))?;
    }
    Some(())
}

/// Of any dtype, with the channels counted in bytes.
pub fn nearest(this: &Rows, io: Io) -> Done {
    let [_, width, bytes, _] = this.sizes;
    each_pixel(this, io.write.len().checked_div(bytes)?, &mut |pixel, y, x| {
        let from = io.reads[0].get((y.nearest() * width + x.nearest()) * bytes..)?.get(..bytes)?;
        io.write.get_mut(pixel * bytes..)?.get_mut(..bytes)?.copy_from_slice(from);
        Some(())
    })
}

#[inline(always)]
fn bilinear<A: Number, O: Wide>(this: &Rows, io: Io, weights: impl Fn(Between) -> [O; 2]) -> Done {
    let ((input, out), [_, width, channels, _]) = (ends::<A, O>(io)?, this.sizes);
    each_pixel(this, out.len().checked_div(channels)?, &mut |pixel, y, x| {
        let out = out.get_mut(pixel * channels..)?.get_mut(..channels)?;
        out.fill(O::ZERO.store());
        for (row, down) in y.inputs.into_iter().zip(weights(y)) {
            for (column, across) in x.inputs.into_iter().zip(weights(x)) {
                for (out, &value) in out.iter_mut().zip(input.get((row * width + column) * channels..)?) {
                    *out = O::load(*out).plus(A::load(value).cast::<O>().times(down).times(across)).store();
                }
            }
        }
        Some(())
    })
}

/// The results are larger by both numerators.
pub fn blend_integers<A: Number, O: Wide>(this: &Rows, io: Io) -> Done {
    bilinear::<A, O>(this, io, |Between { part, whole, .. }| [whole - part, part].map(O::from_i32))
}

pub fn blend_floats(this: &Rows, io: Io) -> Done {
    bilinear::<f32, f32>(this, io, |Between { part, whole, .. }| {
        let share = part as f32 / whole as f32;
        [1.0 - share, share]
    })
}
