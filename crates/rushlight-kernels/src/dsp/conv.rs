//! Convolution: widens four pixels' windows once, then streams each filter past them.

use core::arch::{asm, naked_asm};

use super::Dsp;
use crate::int8::{Conv, Layer, Tile};
use crate::operation::{carve, holds};
use crate::tiling::ConvTiling;
use crate::{BLOCK, Block, Done, Loops, Rescale, Rounding, Span};

const PIXELS: usize = ConvTiling::DSP_PIXELS;

/// Eight values of each pixel: four of every pixel, then the other four.
type Widened = [[[u32; 2]; PIXELS]; 2];

/// Some channels of four pixels. Each filter is read to a multiple of eight bytes.
#[repr(C)]
struct Channels {
    widened_end: *const Widened,
    widened: *const Widened,
    filter: *const i8,
    depth: usize,
    blocks: *const Block,
    /// Channel 0 of each pixel.
    out: [*mut i8; PIXELS],
    end: usize,
    zero_point: i32,
    rounding: u32,
    rescale: *const Rescale,
}

unsafe extern "C" fn finish_in_full(channels: &Channels, channel: usize, sums: &[i32; PIXELS]) {
    // Opaque, so that this rare path is not unrolled.
    for (sum, out) in sums.iter().zip(core::hint::black_box(&channels.out[..])) {
        // SAFETY: `multiply`'s contract.
        unsafe {
            *out.add(channel) =
                (*channels.rescale).apply((*channels.blocks.add(channel / BLOCK)).get(channel).1, *sum)
        };
    }
}

/// Makes the channels from `first` up to `channels.end`, saturated to int8, and advances `filter`.
/// r7 is the channel, r8 to r11 its sums, r12 walks the pixels up to r6, and lr the filter.
///
/// # Safety
/// There is at least one channel and one `Widened`, and every pointer is valid for them all.
#[unsafe(naked)]
unsafe extern "C" fn multiply(channels: &mut Channels, first: usize) {
    naked_asm!(
        ".cpu cortex-m4",
        "push {{r0-r2, r4-r11, lr}}",
        "mov r7, r1",
        "2: ldm r0, {{r6, r12, lr}}",
        "ldrd r1, r2, [r0, #12]",
        "add r1, lr",
        "str r1, [r0, #8]",
        // The channel's block is at 72 * (channel / 8), and r1 becomes its lane.
        "lsrs r1, r7, #3",
        "add r1, r1, r1, lsl #3",
        "add r2, r2, r1, lsl #3",
        "ubfx r1, r7, #1, #2",
        "bfi r1, r7, #2, #1",
        "add r3, r2, r1, lsl #2",
        "add r2, r1",
        "strd r2, r3, [sp, #4]",
        "ldr r8, [r3]",
        "mov r9, r8",
        "mov r10, r8",
        "mov r11, r8",
        "sub r1, r6, r12",
        "lsls r1, #25",
        "bmi 4f",
        "3:",
        ".irp quarter, 0, 1, 2, 3",
        ".if \\quarter == 2", "4:", ".endif",
        "ldr r5, [lr], #4",
        "ldm r12!, {{r0-r3}}",
        "sxtb16 r4, r5",
        "sxtb16 r5, r5, ror #8",
        "smlad r8, r0, r4, r8",
        "smlad r9, r2, r4, r9",
        "smlad r8, r1, r5, r8",
        "smlad r9, r3, r5, r9",
        "ldm r12!, {{r0-r3}}",
        "smlad r10, r0, r4, r10",
        "smlad r11, r2, r4, r11",
        "smlad r10, r1, r5, r10",
        "smlad r11, r3, r5, r11",
        ".endr",
        "cmp r12, r6",
        "bne 3b",
        "ldm sp, {{r0, r2, r3}}",
        "ldrd r4, r6, [r0, #40]",
        "cmp r6, #{signed}",
        "bhi 6f",
        // r1 is the half that rounds, r2 the shift, r3 the multiplier and r4 the zero point.
        ".macro load_scale",
        "ldrsb r2, [r2, #64]",
        "ldr r3, [r3, #32]",
        "mvn r1, r2",
        "rsb r2, r2, #0",
        "mov r5, #1",
        "lsl r1, r5, r1",
        ".endm",
        ".macro finish signed, product",
        ".irp sum, r8, r9, r10, r11",
        ".if \\signed", "add r5, r1, \\sum, asr #31", ".endif",
        "lsl \\sum, #1",
        ".if \\signed", "\\product r5, \\sum, r3, r5", ".else", "\\product r5, \\sum, r3, r1", ".endif",
        "asrs r5, r2",
        "add r5, r4",
        "ssat \\sum, #8, r5",
        ".endr",
        ".endm",
        "load_scale",
        "beq 8f",
        "finish 0, smmlar",
        "7: ldrd r1, r2, [r0, #20]",
        "ldrd r3, r4, [r0, #28]",
        "strb r8, [r1, r7]",
        "strb r9, [r2, r7]",
        "strb r10, [r3, r7]",
        "strb r11, [r4, r7]",
        "5: adds r7, #1",
        "ldr r1, [r0, #36]",
        "cmp r7, r1",
        "bne 2b",
        "pop {{r0-r2, r4-r11, pc}}",
        "8: finish 1, smmlar",
        "b 7b",
        "6: cmp r6, #{once}",
        "bne 9f",
        "load_scale",
        "finish 0, smmla",
        "b 7b",
        ".purgem load_scale",
        ".purgem finish",
        "9: push {{r8-r11}}",
        "mov r1, r7",
        "mov r2, sp",
        "bl {finish_in_full}",
        "add sp, #16",
        "ldr r0, [sp]",
        "b 5b",
        finish_in_full = sym finish_in_full,
        signed = const Rounding::Signed as u32,
        once = const Rounding::Once as u32,
    )
}

/// Widens `count` pixels, `pitch` apart in `source`. Spare lanes repeat the last.
#[inline(always)]
fn widen(source: &[i8], pitch: usize, count: usize, widened: &mut [Widened]) -> Done {
    holds(source.len(), count, pitch, widened.len() * 8)?;
    let pixel = |lane: usize| source.as_ptr().wrapping_add(lane.min(count - 1) * pitch);
    // SAFETY: `holds` checked the pixels, and that there is something to widen. `ldr` takes any alignment.
    unsafe {
        asm!(
            expands_by!(192),
            ".macro two_pixels first, second",
            "ldr r1, [\\first], #4",
            "ldr r3, [\\second], #4",
            "sxtb16 r0, r1",
            "sxtb16 r1, r1, ror #8",
            "sxtb16 r2, r3",
            "sxtb16 r3, r3, ror #8",
            "stm {to}!, {{r0-r3}}",
            ".endm",
            "2: .rept 2; two_pixels {a}, {b}; two_pixels {c}, {d}; .endr",
            "cmp {to}, {end}",
            "bne 2b",
            ".purgem two_pixels",
            a = inout(reg) pixel(0) => _, b = inout(reg) pixel(1) => _, c = inout(reg) pixel(2) => _, d = inout(reg) pixel(3) => _,
            to = inout(reg) widened.as_mut_ptr() => _, end = in(reg) widened.as_ptr_range().end,
            out("r0") _, out("r1") _, out("r2") _, out("r3") _, options(nostack),
        );
    }
    Some(())
}

pub fn run(conv: &Conv, rows: Span, layer: Layer) -> Done {
    let Layer { input, first_row, weights, blocks, out, mut scratch } = layer;
    let (depth, step, gathered) = (conv.depth(), conv.output_channels(), ConvTiling::dsp_patches(conv));
    let (padded, pixels) =
        (depth.next_multiple_of(8), rows.start * conv.window.x.output..rows.end * conv.window.x.output);
    holds(out.len(), pixels.len(), step, step)?;
    holds(weights.len(), step, depth, depth)?;
    let widened = carve::<Widened>(&mut scratch, padded / 8)?;
    let (spare, patches) =
        (carve::<i8>(&mut scratch, padded)?, carve::<i8>(&mut scratch, gathered * padded)?);
    if padded > depth {
        // What lies past a filter is multiplied by these zeros.
        Dsp::fill(0, patches);
    }
    // Filters that would be read past the end of the weights are read from `spare` instead.
    let readable = weights.len().checked_sub(padded).map_or(0, |last| last / depth + 1).min(step);

    for group in 0..conv.groups {
        let (channel, blocks) = (
            group * conv.outputs,
            blocks.get(group * conv.blocks_per_group()..)?.get(..conv.blocks_per_group())?,
        );
        let direct = readable.saturating_sub(channel).min(conv.outputs);
        let mut first = pixels.start;
        while first < pixels.end {
            let tile = Tile {
                pixels: first..if gathered == 0 { pixels.end } else { pixels.end.min(first + gathered) },
                group,
                input,
                first_row,
            };
            let (mut source, pitch) = if gathered == 0 {
                (
                    input.get(((first - first_row) * conv.groups + group) * conv.inputs..)?,
                    conv.input_channels(),
                )
            } else {
                conv.gather::<Dsp>(&tile, patches, padded)?;
                (&*patches, padded)
            };
            while first < tile.pixels.end {
                let count = PIXELS.min(tile.pixels.end - first);
                widen(source, pitch, count, widened)?;
                let to = out.as_mut_ptr().wrapping_add((first - pixels.start) * step + channel);
                let mut channels = Channels {
                    widened_end: widened.as_ptr_range().end,
                    widened: widened.as_ptr(),
                    filter: weights.as_ptr().wrapping_add(channel * depth),
                    depth,
                    blocks: blocks.as_ptr(),
                    out: [0, 1, 2, 3].map(|lane: usize| to.wrapping_add(lane.min(count - 1) * step)),
                    zero_point: conv.rescale.zero_point.into(),
                    end: direct,
                    rounding: conv.rescale.rounding as u32,
                    rescale: &conv.rescale,
                };
                if direct > 0 {
                    // SAFETY: `holds` checked the output, and these filters are `readable`.
                    unsafe { multiply(&mut channels, 0) };
                }
                for last in direct..conv.outputs {
                    Dsp::copy(weights.get((channel + last) * depth..)?.get(..depth)?, spare)?;
                    (channels.filter, channels.end) = (spare.as_ptr(), last + 1);
                    // SAFETY: as above; `spare` is a whole padded filter.
                    unsafe { multiply(&mut channels, last) };
                }
                (source, first) = (source.get(PIXELS * pitch..).unwrap_or_default(), first + count);
            }
        }
    }
    conv.rescale.clamp.narrow(out);
    Some(())
}
