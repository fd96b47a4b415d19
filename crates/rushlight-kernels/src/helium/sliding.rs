//! Convolution three taps wide, at a stride of one. Four neighbouring pixels share six columns of the
//! image, so each vector that is loaded feeds up to six dot products, and no border is ever copied.

use core::arch::naked_asm;

use super::Helium;
use super::conv::Channels;
use super::tile::{Function, Pair, Table, enter, next_pair_or_return};
use crate::int8::{Conv, Layer};
use crate::operation::{carve, holds};
use crate::tiling::Sums;
use crate::{Done, Io, Kernel, Loops, Span};

/// A convolution with a window of `ROWS` by 3 over `INPUTS` channels, which
/// [`crate::tiling::ConvTiling::sliding_fours`] accepts.
pub struct Sliding<const ROWS: usize, const INPUTS: usize>(pub Conv);

impl<const ROWS: usize, const INPUTS: usize> From<Conv> for Sliding<ROWS, INPUTS> {
    fn from(conv: Conv) -> Self {
        Self(conv)
    }
}

impl<const ROWS: usize, const INPUTS: usize> Kernel for Sliding<ROWS, INPUTS> {
    fn run(&self, rows: Span, io: Io) -> Done {
        (self.0.window.y.kernel == ROWS && self.0.inputs == INPUTS).then_some(())?;
        run(&self.0, rows, io, multiply::<ROWS, INPUTS>)
    }
}

/// For each four pixels, the table has three pointers for each row of the window: to the first
/// column, to the next four and to the last. Then comes the offset of their sums.
///
/// Sixteen channels at a time, it crosses the columns left to right and then back, so that no load
/// is far from the one before. q2 to q7 hold the taps of two filters in the order that they are met.
#[unsafe(naked)]
unsafe extern "C" fn multiply<const ROWS: usize, const INPUTS: usize>(
    first: *const Pair,
    end: *const Pair,
    filters: *const i8,
    table: &Table,
) {
    naked_asm!(
        ".cpu cortex-m55",
        ".set .Lchunks, ({inputs} + 15) / 16",
        ".set .Lsteps, {rows} * .Lchunks",

        // The last chunk overlaps the one before it, and the weights that would count twice load as zero.
        ".macro locate step",
        ".set .Lchannel, (\\step) % .Lchunks * 16",
        ".set .Loverlaps, .Lchannel + 16 > {inputs}",
        ".if .Loverlaps", ".set .Lchannel, {inputs} - 16", ".endif",
        ".set .Lback, (\\step) % .Lchunks % 2",
        ".endm",

        // `at` is the symbol that tracks where the pointer is.
        ".macro load to, pointer, at, offset, masked",
        ".if (\\offset) - \\at > 127", "addw \\pointer, \\pointer, #((\\offset) - \\at)", ".set \\at, \\offset", ".endif",
        ".if \\masked", "vpst", "vldrbt.u8 \\to, [\\pointer, #((\\offset) - \\at)]!",
        ".else", "vldrb.u8 \\to, [\\pointer, #((\\offset) - \\at)]!", ".endif",
        ".set \\at, \\offset",
        ".endm",

        ".macro load_weights index, step",
        "locate \\step",
        ".set .Ltap, \\index / 2 - 1",
        ".if .Lback", ".set .Ltap, 2 - .Ltap", ".endif",
        ".set .Loffset, ((\\step) / .Lchunks * 3 + .Ltap) * {inputs} + .Lchannel",
        ".if \\index % 2", "load q\\index, r9, .Lsecond, .Loffset, .Loverlaps",
        ".else", "load q\\index, r7, .Lfirst, .Loffset, .Loverlaps", ".endif",
        ".endm",

        ".macro load_column column",
        "locate .Lstep",
        ".set .Lcolumn, \\column",
        ".if .Lback", ".set .Lcolumn, 5 - \\column", ".endif",
        ".set .Loffset, (.Lcolumn - 1) * {inputs} + .Lchannel",
        ".if .Lcolumn == 0", "vldrb.u8 q0, [r1, #.Lchannel]",
        ".elseif .Lcolumn == 5", "vldrb.u8 q0, [r5, #.Lchannel]",
        ".else", "load q0, r3, .Lmiddle, .Loffset, 0", ".endif",
        ".endm",

        ".macro dot pixel, index",
        "locate .Lstep",
        ".set .Lsum, 2 * (\\pixel) + \\index % 2",
        ".if .Lback", ".set .Lsum, 6 - 2 * (\\pixel) + \\index % 2", ".endif",
        ".irp sum, r0, r2, r4, r6, r8, r10, r12, lr",
        ".if .Lsum != 0",
        ".elseif (.Lstep == 0) && (\\index < 4)", "vmladav.s8 \\sum, q0, q\\index",
        ".else", "vmladava.s8 \\sum, q0, q\\index",
        ".endif",
        ".set .Lsum, .Lsum - 1",
        ".endr",
        ".endm",

        ".macro store pixel, sums",
        ".set .Lat, \\pixel",
        ".if .Lback", ".set .Lat, 3 - \\pixel", ".endif",
        ".if .Lat == 0", "strd r0, r2, [\\sums]",
        ".elseif .Lat == 1", "strd r4, r6, [\\sums, #32]",
        ".elseif .Lat == 2", "strd r8, r10, [\\sums, #64]",
        ".else", "strd r12, lr, [\\sums, #96]",
        ".endif",
        ".endm",

        // The loop's own work, in the gaps after the last step's multiplies: `gap` is a column, then a
        // weight. `spare` is the pointer to the column that this step began with.
        ".macro close gap, spare",
        ".if \\gap == 32", "ldr \\spare, [r11], #4",
        ".elseif \\gap == 33", "ldr r7, [sp, #24]",
        ".elseif \\gap == 34", "add \\spare, r7",
        ".elseif \\gap == 35", "ldr r7, [sp, #20]",
        ".elseif \\gap == 36", "subw r9, r9, #.Lsecond",
        ".elseif \\gap == 44", "cmp r11, r7",
        ".elseif \\gap == 45", "store 0, \\spare",
        ".elseif \\gap == 46", "store 1, \\spare",
        ".elseif \\gap == 56", "store 2, \\spare",
        ".elseif \\gap == 57", "ldr r7, [sp, #16]", "store 3, \\spare",
        ".endif",
        ".endm",

        enter!(),
        ".if {inputs} % 16", "movw r1, #((0xffff << (16 - {inputs} % 16)) & 0xffff)", "vmsr p0, r1", ".endif",
        // The table's last three fields give way to the pair's first filter, the table's end and the pair's sums.
        "movw r1, #(4 * (3 * {rows} + 1))",
        "mla r1, r1, r4, r3",
        "str r1, [sp, #20]",
        "2: ldm r0!, {{r7, r9, r11}}",
        "str r0, [sp]",
        "str r11, [sp, #24]",
        "ldrd r0, r11, [sp, #8]",
        "add r7, r0",
        "add r9, r0",
        "str r7, [sp, #16]",

        "3:",
        ".set .Lfirst, 0",
        ".set .Lsecond, 0",
        ".set .Lstep, 0",
        "load_weights 2, 0",
        ".rept .Lsteps",
        ".if .Lstep % .Lchunks == 0", "ldm r11!, {{r1, r3, r5}}", ".set .Lmiddle, 0", ".endif",
        ".irp column, 0, 1, 2, 3, 4, 5",
        "load_column \\column",
        ".irp index, 2, 3, 4, 5, 6, 7",
        ".set .Lpixel, \\column - (\\index / 2 - 1)",
        ".if (.Lpixel >= 0) && (.Lpixel < 4)",
        "dot .Lpixel, \\index",
        ".if (\\column == 0) && (\\index == 2)", "load_weights 3, .Lstep",
        ".elseif (\\column == 1) && (\\index == 2)", "load_weights 4, .Lstep",
        ".elseif (\\column == 1) && (\\index == 3)", "load_weights 5, .Lstep",
        ".elseif (\\column == 2) && (\\index == 2)", "load_weights 6, .Lstep",
        ".elseif (\\column == 2) && (\\index == 3)", "load_weights 7, .Lstep",
        ".elseif (\\column == 5) && (\\index == 6) && (.Lstep + 1 < .Lsteps)", "load_weights 2, (.Lstep+1)",
        ".elseif .Lstep + 1 < .Lsteps",
        ".elseif .Lback", "close \\column\\index, r5",
        ".else", "close \\column\\index, r1",
        ".endif",
        ".endif",
        ".endr",
        ".endr",
        ".set .Lstep, .Lstep + 1",
        ".endr",
        "bne 3b",
        next_pair_or_return!(),

        ".irp name, locate, load, load_weights, load_column, dot, store, close", ".purgem \\name", ".endr",
        rows = const ROWS,
        inputs = const INPUTS,
    )
}

#[inline(never)]
fn run(conv: &Conv, rows: Span, io: Io, function: Function) -> Done {
    let Layer { input, first_row, weights, blocks, out, mut scratch } =
        Layer::new(conv.window.first_source(rows.start), io)?;
    let (y, x, inputs, most) =
        (&conv.window.y, &conv.window.x, conv.inputs, conv.tiling.sliding_fours(conv)?);
    let (row_bytes, words, blocks) =
        (x.input * inputs, 3 * y.kernel + 1, blocks.get(..conv.blocks_per_group())?);
    holds(weights.len(), conv.outputs, conv.depth(), conv.depth())?;
    holds(out.len(), rows.len() * x.output, conv.outputs, conv.outputs)?;
    let (table, sums) = (carve::<usize>(&mut scratch, most * words)?, carve::<Sums>(&mut scratch, 4 * most)?);
    let padding = carve::<i8>(&mut scratch, 4 * inputs)?;
    Helium::fill(conv.padding_value, padding);
    let (padding, channels) =
        (padding.as_ptr().expose_provenance(), Channels::new(conv, function, sums.as_mut_ptr()));

    let (mut row, mut next) = (rows.start, 0);
    while row < rows.end {
        // The last four pixels of a row may overlap those before. These count from the band's first.
        let first = (row - rows.start) * x.output + next.min(x.output - 4);
        let (mut end, mut groups) = (first, 0);
        while groups < most && row < rows.end {
            let ((image, output_y), left) = (conv.window.locate(row), next.min(x.output - 4));
            // The second of the six columns, which `sliding_fours` keeps in the image with the next three.
            let (column, (sums, pointers)) =
                (left + 1 - x.padding, table.get_mut(groups * words..)?.get_mut(..words)?.split_last_mut()?);
            for (tap, pointers) in pointers.as_chunks_mut().0.iter_mut().enumerate() {
                *pointers = [padding; 3];
                if let Some(source) = y.source(output_y, tap) {
                    let source = input.get((image + source - first_row) * row_bytes..)?.get(..row_bytes)?;
                    let middle = source.as_ptr().expose_provenance() + column * inputs;
                    let before = if column > 0 { middle - inputs } else { padding };
                    *pointers =
                        [before, middle, if column + 4 < x.input { middle + 4 * inputs } else { padding }];
                }
            }
            end = (row - rows.start) * x.output + left + 4;
            (*sums, groups) = ((end - 4 - first) * size_of::<Sums>(), groups + 1);
            (row, next) = if left + 4 == x.output { (row + 1, 0) } else { (row, left + 4) };
        }
        let table =
            Table { pointers: table.as_ptr().cast(), groups, segments: y.kernel, segment_bytes: 3 * inputs };
        // SAFETY: each pointer has its columns behind it, `holds` checked the filters and the output,
        // and `most` fours cover no more pixels than there are sums.
        unsafe {
            channels.make(
                &table,
                end - first,
                (weights.as_ptr(), blocks),
                out.as_mut_ptr().add(first * conv.outputs),
            )
        };
    }
    conv.rescale.clamp.narrow(out);
    Some(())
}
