//! Depthwise convolution: lists a pixel's taps once, then walks the list for each four channels.

use core::arch::asm;

use super::arithmetic::finish;
use crate::int8::{Depthwise, Layer};
use crate::operation::{carve, holds};
use crate::{BLOCK, Block, Done, Rescale, Rounding, Span};

/// The addresses of a pixel and of its weights, each with all the channels behind it.
type Tap = [usize; 2];

/// Adds the products of four channels from `first` to `sums`, `UNROLL` taps at a time.
///
/// # Safety
/// The taps have those channels, and their number is a nonzero multiple of `UNROLL`.
#[inline(always)]
unsafe fn accumulate<const UNROLL: usize>(taps: &[Tap], first: usize, sums: [i32; 4]) -> [i32; 4] {
    let [mut a, mut b, mut c, mut d] = sums;
    // SAFETY: the caller's contract. `ldr` takes any alignment.
    unsafe {
        asm!(
            "2:",
            ".rept {unroll}",
            "ldrd {values}, {weights}, [{tap}], #8",
            "ldr {values}, [{values}, {first}]",
            "ldr {weights}, [{weights}, {first}]",
            "sxtb16 {even_values}, {values}",
            "sxtb16 {even_weights}, {weights}",
            "sxtb16 {values}, {values}, ror #8",
            "sxtb16 {weights}, {weights}, ror #8",
            "smlabb {a}, {even_values}, {even_weights}, {a}",
            "smlabb {b}, {values}, {weights}, {b}",
            "smlatt {c}, {even_values}, {even_weights}, {c}",
            "smlatt {d}, {values}, {weights}, {d}",
            ".endr",
            "cmp {tap}, {end}",
            "bne 2b",
            unroll = const UNROLL, tap = inout(reg) taps.as_ptr() => _, end = in(reg) taps.as_ptr_range().end, first = in(reg) first,
            values = out(reg) _, weights = out(reg) _, even_values = out(reg) _, even_weights = out(reg) _,
            a = inout(reg) a, b = inout(reg) b, c = inout(reg) c, d = inout(reg) d,
            options(readonly, nostack),
        );
    }
    [a, b, c, d]
}

/// # Safety
/// There is at least one tap, and each has `out.len()` channels.
#[inline(never)]
unsafe fn pixel<const GENERAL: bool, const UNROLL: usize>(taps: &[Tap], blocks: &[Block], rescale: &Rescale, out: &mut [i8]) -> Done {
    let (fours, rest) = out.as_chunks_mut::<4>();
    let done = fours.len() * 4;
    for (index, out) in fours.iter_mut().enumerate() {
        let (block, first) = (blocks.get(index / 2)?, index % 2 * 4);
        // SAFETY: the caller's contract.
        let sums = unsafe { accumulate::<UNROLL>(taps, 4 * index, [0, 1, 2, 3].map(|lane| block.get(first + lane).0)) };
        for (lane, (out, sum)) in out.iter_mut().zip(sums).enumerate() {
            *out = finish::<GENERAL>(rescale, block.get(first + lane).1, sum);
        }
    }
    for (channel, out) in (done..).zip(rest) {
        // SAFETY: the caller's contract.
        let read = |address: usize| i32::from(unsafe { *core::ptr::with_exposed_provenance::<i8>(address + channel) });
        let sum = taps.iter().fold(0i32, |sum, &[values, weights]| sum.wrapping_add(read(values) * read(weights)));
        *out = blocks.get(channel / BLOCK)?.finish(channel, sum, rescale);
    }
    Some(())
}

pub fn run(depthwise: &Depthwise, rows: Span, layer: Layer) -> Done {
    let Layer { input, first_row, weights, blocks, out, mut scratch } = layer;
    let &Depthwise { ref window, channels, padding_value, ref rescale } = depthwise;
    let (y, x, row_bytes) = (&window.y, &window.x, window.x.input * channels);
    holds(weights.len(), window.taps(), channels, channels)?;
    let (taps, padding) = (carve::<Tap>(&mut scratch, window.taps())?, carve::<i8>(&mut scratch, channels)?);
    padding.fill(padding_value);
    let padding = padding.as_ptr().expose_provenance();
    for (index, tap) in taps.iter_mut().enumerate() {
        tap[1] = weights.as_ptr().expose_provenance() + index * channels;
    }
    let mut pixels = out.chunks_exact_mut(channels);
    for row in rows {
        let (image, output_y) = window.locate(row);
        for output_x in 0..x.output {
            for (tap_y, taps) in taps.chunks_exact_mut(x.kernel).enumerate() {
                // A row of padding has no columns.
                let (start, width) = match y.source(output_y, tap_y) {
                    Some(source) => (input.get((image + source - first_row) * row_bytes..)?.get(..row_bytes)?, x.input),
                    None => (input, 0),
                };
                let mut column = (output_x * x.stride).wrapping_sub(x.padding);
                for tap in taps {
                    tap[0] = if column < width { start.as_ptr().expose_provenance() + column * channels } else { padding };
                    column = column.wrapping_add(x.dilation);
                }
            }
            // SAFETY: every tap was just set, to a whole pixel of the image or of padding.
            unsafe {
                match (rescale.rounding, taps.len() % 3) {
                    (Rounding::General, _) => pixel::<true, 1>(taps, blocks, rescale, pixels.next()?)?,
                    (_, 0) => pixel::<false, 3>(taps, blocks, rescale, pixels.next()?)?,
                    _ => pixel::<false, 1>(taps, blocks, rescale, pixels.next()?)?,
                }
            }
        }
    }
    rescale.clamp.narrow(out);
    Some(())
}
