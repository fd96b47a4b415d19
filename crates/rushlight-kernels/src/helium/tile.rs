//! The convolution's inner loops: three pixels by two channels, in six scalar accumulators.
//!
//! Registers: r1, r3 and r5 point at the pixels' segments, and r12 at their table; r7 and r9 at the
//! two filters; r0 and r2, r4 and r6, r8 and r10 sum for the three pixels, and r11 is where they go.

use core::arch::naked_asm;

use crate::int8::Conv;

/// Two channels whose sums are neighbours in a [`crate::tiling::Sums`].
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Pair {
    /// From the block's first filter.
    pub filters: [usize; 2],
    /// In the tile's first pixel.
    pub sums: *mut i32,
}

#[repr(C)]
pub struct Table {
    /// For each three pixels, for each segment, three pointers; then three words that are only read.
    pub pointers: *const *const i8,
    /// The groups of pixels that are multiplied together.
    pub groups: usize,
    pub segments: usize,
    pub segment_bytes: usize,
}

/// Fills in the sums of the pairs from `first` up to `end`, for every pixel of the table.
pub type Function =
    unsafe extern "C" fn(first: *const Pair, end: *const Pair, filters: *const i8, table: &Table);

/// Holding one proves that `function` reads segments of just this shape.
#[derive(Clone, Copy)]
pub struct Multiply {
    pub function: Function,
    pub segments: usize,
    pub segment_bytes: usize,
}

impl Multiply {
    pub fn any_shape(conv: &Conv) -> Self {
        let (segments, segment_bytes) = conv.tiling.table_shape(conv);
        Self { function: looped, segments, segment_bytes }
    }

    pub const fn unrolled<const SEGMENTS: usize, const BYTES: usize>() -> Self {
        Self { function: unrolled::<SEGMENTS, BYTES>, segments: SEGMENTS, segment_bytes: BYTES }
    }
}

/// Leaves on the stack: the next pair, the end of the pairs, the filters, then the [`Table`].
macro_rules! enter {
    () => {
        "push {{r4-r11, lr}}
         vpush {{d8-d15}}
         ldm r3, {{r3-r6}}
         push {{r0-r6}}"
    };
}

macro_rules! next_pair_or_return {
    () => {
        "ldrd r0, r1, [sp]
         cmp r0, r1
         bne 2b
         add sp, #28
         vpop {{d8-d15}}
         pop {{r4-r11, pc}}"
    };
}
pub(super) use {enter, next_pair_or_return};

#[unsafe(naked)]
unsafe extern "C" fn looped(first: *const Pair, end: *const Pair, filters: *const i8, table: &Table) {
    naked_asm!(
        ".cpu cortex-m55",
        enter!(),
        "2: ldm r0!, {{r7, r9, r11}}",
        "str r0, [sp]",
        "ldrd r0, r12, [sp, #8]",
        "add r7, r0",
        "add r9, r0",
        // The last vector of a segment steps the filters this far past its end.
        "ldr r0, [sp, #24]",
        "negs r0, r0",
        "and r0, #15",
        "ldr lr, [sp, #16]",
        // Now on top: the overshoot, the filters, the sums, and the triples left.
        "push {{r0, r7, r9, r11, lr}}",
        "3: ldrd r7, r9, [sp, #4]",
        "ldr r11, [sp, #40]",
        ".irp sum, r0, r2, r4, r6, r8, r10",
        "movs \\sum, #0",
        ".endr",
        "4: ldm r12!, {{r1, r3, r5}}",
        "ldr lr, [sp, #44]",
        "dlstp.8 lr, lr",
        "5: vldrb.u8 q6, [r7], #16",
        "vldrb.u8 q0, [r1], #16",
        "vmladava.s8 r0, q0, q6",
        "vldrb.u8 q7, [r9], #16",
        "vmladava.s8 r2, q0, q7",
        "vldrb.u8 q0, [r3], #16",
        "vmladava.s8 r4, q0, q6",
        "vldrb.u8 q1, [r5], #16",
        "vmladava.s8 r6, q0, q7",
        "vmladava.s8 r8, q1, q6",
        "vmladava.s8 r10, q1, q7",
        "letp lr, 5b",
        "ldr r1, [sp]",
        "sub r7, r1",
        "sub r9, r1",
        "subs r11, #1",
        "bne 4b",
        "ldrd r1, r3, [sp, #12]",
        "strd r4, r6, [r1, #32]",
        "strd r8, r10, [r1, #64]",
        "strd r0, r2, [r1], #96",
        "subs r3, #1",
        "strd r1, r3, [sp, #12]",
        "bne 3b",
        "add sp, #20",
        next_pair_or_return!(),
    )
}

/// Keeps the first weight vectors in registers: all of them if there are at most six, and otherwise
/// five, with q6 and q7 streaming the rest. A segment's last vector overlaps the one before it, and
/// the weights that would count twice load as zero.
#[unsafe(naked)]
unsafe extern "C" fn unrolled<const SEGMENTS: usize, const BYTES: usize>(
    first: *const Pair,
    end: *const Pair,
    filters: *const i8,
    table: &Table,
) {
    naked_asm!(
        ".cpu cortex-m55",
        ".set .Lvectors, ({bytes} + 15) / 16",
        ".set .Lsteps, {segments} * .Lvectors",
        ".set .Lresident, 5",
        ".if .Lsteps <= 3", ".set .Lresident, 2 * .Lsteps", ".endif",
        // A filter of eight bytes widens to fill a vector. Other short segments load under the predicate.
        ".set .Lhalf, ({bytes} == 8) && ({segments} == 1)",
        ".set .Lragged, ({bytes} % 16 != 0) && !.Lhalf",

        // Sets .Lat to the offset of a step's vector in its segment.
        ".macro locate step",
        ".set .Lat, (\\step) % .Lvectors * 16",
        ".if (.Lat > 0) && (.Lat + 16 > {bytes})", ".set .Lat, {bytes} - 16", ".endif",
        ".endm",

        ".macro load_weights to, filter, centre, step",
        "locate \\step",
        ".set .Lat, .Lat + (\\step) / .Lvectors * {bytes}",
        // An offset reaches only 127 bytes each way.
        ".if .Lat - \\centre > 127",
        "add \\filter, #(.Lat + 112 - \\centre)",
        ".set \\centre, .Lat + 112",
        ".endif",
        ".if .Lhalf",
        "mov r0, \\filter",
        "vldrb.s16 \\to, [r0]",
        ".elseif .Lragged && ((\\step) % .Lvectors == .Lvectors - 1)",
        "vpst",
        "vldrbt.u8 \\to, [\\filter, #(.Lat - \\centre)]",
        ".else",
        "vldrb.u8 \\to, [\\filter, #(.Lat - \\centre)]",
        ".endif",
        ".endm",

        ".macro load_pixel pointer",
        "locate (.Lstep+1)",
        ".set .Lnext, .Lat",
        "locate .Lstep",
        ".if .Lhalf",
        "vldrb.s16 q0, [\\pointer]",
        ".elseif {bytes} < 16",
        "vpst",
        "vldrbt.u8 q0, [\\pointer]",
        ".else",
        "vldrb.u8 q0, [\\pointer], #((.Lnext > .Lat) & (.Lnext - .Lat))",
        ".endif",
        ".endm",

        ".macro multiply sum, channel",
        ".set .Lweights, 2 * .Lstep + \\channel + 1",
        ".if .Lweights > .Lresident", ".set .Lweights, 6 + \\channel", ".endif",
        ".irp index, 1, 2, 3, 4, 5, 6, 7",
        ".if \\index != .Lweights",
        ".elseif .Lhalf && (.Lstep == 0)", "vmladav.s16 \\sum, q0, q\\index",
        ".elseif .Lhalf", "vmladava.s16 \\sum, q0, q\\index",
        ".elseif .Lstep == 0", "vmladav.s8 \\sum, q0, q\\index",
        ".else", "vmladava.s8 \\sum, q0, q\\index",
        ".endif",
        ".endr",
        ".endm",

        enter!(),
        ".if .Lragged",
        ".if {bytes} < 16", "movw r1, #((1 << {bytes}) - 1)",
        ".else", "movw r1, #((0xffff << (16 - {bytes} % 16)) & 0xffff)", ".endif",
        "vmsr p0, r1",
        ".endif",
        "2: ldm r0!, {{r7, r9, r11}}",
        "str r0, [sp]",
        "ldr r0, [sp, #8]",
        "ldrd r12, lr, [sp, #12]",
        ".set .Lhome, 0",
        ".if {segments} * {bytes} > 128", ".set .Lhome, 112", "add r0, #112", ".endif",
        ".set .Lcentre0, .Lhome",
        ".set .Lcentre1, .Lhome",
        "add r7, r0",
        "add r9, r0",
        "ldm r12!, {{r1, r3, r5}}",
        ".irp index, 1, 2, 3, 4, 5, 6",
        ".if \\index > .Lresident",
        ".elseif \\index % 2", "load_weights q\\index, r7, .Lcentre0, (\\index/2)",
        ".else", "load_weights q\\index, r9, .Lcentre1, (\\index/2-1)",
        ".endif",
        ".endr",
        "dls lr, lr",

        "3:",
        ".set .Lstep, 0",
        ".rept .Lsteps",
        ".set .Llast, .Lstep == .Lsteps - 1",
        "load_pixel r1",
        "multiply r0, 0",
        ".if 2 * .Lstep + 1 >= .Lresident", "load_weights q7, r9, .Lcentre1, .Lstep", ".endif",
        "multiply r2, 1",
        "load_pixel r3",
        "multiply r4, 0",
        ".if .Llast", "strd r0, r2, [r11], #96", ".endif",
        "multiply r6, 1",
        "load_pixel r5",
        "multiply r8, 0",
        ".if .Llast", "strd r4, r6, [r11, #-64]",
        ".elseif 2 * .Lstep + 2 >= .Lresident", "load_weights q6, r7, .Lcentre0, (.Lstep+1)",
        ".endif",
        ".if !.Llast && (.Lstep % .Lvectors == .Lvectors - 1)", "ldm r12!, {{r1, r3, r5}}", ".endif",
        "multiply r10, 1",
        ".set .Lstep, .Lstep + 1",
        ".endr",
        "ldm r12!, {{r1, r3, r5}}",
        ".if .Lcentre0 != .Lhome", "subw r7, r7, #(.Lcentre0 - .Lhome)", ".endif",
        ".if .Lcentre1 != .Lhome", "subw r9, r9, #(.Lcentre1 - .Lhome)", ".endif",
        "strd r8, r10, [r11, #-32]",
        "le lr, 3b",
        next_pair_or_return!(),

        ".irp name, locate, load_weights, load_pixel, multiply", ".purgem \\name", ".endr",
        segments = const SEGMENTS,
        bytes = const BYTES,
    )
}
