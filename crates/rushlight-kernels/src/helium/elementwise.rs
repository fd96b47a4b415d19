//! Elementwise operators, and the boundary between floats and int8.

use super::vector_asm;
use crate::int8::{Add, Dequantize, Mul, Quantize};
use crate::tiling::VECTOR;
use crate::{Clamp, Rescale};

/// Fills `out`, four at a time, from the sums that the given instructions leave in q0. They may use
/// q1, and the scale must shift right.
macro_rules! finish {
    (($scale:expr, $rescale:expr, $out:expr), [$($line:literal),*] $($operands:tt)*) => {{
        let (scale, rescale, out): (crate::Scale, crate::Rescale, &mut [i8]) = ($scale, $rescale, $out);
        super::vector_asm!(["q0" "q1" "q2" "q3"]
            "vdup.32 q2, {one}",
            "vdup.32 q3, {max}",
            "movs {one}, #1",
            "wlstp.32 lr, {count}, 3f",
            "2:",
            $($line,)*
            "vqrdmulh.s32 q0, q0, {multiplier}",
            // Takes one off negative values, so that their halves round away from zero.
            "vqdmlah.s32 q0, q0, {one}",
            "vrshl.s32 q0, {shift}",
            "vqadd.s32 q0, q0, {zero_point}",
            "vmax.s32 q0, q0, q2",
            "vmin.s32 q0, q0, q3",
            "vstrb.32 q0, [r3], #4",
            "letp lr, 2b",
            "3:",
            one = inout(reg) i32::from(rescale.clamp.min) => _, max = in(reg) i32::from(rescale.clamp.max),
            count = in(reg) out.len(), multiplier = in(reg) scale.multiplier, shift = in(reg) i32::from(scale.shift),
            zero_point = in(reg) i32::from(rescale.zero_point),
            $($operands)*
            inout("r3") out.as_mut_ptr() => _,
        )
    }};
}
pub(super) use finish;

pub fn mul(mul: &Mul, a: &[i8], b: &[i8], out: &mut [i8]) {
    if mul.scale.shift >= 0 || a.len().min(b.len()) < out.len() {
        return mul.reference(a, b, out);
    }
    // SAFETY: neither operand is shorter than the output.
    unsafe {
        finish!(
            (mul.scale, Rescale::new(mul.zero_point, Clamp::NONE), out),
            [
                "vldrb.s32 q0, [r0], #4",
                "vsub.i32 q0, q0, {zero_a}",
                "vldrb.s32 q1, [r1], #4",
                "vsub.i32 q1, q1, {zero_b}",
                "vmul.i32 q0, q0, q1"
            ]
            zero_a = in(reg) i32::from(mul.input_zero_points[0]), zero_b = in(reg) i32::from(mul.input_zero_points[1]),
            inout("r0") a.as_ptr() => _, inout("r1") b.as_ptr() => _,
        );
    }
}

/// Eight at a time, as two interleaved chains: the even elements in q0 and the odd ones in q1.
pub fn add(add: &Add, a: &[i8], b: &[i8], out: &mut [i8]) {
    let count = out.len().min(a.len()).min(b.len());
    let mut done = 0;
    if let Some(index) = add.halved() {
        let ((halved, scaled), [first, second]) = (if index == 0 { (a, b) } else { (b, a) }, add.addends);
        let (first, second) = if index == 0 { (first, second) } else { (second, first) };
        let vectors = [second.scale.multiplier, add.scale.multiplier, second.scale.shift.into(), add.scale.shift.into()];
        done = count & !7;
        // SAFETY: `done` is within all three slices.
        unsafe {
            vector_asm!(["q0" "q1" "q2" "q3" "q4" "q5" "q6" "q7"]
                "vldrw.u32 q3, [{word}]",
                ".irp index, 4, 5, 6, 7", "vmov.32 {word}, q3[\\index - 4]", "vdup.32 q\\index, {word}", ".endr",
                "movs {word}, #1",
                "wls lr, {eights}, 3f",
                "2: vldrb.s16 q2, [r1], #8",
                "vsub.i16 q2, q2, {scaled_zero}",
                "vldrb.s16 q3, [r0], #8",
                "vshl.i16 q2, q2, #4",
                "vshllb.s16 q0, q2, #16",
                "vqrdmulh.s32 q0, q0, q4",
                "vshllt.s16 q1, q2, #16",
                "vqrdmulh.s32 q1, q1, q4",
                "vsub.i16 q3, q3, {halved_zero}",
                "vqdmlah.s32 q0, q0, {rounds}",
                "vmovlb.s16 q2, q3",
                "vqdmlah.s32 q1, q1, {rounds}",
                "vrshl.s32 q0, q0, q6",
                "vmla.i32 q0, q2, {half}",
                "vrshl.s32 q1, q1, q6",
                "vqrdmulh.s32 q0, q0, q5",
                "vmovlt.s16 q3, q3",
                "vmla.i32 q1, q3, {half}",
                "vqdmlah.s32 q0, q0, {word}",
                "vqrdmulh.s32 q1, q1, q5",
                "vrshl.s32 q0, q0, q7",
                "vqdmlah.s32 q1, q1, {word}",
                "vrshl.s32 q1, q1, q7",
                "vqmovnb.s32 q0, q0",
                "vqmovnt.s32 q0, q1",
                "vqadd.s16 q0, q0, {zero_point}",
                "vqmovnb.s16 q0, q0",
                "vstrb.16 q0, [r2], #8",
                "le lr, 2b",
                "3:",
                word = inout(reg) vectors.as_ptr() => _, eights = in(reg) count / 8,
                halved_zero = in(reg) i32::from(first.zero_point), scaled_zero = in(reg) i32::from(second.zero_point),
                rounds = in(reg) i32::from(second.scale.shift < 0), half = in(reg) 1 << (Add::HEADROOM - 1),
                zero_point = in(reg) i32::from(add.zero_point),
                inout("r0") halved.as_ptr() => _, inout("r1") scaled.as_ptr() => _, inout("r2") out.as_mut_ptr() => _,
            );
        }
        add.clamp.narrow(&mut out[..done]);
    }
    add.reference(&a[done..], &b[done..], &mut out[done..]);
}

pub fn quantize(quantize: &Quantize, input: &[f32], out: &mut [i8]) {
    let count = input.len().min(out.len());
    // SAFETY: `count` is within both slices. Whole vectors come first, then a predicated tail.
    unsafe {
        vector_asm!(["q0" "q1" "q2" "q3"]
            "wls lr, {vectors}, 3f",
            "2: vld40.32 {{q0, q1, q2, q3}}, [{input}]",
            "vld41.32 {{q0, q1, q2, q3}}, [{input}]",
            "vld42.32 {{q0, q1, q2, q3}}, [{input}]",
            "vld43.32 {{q0, q1, q2, q3}}, [{input}]!",
            "vmul.f32 q0, q0, {inverse}",
            "vcvtn.s32.f32 q0, q0",
            "vmul.f32 q2, q2, {inverse}",
            "vqmovnb.s32 q0, q0",
            "vcvtn.s32.f32 q2, q2",
            "vmul.f32 q1, q1, {inverse}",
            "vqmovnt.s32 q0, q2",
            "vcvtn.s32.f32 q1, q1",
            "vqadd.s16 q0, q0, {zero_point}",
            "vmul.f32 q3, q3, {inverse}",
            "vqmovnb.s32 q1, q1",
            "vcvtn.s32.f32 q3, q3",
            "vqmovnb.s16 q0, q0",
            "vqmovnt.s32 q1, q3",
            "vqadd.s16 q1, q1, {zero_point}",
            "vqmovnt.s16 q0, q1",
            "vstrb.8 q0, [r0], #16",
            "le lr, 2b",
            "3: wlstp.32 lr, {tail}, 5f",
            "4: vldrw.u32 q0, [{input}], #16",
            "vmul.f32 q0, q0, {inverse}",
            "vcvtn.s32.f32 q0, q0",
            "vqadd.s32 q0, q0, {zero_point}",
            "vqmovnb.s32 q0, q0",
            "vqmovnb.s16 q0, q0",
            "vstrb.32 q0, [r0], #4",
            "letp lr, 4b",
            "5:",
            input = inout(reg) input.as_ptr() => _, vectors = in(reg) count / VECTOR, tail = in(reg) count % VECTOR,
            inverse = in(reg) (1.0 / quantize.scale).to_bits(), zero_point = in(reg) i32::from(quantize.zero_point),
            inout("r0") out.as_mut_ptr() => _,
        );
    }
    Clamp { min: quantize.min as i8, max: quantize.max as i8 }.narrow(out);
}

pub fn dequantize(dequantize: &Dequantize, input: &[i8], out: &mut [f32]) {
    // SAFETY: the count is within both slices.
    unsafe {
        vector_asm!(["q0"]
            "wlstp.32 lr, {count}, 3f",
            "2: vldrb.s32 q0, [r0], #4",
            "vsub.i32 q0, q0, {zero_point}",
            "vcvt.f32.s32 q0, q0",
            "vmul.f32 q0, q0, {scale}",
            "vstrw.32 q0, [{out}], #16",
            "letp lr, 2b",
            "3:",
            out = inout(reg) out.as_mut_ptr() => _, count = in(reg) input.len().min(out.len()),
            scale = in(reg) dequantize.scale.to_bits(), zero_point = in(reg) i32::from(dequantize.zero_point),
            inout("r0") input.as_ptr() => _,
        );
    }
}
