//! Convolution: widens four pixels' windows once, then streams each filter past them.

use core::arch::asm;

use super::Dsp;
use super::arithmetic::{finish, widen_eight};
use crate::int8::{Conv, Layer};
use crate::operation::{carve, holds};
use crate::tiling::ConvTiling;
use crate::{BLOCK, Block, Done, Rescale, Rounding, Span};

const PIXELS: usize = ConvTiling::DSP_PIXELS;

/// Eight values of each pixel: four of every pixel, then the other four.
type Widened = [[[u32; 2]; PIXELS]; 2];

/// # Safety
/// `widened` is not empty, and `filter` has eight readable bytes for each of its items.
#[inline(always)]
unsafe fn multiply(widened: &[Widened], filter: *const i8, bias: i32) -> [i32; PIXELS] {
    let [mut a, mut b, mut c, mut d] = [bias; PIXELS];
    // SAFETY: the caller's contract. `ldr` takes any alignment, and `ldm` reads `u32`s.
    unsafe {
        asm!(
            "push {{r6, r7}}",
            "mov r6, r0",
            "2:",
            ".rept 2",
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
            "bne 2b",
            "pop {{r6, r7}}",
            inout("r0") widened.as_ptr_range().end => _, out("r1") _, out("r2") _, out("r3") _, out("r4") _, out("r5") _,
            inout("r8") a, inout("r9") b, inout("r10") c, inout("r11") d,
            inout("r12") widened.as_ptr() => _, inout("lr") filter => _,
            options(readonly),
        );
    }
    [a, b, c, d]
}

/// One group's filters. Each is read to a multiple of eight bytes, so the last may need copying to `spare`.
struct Filters<'a> {
    all: &'a [i8],
    depth: usize,
    count: usize,
    blocks: &'a [Block],
    spare: &'a mut [i8],
}

/// Writes every channel of four pixels, each at its offset in `out`.
#[inline(never)]
fn multiply_all<const GENERAL: bool>(
    widened: &[Widened],
    filters: Filters,
    rescale: &Rescale,
    (out, offsets): (&mut [i8], [usize; PIXELS]),
) -> Done {
    let (padded, mut rest) = (widened.len() * 8, filters.all);
    (padded > 0 && filters.spare.len() >= padded && offsets.iter().all(|offset| offset + filters.count <= out.len())).then_some(())?;
    for channel in 0..filters.count {
        let filter = if rest.len() >= padded {
            rest.as_ptr()
        } else {
            filters.spare.get_mut(..rest.len())?.copy_from_slice(rest);
            filters.spare.as_ptr()
        };
        let block = filters.blocks.get(channel / BLOCK)?;
        // SAFETY: the filter has `padded` bytes behind it, and the offsets were checked above.
        unsafe {
            let sums = multiply(widened, filter, block.get(channel).0);
            let (to, scale) = (out.as_mut_ptr().add(channel), block.get(channel).1);
            for (sum, offset) in sums.into_iter().zip(offsets) {
                *to.add(offset) = finish::<GENERAL>(rescale, scale, sum);
            }
        }
        rest = rest.get(filters.depth..)?;
    }
    Some(())
}

pub fn run(conv: &Conv, rows: Span, layer: Layer) -> Done {
    let Layer { input, first_row, weights, blocks, out, mut scratch } = layer;
    let (depth, step) = (conv.depth(), conv.output_channels());
    let (padded, pixels) = (depth.next_multiple_of(8), rows.start * conv.window.x.output..rows.end * conv.window.x.output);
    holds(out.len(), pixels.len(), step, step)?;
    let widened = carve::<Widened>(&mut scratch, padded / 8)?;
    let (patches, spare) = (carve::<i8>(&mut scratch, PIXELS * padded)?, carve::<i8>(&mut scratch, padded)?);
    let in_place = conv.window.is_pointwise() && padded == depth;
    if padded > depth {
        // What lies past a filter is multiplied by these zeros.
        patches.fill(0);
    }
    for first in pixels.clone().step_by(PIXELS) {
        let count = PIXELS.min(pixels.end - first);
        // Spare lanes repeat the last pixel.
        let lanes = [0, 1, 2, 3].map(|lane: usize| lane.min(count - 1));
        for group in 0..conv.groups {
            let (source, pitch) = if in_place {
                (input.get(((first - first_row) * conv.groups + group) * conv.inputs..)?, conv.input_channels())
            } else {
                conv.gather::<Dsp>((first..first + count, group), (input, first_row), (patches, padded))?;
                (&*patches, padded)
            };
            for (lane, pixel) in lanes.into_iter().enumerate() {
                let eights = source.get(pixel * pitch..)?.get(..padded)?.as_chunks().0;
                for (to, from) in widened.iter_mut().zip(eights) {
                    [to[0][lane], to[1][lane]] = widen_eight(from);
                }
            }
            let channel = group * conv.outputs;
            let (all, blocks) = (weights.get(channel * depth..)?, blocks.get(group * conv.blocks_per_group()..)?);
            let filters = Filters { all, depth, count: conv.outputs, blocks, spare };
            let out = (out.get_mut((first - pixels.start) * step + channel..)?, lanes.map(|pixel| pixel * step));
            match conv.rescale.rounding {
                Rounding::General => multiply_all::<true>(widened, filters, &conv.rescale, out)?,
                _ => multiply_all::<false>(widened, filters, &conv.rescale, out)?,
            }
        }
    }
    conv.rescale.clamp.narrow(out);
    Some(())
}
