//! Estimates a step's instructions, to weigh shorter bands of rows against the RAM that they save.

use rushlight::kernels::tiling::DepthwiseTiling;
use rushlight::kernels::{BLOCK, Operation, Span};

use crate::{Isa, Op};

/// Finding a step's buffers and entering its kernel.
const STEP: f64 = 350.0;

pub fn instructions(op: &Op, rows: &Span, isa: Isa) -> f64 {
    let written = op.footprint(rows.clone()).write.len() as f64;
    let macs = op.macs() as f64 * rows.len() as f64 / op.rows() as f64;
    STEP + match (op, isa) {
        (Op::Conv(conv), Isa::Helium) => {
            let pixels = rows.len() * conv.window.x.output;
            let per_pixel = BLOCK as f64 * (conv.depth().div_ceil(16) as f64 * 1.85 + 3.0);
            let (blocks, tiles) =
                (conv.groups * conv.blocks_per_group(), pixels.div_ceil(conv.tiling.pixels));
            blocks as f64 * (pixels.next_multiple_of(3) as f64 * per_pixel + tiles as f64 * 130.0)
                + tiles as f64 * 150.0
        }
        (Op::Conv(conv), Isa::Dsp) => {
            let pixels = (rows.len() * conv.window.x.output).next_multiple_of(4);
            (pixels * conv.output_channels()) as f64 * (conv.depth() as f64 * 0.9 + 12.0)
        }
        (Op::Depthwise(depthwise), Isa::Helium) => {
            let together = DepthwiseTiling::new(depthwise).rows();
            let row = depthwise.window.x.output as f64
                * (16.0 * (2.5 + depthwise.window.taps() as f64 / 3.0))
                + 200.0;
            depthwise.channels.div_ceil(16) as f64
                * (rows.len().next_multiple_of(together) as f64 * row + 150.0)
        }
        (Op::Depthwise(depthwise), Isa::Dsp) => {
            macs * 2.0 + written * 20.0 + depthwise.channels as f64 * 60.0
        }
        (Op::NpuJob(_), _) => 0.0,
        (Op::DenseCopy(_), _) => written * if isa == Isa::Helium { 0.2 } else { 0.6 },
        (Op::Linear(_) | Op::ChannelLinear(_), Isa::Helium) => macs / 7.0,
        (Op::FloatConv(_), Isa::Helium) => macs * 0.7,
        (Op::MatMul(_), Isa::Helium) if rows.len() >= 3 => {
            macs * 0.55 * rows.len().next_multiple_of(3) as f64 / rows.len() as f64
        }
        (Op::MatMul(_), Isa::Helium) => macs * 0.7,
        (Op::Map(_), Isa::Helium) => written * 0.5,
        (_, Isa::Helium) => macs / 2.0 + written * 3.0,
        _ => macs * 4.0 + written * 12.0,
    }
}
