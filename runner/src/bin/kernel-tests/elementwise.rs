//! Random elementwise operators.

use rushlight::kernels::int8::{
    Add, Addend, Combine, Dequantize, Lookup, Mul, Pairing, Pairwise, Quantize, QuantizePlanes, Requantize,
    Second, Softmax, Widening,
};
use rushlight::kernels::{DenseCopy, Fill, Scale, Strided, StridedCopy};

use crate::bench::{Bench, Data};

fn pairing(bench: &mut Bench) -> Pairing {
    let period = bench.size(1..=150);
    Pairing { elements: period * bench.pick(&[1, 1, 3]), period }
}

fn add(bench: &mut Bench) {
    let (half, other, any) =
        (Scale { multiplier: 1 << 30, shift: 0 }, bench.scale(-6..=0), bench.scale(-31..=2));
    let mut scales =
        bench.pick(&[[half, other], [other, half], [half, other], [other, half], [half, any], [any, other]]);
    // A subtraction negates the second.
    scales[1].multiplier *= bench.pick(&[1, 1, -1]);
    let addends = scales.map(|scale| Addend { zero_point: bench.zero_point(), scale });
    let (usual, extreme) = (bench.scale(-20..=-17), bench.scale(-31..=1));
    let scale = bench.pick(&[usual, usual, usual, extreme]);
    let add =
        Add { pairing: pairing(bench), addends, scale, zero_point: bench.zero_point(), clamp: bench.clamp() };
    bench.check(&add, [Data::Bytes; 3]);
}

fn pairwise(bench: &mut Bench) {
    let combine = bench.pick(&[Combine::Sum, Combine::Difference, Combine::Product]);
    let (shifts, usual) = if combine == Combine::Product { (1..=1, -9..=-6) } else { (15..=22, -21..=-17) };
    let widenings = [(); 2].map(|()| {
        let (usual, any) = (bench.scale(shifts.clone()), bench.scale(0..=22));
        Widening { zero_point: bench.zero_point(), scale: bench.pick(&[usual, usual, any]) }
    });
    let (usual, extreme) = (bench.scale(usual), bench.scale(-31..=1));
    let mut scale = bench.pick(&[usual, usual, usual, extreme]);
    // Exchanging a difference's operands negates it.
    scale.multiplier *= bench.pick(&[1, 1, -1]);
    let second = bench.pick(&[Second::EveryValue, Second::OneRow, Second::OneForEachRow, Second::OneValue]);
    let (rows, width, zero_point, clamp) =
        (bench.size(1..=5), bench.size(1..=30), bench.zero_point(), bench.clamp());
    bench.check(
        &Pairwise { rows, width, second, widenings, combine, scale, zero_point, clamp },
        [Data::Bytes; 3],
    );
}

pub fn check_all(bench: &mut Bench) {
    pairwise(bench);
    add(bench);
    let input_zero_points = [(); 2].map(|()| {
        let (usual, moved) = (bench.zero_point().into(), bench.rng.i16(-400..400));
        bench.pick(&[usual, usual, usual, moved, 32_000, -32_000])
    });
    let mul = Mul {
        pairing: pairing(bench),
        input_zero_points,
        scale: bench.scale(-16..=1),
        zero_point: bench.zero_point(),
    };
    bench.check(&mul, [Data::Bytes; 3]);

    let (elements, clamp, zero_point) = (bench.size(1..=100), bench.clamp(), bench.zero_point().into());
    let any = 0.01 + bench.rng.f32();
    let scale = bench.pick(&[any, 0.5, 1.0]);
    let quantize =
        Quantize { elements, scale, zero_point, min: clamp.min.into(), max: clamp.max.into(), wide: false };
    bench.check(&quantize, [Data::WildFloats; 3]);
    let planes = QuantizePlanes {
        quantize: Quantize { elements: bench.size(1..=900), ..quantize },
        planes: bench.size(1..=4),
    };
    bench.check(&planes, [Data::WildFloats; 3]);
    let dequantize = Dequantize { elements, scale, zero_point, wide: false };
    bench.check_with(&dequantize, &dequantize, [Data::Bytes; 3], |want: f32, got| want == got);

    let (element_bytes, zero_points) =
        ([(); 2].map(|()| bench.pick(&[1, 2, 4])), [(); 2].map(|()| bench.zero_point()));
    let requantize = Requantize { elements, element_bytes, zero_points, scale: bench.scale(-31..=22) };
    match element_bytes[1] {
        1 => bench.check(&requantize, [Data::Words; 3]),
        2 => bench.check_with(&requantize, &requantize, [Data::Words; 3], |want: i16, got| want == got),
        _ => bench.check_with(&requantize, &requantize, [Data::Words; 3], |want: i32, got| want == got),
    }

    bench.check(&Lookup { elements }, [Data::Bytes; 3]);
    let (scale, rows) = (bench.scale(0..=30), bench.size(1..=3));
    bench.check(
        &Softmax { rows, width: elements, scale, least_difference: -((31 << 26) >> scale.shift) },
        [Data::Bytes; 3],
    );
    let (height, width, step) = (bench.size(1..=40), bench.size(1..=9), bench.size(1..=3));
    let strides = bench.pick(&[[1, height * step], [width + step, 1], [0, step]]);
    let walk = Strided::new([(height, [width, strides[0]]), (width, [1, strides[1]])]).with_long_runs();
    let element_bytes = bench.pick(&[1, 1, 2, 4, 4, 8]);
    let copy = StridedCopy { walk, element_bytes, offset: 0, output_len: height * width, updates: false };
    bench.check(&copy, [Data::Bytes; 3]);
    bench.check(&DenseCopy { bytes: elements }, [Data::Bytes; 3]);
    bench.check(&Fill { bytes: elements, value: zero_point as u8 }, [Data::Bytes; 3]);
}
