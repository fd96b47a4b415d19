//! Elementwise operators, and the boundary between floats and int8.

use super::{restore_predicate, save_predicate, vector_asm};
use crate::Clamp;
use crate::int8::{Add, Dequantize, Mul, Narrow, Quantize, Requantize};
use crate::tiling::VECTOR;

pub fn mul(mul: &Mul, a: &[i8], b: &[i8], out: &mut [i8]) {
    if mul.scale.shift >= 0 {
        return mul.reference(a, b, out);
    }
    // SAFETY: the count is within all three slices.
    unsafe {
        vector_asm!(["q0" "q1" "q2"]
            save_predicate!(),
            "2: vctp.16 {count}",
            "vpstt",
            "vldrbt.s16 q2, [r0], #8",
            "vldrbt.s16 q1, [r1], #8",
            "vsub.i16 q2, q2, {zero_a}",
            "vsub.i16 q1, q1, {zero_b}",
            "vmullb.s16 q0, q2, q1",
            "vmullt.s16 q1, q2, q1",
            "vqrdmulh.s32 q0, q0, {multiplier}",
            "vqrdmulh.s32 q1, q1, {multiplier}",
            "vqdmlah.s32 q0, q0, {one}",
            "vrshl.s32 q0, {shift}",
            "vqdmlah.s32 q1, q1, {one}",
            "vqmovnb.s32 q0, q0",
            "vrshl.s32 q1, {shift}",
            "vqmovnt.s32 q0, q1",
            "vqadd.s16 q0, q0, {zero_point}",
            "vqmovnb.s16 q0, q0",
            "vpst",
            "vstrbt.16 q0, [r2], #8",
            "subs {count}, #8",
            "bhi 2b",
            restore_predicate!(),
            count = inout(reg) out.len().min(a.len()).min(b.len()) => _, one = in(reg) 1,
            zero_a = in(reg) i32::from(mul.input_zero_points[0]), zero_b = in(reg) i32::from(mul.input_zero_points[1]),
            multiplier = in(reg) mul.scale.multiplier, shift = in(reg) i32::from(mul.scale.shift),
            zero_point = in(reg) i32::from(mul.zero_point),
            inout("r0") a.as_ptr() => _, inout("r1") b.as_ptr() => _, inout("r2") out.as_mut_ptr() => _,
        );
    }
}

/// Eight at a time, as two interleaved chains: the even elements in q0 and the odd ones in q1.
pub fn add(add: &Add, a: &[i8], b: &[i8], out: &mut [i8]) {
    let count = out.len().min(a.len()).min(b.len());
    let mut done = 0;
    if let Some([(halved, first), (scaled, second)]) = add.halved_first([a, b]) {
        let vectors = [
            second.scale.multiplier,
            add.scale.multiplier,
            second.scale.shift.into(),
            add.scale.shift.into(),
        ];
        done = count & !7;
        // SAFETY: `done` is within all three slices.
        unsafe {
            vector_asm!(["q0" "q1" "q2" "q3" "q4" "q5" "q6" "q7"]
                "vldrw.u32 q3, [{word}]",
                expands_by!(32),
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
                rounds = in(reg) i32::from(second.scale.shift < 0), half = in(reg) first.scale.multiplier >> (31 - Add::HEADROOM),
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

pub fn requantize<A: Narrow, O: Narrow>(requantize: &Requantize, input: &[A], out: &mut [O]) {
    let ([before, after], shift) = (requantize.zero_points.map(i32::from), i32::from(requantize.scale.shift));
    // SAFETY: the count is within both slices, which are aligned for their elements.
    unsafe {
        vector_asm!(["q0" "q1" "q2"]
            "vdup.32 q2, {most}",
            "vmvn q1, q2",
            "wlstp.32 lr, {count}, 3f",
            "2: .if {from} == 1; vldrb.s32 q0, [r0], #4; .elseif {from} == 2; vldrh.s32 q0, [r0], #8; .else; vldrw.u32 q0, [r0], #16; .endif",
            "vsub.i32 q0, q0, {before}",
            "vshl.s32 q0, {left}",
            "vqdmulh.s32 q0, q0, {multiplier}",
            "vrshl.s32 q0, {right}",
            "vqadd.s32 q0, q0, {after}",
            ".if {to} < 4", "vmax.s32 q0, q0, q1", "vmin.s32 q0, q0, q2", ".endif",
            ".if {to} == 1; vstrb.32 q0, [r1], #4; .elseif {to} == 2; vstrh.32 q0, [r1], #8; .else; vstrw.32 q0, [r1], #16; .endif",
            "letp lr, 2b",
            "3:",
            from = const size_of::<A>(), to = const size_of::<O>(), count = in(reg) input.len().min(out.len()),
            before = in(reg) before, after = in(reg) after, most = in(reg) Requantize::most::<O>(),
            left = in(reg) (shift + 1).max(0), right = in(reg) shift.min(-1), multiplier = in(reg) requantize.scale.multiplier,
            inout("r0") input.as_ptr() => _, inout("r1") out.as_mut_ptr() => _,
        );
    }
}

pub fn dequantize(dequantize: &Dequantize, input: &[i8], out: &mut [f32]) {
    let count = input.len().min(out.len());
    // SAFETY: `count` is within both slices. Whole vectors come first, then a predicated tail.
    unsafe {
        vector_asm!(["q0"]
            expands_by!(96),
            ".macro four_values",
            "vldrb.s32 q0, [r0], #4",
            "vsub.i32 q0, q0, {zero_point}",
            "vcvt.f32.s32 q0, q0",
            "vmul.f32 q0, q0, {scale}",
            "vstrw.32 q0, [{out}], #16",
            ".endm",
            "wls lr, {vectors}, 3f",
            "2: .rept 4; four_values; .endr",
            "le lr, 2b",
            "3: wlstp.32 lr, {tail}, 5f",
            "4: four_values",
            "letp lr, 4b",
            "5: .purgem four_values",
            out = inout(reg) out.as_mut_ptr() => _, vectors = in(reg) count / VECTOR, tail = in(reg) count % VECTOR,
            scale = in(reg) dequantize.scale.to_bits(), zero_point = in(reg) i32::from(dequantize.zero_point),
            inout("r0") input.as_ptr() => _,
        );
    }
}
