//! The table through which the convolution's inner loop finds a tile's pixels.

use super::tile::{Multiply, Table};
use super::{Helium, restore_predicate, save_predicate, vector_asm};
use crate::Loops;
use crate::int8::{Conv, Region, Tile};
use crate::operation::holds;

/// Every address that has been set has `multiply.segment_bytes` behind it.
pub struct Pointers<'a> {
    pub words: &'a mut [usize],
    pub multiply: Multiply,
}

/// The division by three in `set` is exact below this.
const MOST_PIXELS: usize = 128;

impl Pointers<'_> {
    /// # Safety
    /// `words` holds the region's pixels and segments, the pixels are under `MOST_PIXELS`, and there are some.
    #[inline(always)]
    unsafe fn set(&mut self, region: &Region, source: *const i8, pixel_step: usize, row_step: usize) {
        // SAFETY: the caller's contract. Pixel `p` has word `p + p / 3 * (3 * segments - 3)` of its segment.
        unsafe {
            vector_asm!(["q0" "q1" "q2"]
                save_predicate!(),
                "2: vctp.32 {count}",
                "vidup.u32 q0, r0, #1",
                "vdup.32 q2, {source}",
                "vmla.i32 q2, q0, {pixel_step}",
                "mov lr, #43",
                "vmul.i32 q1, q0, lr",
                "vshr.u32 q1, q1, #7",
                "vmla.i32 q0, q1, {gap}",
                "dls lr, {rows}",
                "3: vpst",
                "vstrwt.32 q2, [{words}, q0, uxtw #2]",
                "vadd.i32 q2, q2, {row_step}",
                "vadd.i32 q0, q0, {word_step}",
                "le lr, 3b",
                "subs {count}, #4",
                "bhi 2b",
                restore_predicate!(),
                source = in(reg) source.wrapping_sub(region.pixels.start * pixel_step), pixel_step = in(reg) pixel_step,
                count = inout(reg) region.pixels.len() => _, gap = in(reg) 3 * self.multiply.segments - 3,
                words = in(reg) self.words.as_mut_ptr().add(3 * region.first_segment), word_step = in(reg) 3 * region.segment_step,
                rows = in(reg) region.rows, row_step = in(reg) row_step, inout("r0") region.pixels.start => _,
            );
        }
    }

    /// Points `count` pixels of one segment each at `source`, `step` apart.
    #[inline(always)]
    pub fn point_in_line(&mut self, count: usize, source: &[i8], step: usize) -> Option<Table> {
        holds(source.len(), count, step, self.multiply.segment_bytes)?;
        (self.multiply.segments == 1).then_some(())?;
        // SAFETY: the words were cut to `count`.
        unsafe {
            vector_asm!(["q0"]
                "dlstp.32 lr, {count}",
                "2: vidup.u32 q0, r0, #1",
                "vmul.i32 q0, q0, {step}",
                "vadd.i32 q0, q0, {source}",
                "vstrw.32 q0, [{words}], #16",
                "letp lr, 2b",
                words = inout(reg) self.words.get_mut(..count)?.as_mut_ptr() => _, count = in(reg) count,
                source = in(reg) source.as_ptr(), step = in(reg) step, inout("r0") 0 => _,
            );
        }
        self.complete(count)
    }

    /// Points at the image wherever a segment lies whole in it, and otherwise at a copy in `staging`.
    #[inline(never)]
    pub fn point_at_image(&mut self, conv: &Conv, tile: &Tile, staging: &mut [i8]) -> Option<Table> {
        let (segments, count) = (conv.segments(), tile.pixels.len());
        let fits = count <= MOST_PIXELS && count.next_multiple_of(3) * segments.count <= self.words.len();
        (fits && (segments.count, segments.bytes) == (self.multiply.segments, self.multiply.segment_bytes))
            .then_some(())?;
        let (padding, mut staging) = staging.split_at_mut(segments.bytes.min(staging.len()));
        Helium::fill(conv.padding_value, padding);
        conv.for_each_region(tile, &mut |region| {
            let (source, pixel_step, row_step) = if region.bytes == segments.bytes {
                (region.source, region.pixel_step, region.row_step)
            } else if region.bytes == 0 {
                (&*padding, 0, 0)
            } else {
                // Only single pixels are cut.
                let copy = staging.split_off_mut(..region.rows * segments.bytes)?;
                Helium::fill(conv.padding_value, copy);
                let to = (copy.get_mut(region.skipped..)?, segments.bytes);
                Helium::copy_pieces((region.source, region.row_step), to, region.rows, region.bytes)?;
                (&*copy, 0, segments.bytes)
            };
            let last_row = region.rows.checked_sub(1)?.checked_mul(row_step)?;
            holds(source.len().checked_sub(last_row)?, region.pixels.len(), pixel_step, segments.bytes)?;
            // SAFETY: the table has room for the whole tile, which the region is a part of.
            unsafe { self.set(region, source.as_ptr(), pixel_step, row_step) };
            Some(())
        })?;
        self.complete(count)
    }

    /// Rounds the tile up to whole triples by repeating its last pixel.
    #[inline(always)]
    fn complete(&mut self, count: usize) -> Option<Table> {
        let Multiply { segments, segment_bytes, .. } = self.multiply;
        let (triples, last) = (count.div_ceil(3), count.checked_sub(1)? % 3);
        if last < 2 {
            for pixels in
                self.words.as_chunks_mut::<3>().0.get_mut((triples - 1) * segments..triples * segments)?
            {
                (pixels[1], pixels[2]) = (pixels[last], pixels[last]);
            }
        }
        Some(Table { pointers: self.words.as_ptr().cast(), groups: triples, segments, segment_bytes })
    }
}
