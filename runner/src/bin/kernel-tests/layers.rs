//! Random layers with weights or windows.

use bytemuck::{Zeroable, cast_slice};
use rushlight::kernels::float::{FloatConv, Planes};
use rushlight::kernels::int8::{
    AveragePool, BatchMatMul, ChannelLinear, Channels, Conv, Depthwise, Linear, Matrix, MaxPool,
    TransposedConv, WeightLayout,
};
use rushlight::kernels::matrix::MatMul;
use rushlight::kernels::tiling::ConvTiling;
use rushlight::kernels::{Axis, BLOCK, Block, Rescale, Window};

use crate::bench::{Bench, Data};

const MOST_BLOCKS: usize = 16;

fn axis(bench: &mut Bench, kernel: usize, most_outputs: usize, dilates: bool) -> Axis {
    let (stride, dilation) =
        (bench.pick(&[1, 1, 1, 2, 2, 3]), if dilates { bench.pick(&[1, 1, 1, 2, 3]) } else { 1 });
    let (reach, output) = ((kernel - 1) * dilation + 1, bench.size(1..=most_outputs));
    let [before, after] = [(); 2]
        .map(|()| bench.pick(&[0, reach / 2, reach / 2, reach - 1, if dilates { reach + 1 } else { 0 }]));
    let input =
        ((output - 1) * stride + reach + bench.size(0..=stride - 1)).saturating_sub(before + after).max(1);
    let output = output.min((input + before + after).saturating_sub(reach) / stride + 1);
    Axis { input, output, kernel, stride, dilation, padding: before }
}

fn window(bench: &mut Bench, [height, width]: [usize; 2], dilates: bool) -> Window {
    let (batches, [rows, columns]) =
        (bench.pick(&[1, 1, 1, 2]), bench.pick(&[[5, 6], [5, 6], [2, 40], [14, 2]]));
    Window { batches, y: axis(bench, height, rows, dilates), x: axis(bench, width, columns, dilates) }
}

fn kernel_size(bench: &mut Bench) -> [usize; 2] {
    let any = [bench.size(1..=7), bench.size(1..=7)];
    bench.pick(&[any, any, [3, 3], [3, 3], [1, 1], [2, 2]])
}

fn rescale(bench: &mut Bench) -> Rescale {
    bench.pick(&[Rescale::new, Rescale::new, Rescale::once])(bench.zero_point(), bench.clamp())
}

/// Scales that mostly leave results unsaturated, with some of every extreme.
fn blocks(bench: &mut Bench, depth: usize) -> ([Block; MOST_BLOCKS], Rescale) {
    let (mut blocks, mut rescale) = ([Block::zeroed(); MOST_BLOCKS], rescale(bench));
    let usual = -6 - i64::from(depth.ilog2() / 2);
    let (lowest, highest, most_bias) = bench.pick(&[
        (usual - 2, usual + 1, 20_000),
        (usual - 2, usual + 1, 20_000),
        (-4, -1, 100),
        (-31, -1, 1 << 29),
        (-3, 3, 50),
        (-31, 30, i32::MAX),
    ]);
    for (index, block) in (0..BLOCK * MOST_BLOCKS).map(|index| (index, index / BLOCK)) {
        let (bias, scale) = (bench.rng.i32(-most_bias..=most_bias), bench.scale(lowest..=highest));
        rescale.admit(scale, bias, depth);
        blocks[block].set(index, bias, scale);
    }
    (blocks, rescale)
}

fn conv(
    bench: &mut Bench,
    window: Window,
    [groups, inputs]: [usize; 2],
    check: impl FnOnce(&mut Bench, Conv, [Data; 3]),
) {
    let (blocks, rescale) = blocks(bench, window.taps() * inputs);
    let any = bench.size(1..=20);
    let conv = Conv::new(window, [groups, inputs, bench.pick(&[any, any, 8])], bench.zero_point(), rescale);
    check(bench, conv, [Data::Bytes, Data::Bytes, Data::Given(cast_slice(&blocks))]);
}

/// Whatever the tiling, the result is the same.
fn retile(bench: &mut Bench, conv: &mut Conv, gathered: bool) {
    conv.tiling = ConvTiling::with_pixels(conv, gathered, 3 * bench.size(1..=20));
}

#[cfg(feature = "helium")]
fn unrolled<const SEGMENTS: usize, const BYTES: usize>(bench: &mut Bench) {
    let width = bench.pick(&[1, if BYTES.is_multiple_of(3) { 3 } else { 1 }]);
    let mut window = window(bench, [SEGMENTS, width], false);
    window.y.output = window.y.output.min(2);
    conv(bench, window, [1, BYTES / width], |bench, mut conv, data| {
        retile(bench, &mut conv, false);
        let kernel = rushlight::kernels::helium::Unrolled::<SEGMENTS, BYTES>(conv);
        bench.check_with(&conv, &kernel, data, |want: i8, got| want == got);
    });
}

#[cfg(feature = "helium")]
fn sliding<const ROWS: usize, const INPUTS: usize>(bench: &mut Bench) {
    let (output, [before, after]) = (bench.size(4..=14), [(); 2].map(|()| bench.size(0..=1)));
    let x = Axis {
        input: output + 2 - before - after,
        output,
        kernel: 3,
        stride: 1,
        dilation: 1,
        padding: before,
    };
    let window = Window { batches: bench.pick(&[1, 1, 2]), y: axis(bench, ROWS, 3, true), x };
    conv(bench, window, [1, INPUTS], |bench, mut conv, data| {
        retile(bench, &mut conv, false);
        if conv.tiling.sliding_fours(&conv).is_some() {
            let kernel = rushlight::kernels::helium::Sliding::<ROWS, INPUTS>(conv);
            bench.check_with(&conv, &kernel, data, |want: i8, got| want == got);
        }
    });
}

#[cfg(feature = "helium")]
fn shaped_loops(bench: &mut Bench) {
    macro_rules! check_one {
        ($check:ident: $($a:literal x $b:literal),*) => { bench.pick(&[$($check::<$a, $b> as fn(&mut Bench)),*])(bench) };
    }
    check_one!(unrolled:
        1 x 1, 1 x 8, 1 x 15, 1 x 16, 1 x 17, 1 x 27, 1 x 32, 1 x 40, 1 x 48, 1 x 49, 1 x 64, 1 x 128, 1 x 129,
        1 x 240, 1 x 250, 1 x 384, 1 x 576, 1 x 1295, 2 x 8, 2 x 16, 2 x 24, 3 x 9, 3 x 16, 3 x 36, 3 x 48, 3 x 96,
        3 x 120, 3 x 192, 3 x 384, 5 x 20, 9 x 5, 9 x 32, 54 x 9
    );
    check_one!(sliding:
        1 x 16, 1 x 17, 1 x 127, 2 x 40, 3 x 16, 3 x 24, 3 x 32, 3 x 48, 3 x 64, 3 x 100, 3 x 112, 3 x 127, 5 x 31
    );
}

fn convolutions(bench: &mut Bench) {
    let (size, any) = (kernel_size(bench), bench.size(1..=12));
    let (shape, channels) =
        (window(bench, size, true), [bench.pick(&[1, 1, 1, 2, 3]), bench.pick(&[any, any, 1, 3, 16, 21])]);
    conv(bench, shape, channels, |bench, mut conv, data| {
        if bench.rng.bool() {
            let gathered = bench.rng.bool();
            retile(bench, &mut conv, gathered);
        }
        bench.check(&conv, data);
    });

    let (shape, channels) =
        (Window::pointwise(bench.size(1..=60)), [bench.pick(&[1, 1, 2]), bench.size(1..=80)]);
    conv(bench, shape, channels, |bench, conv, data| bench.check(&conv, data));

    let size = [bench.size(1..=4), bench.size(1..=4)];
    let (mut shape, channels) = (window(bench, size, true), [bench.size(1..=2), bench.size(1..=6)]);
    for axis in [&mut shape.y, &mut shape.x] {
        (axis.input, axis.output) = (axis.output, axis.input.min(12));
    }
    conv(bench, shape, channels, |bench, conv, data| bench.check(&TransposedConv::new(conv), data));
}

fn depthwise(bench: &mut Bench) {
    let (size, any) = (kernel_size(bench), bench.size(1..=45));
    let (window, channels) = (window(bench, size, true), bench.pick(&[any, any, any, 8, 16, 32]));
    let (blocks, rescale) = blocks(bench, window.taps());
    let depthwise = Depthwise { window, channels, padding_value: bench.zero_point(), rescale };
    bench.check(&depthwise, [Data::Bytes, Data::Bytes, Data::Given(cast_slice(&blocks))]);
}

fn linear(bench: &mut Bench) {
    let any = [bench.size(1..=200), bench.size(8..=40), bench.size(150..=180)];
    let (inputs, outputs) = (bench.pick(&[any[0], any[0], 64, 128]), bench.pick(&[any[1], any[1], any[2]]));
    let packed = rushlight::ISA == rushlight::Isa::Helium && bench.rng.bool();
    let layout = if packed { WeightLayout::Packed } else { WeightLayout::Exported };
    let (most_bias, lowest) = bench.pick(&[(20_000, -11), (20_000, -11), (i32::MAX, -23)]);
    let biases: [i32; 180] = core::array::from_fn(|_| bench.rng.i32(-most_bias..=most_bias));
    let (matrix, zero_point, clamp) = (Matrix { inputs, outputs, layout }, bench.zero_point(), bench.clamp());
    let linear = Linear { matrix, scale: bench.scale(lowest..=-1), zero_point, clamp };
    bench.check(&linear, [Data::Bytes, Data::Bytes, Data::Given(cast_slice(&biases))]);

    let mut channels = [0; 180 * Channels::BYTES];
    let channels = &mut channels[..outputs * Channels::BYTES];
    for (output, &bias) in biases[..outputs].iter().enumerate() {
        Channels::set(channels, output, bias, bench.scale(lowest - 8..=-1)).expect("in range");
    }
    bench.check(
        &ChannelLinear { matrix, zero_point, clamp },
        [Data::Bytes, Data::Bytes, Data::Given(channels)],
    );

    let [batches, height, columns, depth] = [2, 4, 20, 70].map(|most| bench.size(1..=most));
    let (offsets, scale) = ([(); 2].map(|()| -i32::from(bench.zero_point())), bench.scale(-12..=0));
    let product = BatchMatMul { batches, height, columns, depth, offsets, scale, rescale: rescale(bench) };
    bench.check(&product, [Data::Bytes; 3]);
}

fn pools(bench: &mut Bench) {
    let size = kernel_size(bench);
    let (window, channels) = (window(bench, size, false), bench.size(1..=35));
    let zero_point = bench.zero_point();
    bench.check(&AveragePool { window, channels, zero_point }, [Data::Bytes; 3]);
    let clamp = bench.clamp();
    bench.check(&MaxPool { window, channels, clamp }, [Data::Bytes; 3]);

    // Whole images, on both sides of the limits of the tuned loop.
    let (any, whole) = (bench.size(1..=60), |size| Axis { kernel: size, output: 1, ..Axis::identity(size) });
    let [y, x] = bench.pick(&[[any, 47], [any, 47], [any % 11 + 1, 256], [2, 257]]).map(whole);
    let channels = bench.size(1..=3);
    bench.check(&AveragePool { window: Window { batches: 1, y, x }, channels, zero_point }, [Data::Bytes; 3]);
}

fn float_conv(bench: &mut Bench) {
    let size = kernel_size(bench).map(|size| size.min(4));
    let (mut window, [groups, inputs, outputs]) =
        (window(bench, size, true), [3, 5, 9].map(|most| bench.size(1..=most)));
    if bench.rng.u8(..4) == 0 {
        window = Window { y: Axis::identity(window.y.output), x: Axis::identity(window.x.output), ..window };
    }
    let mut planes = |channels: usize, height: usize, width: usize| {
        let batch = channels * height * width;
        bench.pick(&[
            Planes { batch, channel: height * width, y: width, x: 1 },
            Planes { batch, channel: 1, y: width * channels, x: channels },
        ])
    };
    let (y, x) = (window.y, window.x);
    let (input, output) =
        (planes(groups * inputs, y.input, x.input), planes(groups * outputs, y.output, x.output));
    let filter = Planes { batch: 0, ..planes(inputs, y.kernel, x.kernel) };
    let bias = bench.pick(&[None, Some(Planes { channel: 1, ..Planes::default() }), Some(output)]);
    let conv = FloatConv {
        window,
        transposed: bench.rng.u8(..4) == 0,
        groups,
        inputs,
        outputs,
        input,
        filter,
        bias,
        output,
        alpha: 0.5,
        beta: 2.0,
    };
    // Helium fuses each multiply with its add, so the last bits differ.
    bench.check_with(&conv, &conv, [Data::Floats; 3], |want: f32, got| (want - got).abs() < 1e-5);
}

fn matrix_product(bench: &mut Bench) {
    let [batches, height, depth] = [2, 8, 11].map(|most| bench.size(1..=most));
    let width = bench.size(MatMul::LEAST_WIDTH..=40);
    let product =
        MatMul { batches, height, depth, width, bias_step: bench.pick(&[None, Some(0), Some(width)]) };
    bench.check_with(&product, &product, [Data::Floats; 3], |want: f32, got| (want - got).abs() < 1e-5);
}

pub fn check_all(bench: &mut Bench) {
    convolutions(bench);
    #[cfg(feature = "helium")]
    shaped_loops(bench);
    depthwise(bench);
    linear(bench);
    pools(bench);
    float_conv(bench);
    matrix_product(bench);
}
