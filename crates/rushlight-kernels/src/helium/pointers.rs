//! The table through which the convolution's inner loop finds a tile's pixels.

use super::tile::{Multiply, Table};
use super::{Helium, vector_asm};
use crate::int8::{Conv, Tile, Visitor};
use crate::operation::holds;
use crate::{Done, Loops, Span};

/// Every address that has been set has `multiply.segment_bytes` behind it.
pub struct Pointers<'a> {
    pub words: &'a mut [usize],
    pub multiply: Multiply,
}

/// The division by three in `set` is exact below this.
pub const MOST_PIXELS: usize = 128;

impl Pointers<'_> {
    /// # Safety
    /// `words` holds `pixels` and `segment`, and the pixels are under `MOST_PIXELS`.
    #[inline(always)]
    unsafe fn set(&mut self, pixels: Span, segment: usize, source: *const i8, step: usize) {
        // SAFETY: the caller's contract. Pixel `p` has word `p + p / 3 * (3 * segments - 3)` of its segment.
        unsafe {
            vector_asm!(["q0" "q1" "q2"]
                "mov {before}, r0",
                "mls {source}, {before}, {step}, {source}",
                "movs {before}, #43",
                "wlstp.32 lr, {count}, 3f",
                "2: vidup.u32 q0, r0, #1",
                "vmul.i32 q1, q0, {before}",
                "vdup.32 q2, {source}",
                "vmla.i32 q2, q0, {step}",
                "vshr.u32 q1, q1, #7",
                "vmla.i32 q0, q1, {gap}",
                "vstrw.32 q2, [{words}, q0, uxtw #2]",
                "letp lr, 2b",
                "3:",
                before = out(reg) _, source = inout(reg) source => _, step = in(reg) step, count = in(reg) pixels.end - pixels.start,
                gap = in(reg) 3 * self.multiply.segments - 3, words = in(reg) self.words.as_mut_ptr().add(3 * segment),
                inout("r0") pixels.start => _,
            );
        }
    }

    #[inline(always)]
    fn set_one(&mut self, pixel: usize, segment: usize, source: &[i8]) -> Done {
        *self.words.get_mut((pixel / 3 * self.multiply.segments + segment) * 3 + pixel % 3)? =
            source.as_ptr().expose_provenance();
        Some(())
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
        let (padding, staging) = staging.split_at_mut(segments.bytes.min(staging.len()));
        Helium::fill(conv.padding_value, padding);
        conv.visit_segments(
            tile,
            &mut Pointing { pointers: self, padding, staging, padding_value: conv.padding_value },
        )?;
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
        Some(Table { pointers: self.words.as_ptr().cast(), triples, segments, segment_bytes })
    }
}

/// Holding one proves that the table has room for every pixel and segment that will be visited.
struct Pointing<'a, 'b> {
    pointers: &'a mut Pointers<'b>,
    padding: &'a [i8],
    staging: &'a mut [i8],
    padding_value: i8,
}

impl Visitor for Pointing<'_, '_> {
    #[inline(always)]
    fn whole(&mut self, pixels: Span, segment: usize, source: &[i8], step: usize) -> Done {
        holds(source.len(), pixels.end - pixels.start, step, self.pointers.multiply.segment_bytes)?;
        // SAFETY: see `Pointing`.
        unsafe { self.pointers.set(pixels, segment, source.as_ptr(), step) };
        Some(())
    }

    #[inline(always)]
    fn absent(&mut self, pixels: Span, segment: usize) -> Done {
        self.whole(pixels, segment, self.padding, 0)
    }

    #[inline(always)]
    fn cut(&mut self, pixel: usize, segment: usize, skipped: usize, source: &[i8]) -> Done {
        let copy = self
            .staging
            .split_off_mut(..self.padding.len())
            .filter(|copy| copy.len() == self.pointers.multiply.segment_bytes)?;
        Helium::fill(self.padding_value, copy);
        Helium::copy(source, copy.get_mut(skipped..)?)?;
        self.pointers.set_one(pixel, segment, copy)
    }
}
