//! Depthwise convolution, two taps of four channels at a time. It prepares some channels' weights
//! and scales as one stream, then takes that through every pixel with a list of the pixel's taps.

use core::arch::asm;

use super::Dsp;
use super::arithmetic::{Shrink, saturate, widen_eight};
use crate::int8::{Depthwise, Layer};
use crate::operation::{carve, holds};
use crate::tiling::DepthwiseTiling;
use crate::{BLOCK, Done, Loops, Rescale, Rounding, Scale, Span};

/// One word for each of four channels. A group of channels has its biases, a pair of weights for each
/// pair of taps, then three of these that hold its four [`Shrink`]s, or its [`Scale`]s.
type Words = [i32; 4];

/// Returns the group's sums, and the stream past its weights. `PAIRS` unrolls the loop if it is not zero.
///
/// # Safety
/// Every tap has four bytes at `offset`. There are `PAIRS` pairs, or at least one, and the stream has them.
#[inline(always)]
unsafe fn accumulate<const PAIRS: usize>(
    taps: &[[usize; 2]],
    offset: usize,
    mut stream: *const Words,
) -> (Words, *const Words) {
    let (a, b, c, d);
    // SAFETY: the caller's contract. `ldr` takes any alignment.
    unsafe {
        asm!(
            expands_by!(512),
            ".macro pair",
            "ldrd r0, r1, [{tap}], #8",
            "ldr r0, [r0, {offset}]",
            "ldr r1, [r1, {offset}]",
            "pkhbt r2, r0, r1, lsl #16",
            "pkhtb r3, r1, r0, asr #16",
            "ldrd r0, r1, [{stream}], #16",
            "sxtb16 r4, r2",
            "sxtb16 r2, r2, ror #8",
            "smlad r8, r4, r0, r8",
            "smlad r9, r2, r1, r9",
            "ldrd r0, r1, [{stream}, #-8]",
            "sxtb16 r4, r3",
            "sxtb16 r3, r3, ror #8",
            "smlad r10, r4, r0, r10",
            "smlad r11, r3, r1, r11",
            ".endm",
            "ldm {stream}!, {{r8-r11}}",
            ".if {pairs}",
            ".rept {pairs}", "pair", ".endr",
            ".else",
            "push {{r0, r1}}", "2: pair", "ldr r0, [sp]", "cmp {tap}, r0", "bne 2b", "add sp, #8",
            ".endif",
            ".purgem pair",
            pairs = const PAIRS, tap = inout(reg) taps.as_ptr() => _, offset = in(reg) offset, stream = inout(reg) stream,
            inout("r0") taps.as_ptr_range().end => _, out("r1") _, out("r2") _, out("r3") _, out("r4") _,
            out("r8") a, out("r9") b, out("r10") c, out("r11") d,
            options(readonly),
        );
    }
    ([a, b, c, d], stream)
}

const SIGNED: u8 = Rounding::Signed as u8;
const ONCE: u8 = Rounding::Once as u8;
const GENERAL: u8 = Rounding::General as u8;

/// Makes the channels of `out`. If they are no multiple of four, the last group overlaps the one before.
///
/// # Safety
/// `out` has at least four channels, the stream has their groups, and the taps have them from `offset`.
#[inline(never)]
unsafe fn pixel<const PAIRS: usize, const ROUNDING: u8>(
    (taps, offset): (&[[usize; 2]], usize),
    mut stream: *const Words,
    rescale: &Rescale,
    out: &mut [i8],
) {
    let (mut first, last) = (0, out.len() - 4);
    loop {
        // SAFETY: the caller's contract.
        unsafe {
            let (sums, scales) = accumulate::<PAIRS>(taps, offset + first, stream);
            for (lane, sum) in sums.into_iter().enumerate() {
                let shrink = *scales.cast::<Shrink>().add(lane);
                *out.get_unchecked_mut(first + lane) = match ROUNDING {
                    SIGNED => saturate(shrink.apply(sum) + i32::from(rescale.zero_point)),
                    ONCE => saturate(shrink.apply_once(sum) + i32::from(rescale.zero_point)),
                    _ => rescale
                        .apply(Scale { multiplier: shrink.multiplier, shift: -shrink.shift as i8 }, sum),
                };
            }
            stream = scales.add(3);
        }
        if first == last {
            return;
        }
        first = last.min(first + 4);
    }
}

#[inline(never)]
fn prepare(depthwise: &Depthwise, layer: &Layer, channels: Span, stream: &mut [Words]) -> Done {
    let pairs = depthwise.window.taps().div_ceil(2);
    for (index, group) in stream.chunks_exact_mut(pairs + 4).take(channels.len().div_ceil(4)).enumerate() {
        let first = (channels.start + 4 * index).min(channels.end - 4);
        let (biases, rest) = group.split_first_mut()?;
        let (weights, scales) = rest.split_at_mut_checked(pairs)?;
        let scales = scales.first_chunk_mut::<3>()?;
        for (lane, shrink) in bytemuck::cast_mut::<_, [Shrink; 4]>(scales).iter_mut().enumerate() {
            let (bias, scale) = layer.blocks.get((first + lane) / BLOCK)?.get(first + lane);
            (biases[lane], *shrink) = (bias, Shrink::new(scale));
        }
        // The weights end after the last tap, so an odd one out is paired with zeros.
        let mut taps = layer.weights.get(first..)?;
        let mut next = || {
            let tap: u32 = taps.first_chunk::<4>().map_or(0, |bytes| bytemuck::cast(*bytes));
            taps = taps.get(depthwise.channels..).unwrap_or_default();
            tap
        };
        for words in weights {
            let (low, high) = (next(), next());
            *words = bytemuck::cast(widen_eight(&bytemuck::cast([
                low & 0xffff | high << 16,
                low >> 16 | high & !0xffff,
            ])));
        }
    }
    Some(())
}

/// For each tap of a row's first window: its address, even if that is in the padding, and its column,
/// which is out of range for any pixel in a row of padding.
#[inline(never)]
fn list_row(
    depthwise: &Depthwise,
    layer: &Layer,
    row: usize,
    channel: usize,
    corner: &mut [[usize; 2]],
) -> Done {
    const NEVER: usize = usize::MAX / 2;
    let Depthwise { window, channels, .. } = depthwise;
    let ((image, output_y), x, row_bytes) = (window.locate(row), &window.x, window.x.input * channels);
    let (mut at, mut last) = (0, [0, NEVER]);
    for tap_y in 0..window.y.kernel {
        let (start, mut column) = match window.y.source(output_y, tap_y) {
            Some(y) => (
                layer.input.get((image + y - layer.first_row) * row_bytes..)?.get(..row_bytes)?,
                x.padding.wrapping_neg(),
            ),
            None => (layer.input, NEVER),
        };
        let (start, end) = (start.as_ptr().expose_provenance() + channel, at + x.kernel);
        while at < end {
            last = [start.wrapping_add(column.wrapping_mul(*channels)), column];
            (*corner.get_mut(at)?, at, column) = (last, at + 1, column.wrapping_add(x.dilation));
        }
    }
    if let Some(spare) = corner.get_mut(at) {
        *spare = last;
    }
    Some(())
}

pub fn run(depthwise: &Depthwise, rows: Span, mut layer: Layer) -> Done {
    let &Depthwise { ref window, channels, padding_value, ref rescale } = depthwise;
    if channels < 4 {
        return depthwise.reference(rows, layer);
    }
    let (mut scratch, out) = (core::mem::take(&mut layer.scratch), core::mem::take(&mut layer.out));
    let (pairs, most, interior) =
        (window.taps().div_ceil(2), DepthwiseTiling::dsp_channels(depthwise), window.x.interior());
    holds(layer.weights.len(), window.taps(), channels, channels)?;
    layer.weights = layer.weights.get(..window.taps() * channels)?;
    let (taps, stream) =
        (carve::<[usize; 2]>(&mut scratch, pairs)?, carve::<Words>(&mut scratch, most / 4 * (pairs + 4))?);
    let (corner, padding) = (carve::<[usize; 2]>(&mut scratch, 2 * pairs)?, carve::<i8>(&mut scratch, most)?);
    Dsp::fill(padding_value, padding);
    let padding = padding.as_ptr().expose_provenance();
    let pixel = match (rescale.rounding, pairs) {
        (Rounding::General | Rounding::GeneralOnce, _) => pixel::<0, GENERAL>,
        (Rounding::Once, _) => pixel::<0, ONCE>,
        (_, 5) => pixel::<5, SIGNED>,
        _ => pixel::<0, SIGNED>,
    };

    let mut end = 0;
    while end < channels {
        let first = end.min(channels - 4);
        end = channels.min(first + most);
        prepare(depthwise, &layer, first..end, stream)?;
        let mut at = first;
        for row in rows.clone() {
            list_row(depthwise, &layer, row, first, corner)?;
            // Along the inside of a row, one list serves every pixel.
            let (mut sliding, mut offset) = (false, 0);
            let is_inside = window.y.taps_inside(window.locate(row).1).len() == window.y.kernel;
            for output_x in 0..window.x.output {
                if sliding && output_x < interior.end {
                    offset += window.x.stride * channels;
                } else {
                    let (right, width) = (output_x * window.x.stride, window.x.input);
                    for (tap, &[address, column]) in taps.as_flattened_mut().iter_mut().zip(&*corner) {
                        *tap = if column.wrapping_add(right) < width {
                            address.wrapping_add(right * channels)
                        } else {
                            padding
                        };
                    }
                    (sliding, offset) = (is_inside && interior.contains(&output_x), 0);
                }
                // SAFETY: the taps are in rows of the image or in the padding, and the stream was just prepared.
                unsafe {
                    pixel((taps, offset), stream.as_ptr(), rescale, out.get_mut(at..at + (end - first))?)
                };
                at += channels;
            }
        }
    }
    rescale.clamp.narrow(out);
    Some(())
}
