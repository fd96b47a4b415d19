//! Depthwise convolution as dot products; [`DepthwiseTiling`] describes the layout.

use super::requantize::requantize;
use super::{Helium, restore_predicate, save_predicate, vector_asm};
use crate::int8::{Depthwise, Layer};
use crate::operation::{carve, holds};
use crate::tiling::{Column, DepthwiseTiling, Sums, VECTOR};
use crate::{BLOCK, Block, Done, Loops, Span};

const COLUMN_BYTES: usize = size_of::<Column>();

/// The offsets of four neighbouring columns.
static NEIGHBOURS: [usize; 4] = [0, COLUMN_BYTES, 2 * COLUMN_BYTES, 3 * COLUMN_BYTES];

/// Rows of pixels that are `channels` apart. Rows that do not exist read as `padding`.
struct Rows<'a> {
    first: *const i8,
    count: usize,
    row_step: usize,
    channels: usize,
    padding: &'a [i8; VECTOR],
}

impl Rows<'_> {
    /// Interleaves `lanes` channels of four rows, `spacing` apart from `row`, into `count` columns.
    ///
    /// # Safety
    /// Each row that exists has `count` pixels with that many channels, and `to` has room for them.
    #[inline(always)]
    unsafe fn interleave(&self, (row, spacing): (usize, usize), lanes: usize, to: *mut Column, count: usize) {
        let source = |index: usize| match row.wrapping_add(index * spacing) {
            row if row < self.count => (self.first.wrapping_add(row * self.row_step), self.channels),
            _ => (self.padding.as_ptr(), 0),
        };
        let (a, b, c, d) = (source(0), source(1), source(2), source(3));
        // SAFETY: the caller's contract; the predicate keeps loads within `lanes`.
        unsafe {
            vector_asm!(["q0" "q1" "q2" "q3"]
                save_predicate!(),
                "vctp.8 {lanes}",
                "wls lr, {count}, 3f",
                "2: vpstttt",
                "vldrbt.u8 q0, [{a}]",
                "vldrbt.u8 q1, [{b}]",
                "vldrbt.u8 q2, [{c}]",
                "vldrbt.u8 q3, [{d}]",
                "add {a}, {a_step}",
                "vst40.8 {{q0, q1, q2, q3}}, [{to}]",
                "add {b}, {b_step}",
                "vst41.8 {{q0, q1, q2, q3}}, [{to}]",
                "add {c}, {c_step}",
                "vst42.8 {{q0, q1, q2, q3}}, [{to}]",
                "add {d}, {d_step}",
                "vst43.8 {{q0, q1, q2, q3}}, [{to}]!",
                "le lr, 2b",
                "3:",
                restore_predicate!(),
                a = inout(reg) a.0 => _, a_step = in(reg) a.1, b = inout(reg) b.0 => _, b_step = in(reg) b.1,
                c = inout(reg) c.0 => _, c_step = in(reg) c.1, d = inout(reg) d.0 => _, d_step = in(reg) d.1,
                to = inout(reg) to => _, count = in(reg) count, lanes = in(reg) lanes,
            );
        }
    }
}

/// Eight channels of four columns of weights, and of the image under them.
#[derive(Clone, Copy)]
struct Gather {
    weights: *const u32,
    image: *const u32,
    /// From `image`, in bytes.
    offsets: *const [u32; 4],
}

/// Sums two rows of `count` pixels, the second with the weights moved down a row.
///
/// # Safety
/// `count` is not zero, the image has that many windows, and `sums` has room for both rows.
#[inline(always)]
unsafe fn multiply_paired(gather: Gather, sums: *mut Sums, count: usize) {
    let rewind = (count - 1) * COLUMN_BYTES;
    // SAFETY: the caller's contract. Every gathered address is that of a `u32`.
    unsafe {
        vector_asm!(["q0" "q1" "q2" "q3" "q4" "q5" "q6" "q7"]
            expands_by!(384),
            ".macro two_channels channel, lane",
            "vldrw.u32 q4, [q3, #(4 * \\channel)]",
            "vldrw.u32 q6, [q3, #(4 * \\channel + 8)]",
            "vldrw.u32 q0, [q2]",
            "vldrw.u32 q1, [q2, #8]",
            "vshl.i32 q5, q4, #8",
            "add {top}, {sums}, #(4 * \\lane)",
            "vshl.i32 q7, q6, #8",
            "add {bottom}, {top}, {more}, lsl #5",
            "wls lr, {more}, 3f",
            "2: vmladav.s8 r0, q0, q4",
            "vmladav.s8 r4, q0, q5",
            "vldrw.u32 q0, [q2, #64]!",
            "vmladav.s8 r2, q1, q6",
            "vmladav.s8 r8, q1, q7",
            "vldrw.u32 q1, [q2, #8]",
            "strd r0, r2, [{top}], #32",
            "strd r4, r8, [{bottom}, #32]!",
            "le lr, 2b",
            "3: vmladav.s8 r0, q0, q4",
            "vmladav.s8 r2, q1, q6",
            "vmladav.s8 r4, q0, q5",
            "strd r0, r2, [{top}]",
            "vmladav.s8 r8, q1, q7",
            ".if \\channel == 1", "vadd.i32 q2, q2, {three_on}",
            ".elseif \\channel != 5", "vadd.i32 q2, q2, {one_on}", ".endif",
            "strd r4, r8, [{bottom}, #32]",
            ".endm",
            "vldrw.u32 q3, [r8]",
            "vadd.i32 q3, q3, r0",
            "vldrw.u32 q2, [r4]",
            "vadd.i32 q2, q2, r2",
            "two_channels 0, 0",
            "two_channels 1, 4",
            "two_channels 4, 2",
            "two_channels 5, 6",
            ".purgem two_channels",
            sums = in(reg) sums, more = in(reg) count - 1, top = out(reg) _, bottom = out(reg) _,
            one_on = in(reg) 4usize.wrapping_sub(rewind), three_on = in(reg) 12usize.wrapping_sub(rewind),
            inout("r0") gather.weights => _, inout("r2") gather.image => _, inout("r4") gather.offsets => _,
            inout("r8") NEIGHBOURS.as_ptr() => _,
        );
    }
}

/// Sums one row of `count` pixels, whose windows are `step` bytes apart, or adds to their sums.
///
/// # Safety
/// `count` is not zero, the image has that many windows, and `sums` has room for them.
#[inline(always)]
unsafe fn multiply_row<const ADDS: bool>(gather: Gather, step: usize, sums: *mut Sums, count: usize) {
    for parity in 0..2 {
        // SAFETY: the caller's contract. Every gathered address is that of a `u32`.
        unsafe {
            vector_asm!(["q0" "q1" "q2" "q3" "q4" "q5" "q6" "q7"]
                expands_by!(256),
                ".macro dot sum, values, weights",
                ".if {adds}", "vmladava.s8 \\sum, \\values, \\weights", ".else", "vmladav.s8 \\sum, \\values, \\weights", ".endif",
                ".endm",
                "vldrw.u32 q3, [r8]",
                "vadd.i32 q3, q3, r0",
                "vldrw.u32 q2, [r4]",
                "vadd.i32 q2, q2, r2",
                "vldrw.u32 q4, [q3]",
                "vldrw.u32 q5, [q3, #8]",
                "vldrw.u32 q6, [q3, #16]",
                "vldrw.u32 q7, [q3, #24]",
                "dls lr, {count}",
                "2: vldrw.u32 q0, [q2]",
                ".if {adds}", "ldm {sums}, {{r0, r2, r4, r8}}", ".endif",
                "vldrw.u32 q1, [q2, #8]",
                "vldrw.u32 q3, [q2, #16]",
                "dot r0, q0, q4",
                "vldrw.u32 q0, [q2, #24]",
                "dot r2, q1, q5",
                "vadd.i32 q2, q2, {step}",
                "dot r4, q3, q6",
                "strd r0, r2, [{sums}], #32",
                "dot r8, q0, q7",
                "strd r4, r8, [{sums}, #-24]",
                "le lr, 2b",
                ".purgem dot",
                adds = const ADDS as u8, sums = inout(reg) sums.cast::<i32>().add(Block::lane(parity)) => _,
                count = in(reg) count, step = in(reg) step,
                inout("r0") gather.weights.add(parity) => _, inout("r2") gather.image.add(parity) => _,
                inout("r4") gather.offsets => _, inout("r8") NEIGHBOURS.as_ptr() => _,
            );
        }
    }
}

/// The scratch memory, and the part of the output that is being made in it.
struct Strip<'a> {
    depthwise: &'a Depthwise,
    tiling: DepthwiseTiling,
    weights: &'a mut [Column],
    image: &'a mut [Column],
    sums: &'a mut [Sums],
    /// Where each column of weights finds its column of the image.
    offsets: &'a [[u32; 4]],
    /// Output columns, the columns of padding on their left, and the image's columns after those.
    count: usize,
    skipped: usize,
    present: usize,
}

impl Strip<'_> {
    /// Makes `rows` of one image for up to sixteen channels. `top` is the first row's first tap, as a
    /// row of `input`.
    ///
    /// # Safety
    /// `input` has `present` pixels of `lanes` channels in each row, and `out` has `count` in `rows`.
    #[inline(never)]
    unsafe fn make(
        &mut self,
        input: &Rows,
        (mut top, rows): (usize, usize),
        (blocks, lanes): (&[Block], usize),
        mut out: *mut i8,
    ) {
        let Depthwise { window, channels, rescale, .. } = self.depthwise;
        let (count, sums, row_bytes) = (self.count, self.sums.as_mut_ptr(), window.x.output * channels);
        let (image, together) = (self.image.as_mut_ptr(), self.tiling.rows());
        let mut left = rows;
        while left > 0 {
            let made = together.min(left);
            // SAFETY: the caller's contract, and `run` sized the scratch for the tiling.
            unsafe {
                for layer in 0..self.tiling.layers {
                    let rows = (top.wrapping_add(4 * layer * window.y.dilation), window.y.dilation);
                    input.interleave(
                        rows,
                        lanes,
                        image.add(layer * self.tiling.sources + self.skipped),
                        self.present,
                    );
                }
                for (index, block) in blocks.iter().enumerate() {
                    let first = index * BLOCK;
                    let gather = |pass: usize| Gather {
                        weights: self.weights.as_ptr().add(4 * pass).cast::<u32>().add(first),
                        image: image.cast::<u32>().add(first),
                        offsets: self.offsets.as_ptr().add(pass),
                    };
                    if self.tiling.paired {
                        multiply_paired(gather(0), sums, count);
                    } else {
                        let step = window.x.stride * COLUMN_BYTES;
                        multiply_row::<false>(gather(0), step, sums, count);
                        (1..self.offsets.len())
                            .for_each(|pass| multiply_row::<true>(gather(pass), step, sums, count));
                    }
                    // Whole rows follow each other in the output too.
                    let (runs, pixels) =
                        if count == window.x.output { (1, made * count) } else { (made, count) };
                    for run in 0..runs {
                        let to = (out.add(run * row_bytes + first), *channels);
                        requantize(
                            (sums.add(run * count), pixels),
                            (block, BLOCK.min(lanes - first)),
                            rescale,
                            to,
                        );
                    }
                }
            }
            (top, out, left) =
                (top.wrapping_add(made * window.y.stride), out.wrapping_add(made * row_bytes), left - made);
        }
    }
}

pub fn run(depthwise: &Depthwise, rows: Span, layer: Layer) -> Done {
    let Layer { input, first_row, weights, blocks, out, mut scratch } = layer;
    let (&Depthwise { ref window, channels, padding_value, .. }, tiling) =
        (depthwise, DepthwiseTiling::new(depthwise));
    let (y, x, padding) = (&window.y, &window.x, [padding_value; VECTOR]);
    holds(weights.len(), window.taps(), channels, channels)?;
    holds(out.len(), rows.len() * x.output, channels, channels)?;

    let (columns, used) = (tiling.weight_columns(depthwise), tiling.layers * x.kernel);
    let offsets = carve::<u32>(&mut scratch, columns)?;
    let (mut layer, mut tap) = (0, 0);
    for offset in offsets.iter_mut() {
        // Spare columns have no weights, so any place will do for them.
        *offset = if layer < tiling.layers {
            ((layer * tiling.sources + tap * x.dilation) * COLUMN_BYTES) as u32
        } else {
            0
        };
        (layer, tap) = if tap + 1 == x.kernel { (layer + 1, 0) } else { (layer, tap + 1) };
    }
    let mut strip = Strip {
        depthwise,
        tiling,
        weights: carve(&mut scratch, columns)?,
        image: carve(&mut scratch, tiling.layers.checked_mul(tiling.sources)?)?,
        sums: carve(&mut scratch, tiling.rows() * tiling.columns)?,
        offsets: offsets.as_chunks().0,
        count: 0,
        skipped: 0,
        present: 0,
    };
    let fill = |columns: &mut [Column], value| Helium::fill(value, bytemuck::cast_slice_mut(columns));
    fill(strip.weights.get_mut(used..)?, 0);

    let (mut row, row_step) = (rows.start, x.input * channels);
    while row < rows.end {
        let (image, first_y) = window.locate(row);
        let height = (y.output - first_y).min(rows.end - row);
        let sources = y.sources(first_y).start..y.sources(first_y + height - 1).end;
        let input =
            input.get((image + sources.start - first_row) * row_step..)?.get(..sources.len() * row_step)?;
        let top = (first_y * y.stride).wrapping_sub(y.padding + sources.start);
        let mut first_x = 0;
        while first_x < x.output {
            strip.count = tiling.columns.min(x.output - first_x);
            let (left, reach) = (first_x * x.stride, (strip.count - 1) * x.stride + x.reach());
            let column = left.saturating_sub(x.padding);
            strip.skipped = x.padding.saturating_sub(left).min(reach);
            strip.present = (reach - strip.skipped).min(x.input.saturating_sub(column));
            for layer in 0..tiling.layers {
                let columns = strip.image.get_mut(layer * tiling.sources..)?.get_mut(..reach)?;
                fill(columns.get_mut(..strip.skipped)?, padding_value);
                fill(columns.get_mut(strip.skipped + strip.present..)?, padding_value);
            }
            for (index, blocks) in blocks.get(..channels.div_ceil(BLOCK))?.chunks(VECTOR / BLOCK).enumerate()
            {
                let (channel, lanes) = (index * VECTOR, VECTOR.min(channels - index * VECTOR));
                let first = weights.as_ptr().wrapping_add(channel);
                let filter = Rows {
                    first,
                    count: y.kernel,
                    row_step: x.kernel * channels,
                    channels,
                    padding: &[0; VECTOR],
                };
                let first = input.as_ptr().wrapping_add(column * channels + channel);
                let input = Rows { first, count: sources.len(), row_step, channels, padding: &padding };
                let pixel = (row - rows.start) * x.output + first_x;
                // SAFETY: `holds` checked the weights and the output, `input` was cut to its rows, and
                // `present` columns from `column` lie in the image.
                unsafe {
                    for layer in 0..tiling.layers {
                        filter.interleave(
                            (4 * layer, 1),
                            lanes,
                            strip.weights.as_mut_ptr().add(layer * x.kernel),
                            x.kernel,
                        );
                    }
                    strip.make(
                        &input,
                        (top, height),
                        (blocks, lanes),
                        out.as_mut_ptr().add(pixel * channels + channel),
                    );
                }
            }
            first_x += strip.count;
        }
        row += height;
    }
    depthwise.rescale.clamp.narrow(out);
    Some(())
}
