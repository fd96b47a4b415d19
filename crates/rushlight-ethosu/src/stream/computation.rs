//! Decodes the operations that compute.

use super::command::Name::{self, *};
use super::maps::{IFM, IFM2, Port};
use super::operation::*;
use super::state::{Bits, Decoded, RESERVED, State, UNUSED};
use crate::Product;

const WEIGHTS: [[Name; 2]; 4] = [
    [WEIGHT_BASE, WEIGHT_LENGTH],
    [WEIGHT1_BASE, WEIGHT1_LENGTH],
    [WEIGHT2_BASE, WEIGHT2_LENGTH],
    [WEIGHT3_BASE, WEIGHT3_LENGTH],
];

impl State {
    pub(super) fn computation(&self, name: Name, mode: Bits) -> Decoded<Computation> {
        let shape = [self.size(OFM_HEIGHT_M1)?, self.size(OFM_WIDTH_M1)?, self.size(OFM_DEPTH_M1)?];
        let work = match name {
            OP_CONV if self.is_u85() && mode.flag(0) => {
                let depth = self.size(IFM_DEPTH_M1)?;
                let (input, window) = self.windowed(shape, depth)?;
                if window.axes.iter().any(|axis| (axis.taps, axis.stride, axis.padding) != (1, 1, 0)) {
                    return Err("a matrix product has a kernel");
                }
                Work::Product { input, weights: self.map(&IFM2, [shape[0], shape[2], depth])? }
            }
            OP_CONV | OP_DEPTHWISE => {
                let depth = if name == OP_CONV { self.size(IFM_DEPTH_M1)? } else { shape[2] };
                let (input, window) = self.windowed(shape, depth)?;
                Work::Convolution { input, window, weights: self.weights(name == OP_DEPTHWISE)? }
            }
            OP_POOL => self.pool(shape, mode)?,
            OP_RESIZE => self.resize(shape, mode)?,
            _ if self.is_u85() => self.u85_elementwise(shape, self.function(mode)?)?,
            _ => self.u55_elementwise(shape, self.function(mode)?)?,
        };
        let sums = FeatureMap::dense(Memory::Accumulators, Element { bytes: 8, is_signed: true }, 0, shape);
        // A chained elementwise operation repeats the setting of the first in its chain.
        let accumulates = self.is_u85() && !matches!(work, Work::Elementwise { .. } | Work::Resize { .. });
        let format = if accumulates { self.bits(ACC_FORMAT)? } else { Bits(0) };
        let initial = match format.field(4, 2) {
            0 => None,
            1 => Some(sums),
            2 => Some(self.map(&IFM2, shape)?),
            _ => return Err(RESERVED),
        };
        let output = if format.flag(6) { Output::raw(sums) } else { self.output(shape, &work)? };
        Ok(Computation { shape, initial, work, output })
    }

    /// No register gives the input's height or width. They follow from the output's and the padding.
    fn windowed(&self, shape: Shape, depth: u32) -> Decoded<(FeatureMap, Window)> {
        let kernel = self.bits(KERNEL_STRIDE)?;
        let upscale =
            self.bits(IFM_UPSCALE)?.pick(0, 2, &[Upscale::None, Upscale::Nearest, Upscale::Zeros])?;
        let axis = |outputs: u32, [reach, before, after]: [Name; 3], [low, high, dilated]: [u32; 3]| {
            let stride = 1 + kernel.field(low, 1) + 2 * kernel.field(high, 1);
            let (reach, dilation) = (self.size(reach)?, 1 + kernel.field(dilated, 1));
            let (padding, after) = (self.bits(before)?.field(0, 7), self.bits(after)?.field(0, 8));
            let size = ((outputs - 1) * stride + reach).saturating_sub(padding + after);
            Decoded::Ok(Axis { taps: reach.div_ceil(dilation), stride, dilation, padding, size })
        };
        let axes = [
            axis(shape[0], [KERNEL_HEIGHT_M1, IFM_PAD_TOP, IFM_PAD_BOTTOM], [1, 9, 4])?,
            axis(shape[1], [KERNEL_WIDTH_M1, IFM_PAD_LEFT, IFM_PAD_RIGHT], [0, 6, 3])?,
        ];
        let [height, width] =
            axes.map(|axis| axis.size.div_ceil(if upscale == Upscale::None { 1 } else { 2 }));
        Ok((self.map(&IFM, [height, width, depth])?, Window { axes, upscale }))
    }

    /// A U65 with two cores gives each of them every other channel.
    pub(super) fn cores(&self) -> Decoded<u32> {
        match self.variant.product() {
            Product::U65 => Ok(1 + self.bits(PARALLEL_MODE)?.field(0, 1)),
            _ => Ok(1),
        }
    }

    fn weights(&self, is_depthwise: bool) -> Decoded<Weights> {
        let (kernel, macs) = (self.bits(KERNEL_STRIDE)?, u32::from(self.variant.macs()));
        let (format, decoders, microblock_depth) = if self.is_u85() {
            let pixels = self.bits(ACC_FORMAT)?.pick(8, 3, &[1, 2, 4, 4, 8, 16])?;
            (self.bits(WEIGHT_FORMAT)?, (macs / 256).clamp(1, 4), macs / 8 / pixels)
        } else {
            (Bits(0), self.cores()?, if macs == 32 { 4 } else { 8 })
        };
        if self.is_u85() && microblock_depth < 4 * decoders {
            return Err("this NPU has no microblock of that shape");
        }
        let mut streams = [Span { len: 0, ..self.span(WEIGHT_REGION, WEIGHTS[0])? }; 4];
        for (stream, names) in streams.iter_mut().zip(WEIGHTS).take(decoders as usize) {
            *stream = self.span(WEIGHT_REGION, names)?;
        }
        let order = if kernel.flag(2) { Traversal::PartKernelFirst } else { Traversal::DepthFirst };
        Ok(Weights {
            streams,
            decoders,
            is_fast: format.flag(0),
            is_sparse: format.flag(4),
            traversal: if is_depthwise { Traversal::Depthwise } else { order },
            block_depth: self.size(OFM_BLK_DEPTH_M1)?,
            microblock_depth,
            subkernel: if kernel.flag(5) { 4 } else { 8 },
        })
    }

    fn pool(&self, shape: Shape, mode: Bits) -> Decoded<Work> {
        let pooling = match (mode.field(0, 3), self.is_u85()) {
            (0, _) => Pooling::Max,
            (1, true) => Pooling::Average,
            // A U55 or U65 divides only where there is padding, and otherwise leaves it to the scale.
            (1, false) => {
                let sides = [IFM_PAD_TOP, IFM_PAD_LEFT, IFM_PAD_RIGHT, IFM_PAD_BOTTOM];
                let padding: Decoded<u32> = sides.into_iter().map(|side| self.number(side)).sum();
                if padding? > 0 { Pooling::Average } else { Pooling::Sum }
            }
            (2, _) => Pooling::ReduceSum,
            (3, true) => Pooling::Sum,
            (4, true) => return Ok(Work::Nothing),
            (5, true) => Pooling::Min,
            (6, true) => Pooling::ArgMax(1),
            (7, true) => Pooling::ArgMax(0),
            _ => return Err(RESERVED),
        };
        let depth = if pooling == Pooling::ReduceSum { self.size(IFM_DEPTH_M1)? } else { shape[2] };
        let (input, window) = self.windowed(shape, depth)?;
        Ok(Work::Pool { input, window, pooling })
    }

    fn resize(&self, shape: Shape, mode: Bits) -> Decoded<Work> {
        use Interpolation::*;
        let axis = |[divisor, offset, step]: [Name; 3]| {
            let divisor = self.bits(divisor)?.field(0, 11) as i32 + 1;
            let (whole, part) = (self.bits(step)?.field(0, 4), self.payload(step)? & 0x7ff);
            let offset = i32::from(self.bits(offset)?.0) << 20 >> 20;
            Decoded::Ok(Sampling { step: whole as i32 * divisor + part as i32, offset, divisor })
        };
        Ok(Work::Resize {
            input: self.map(&IFM, [self.size(KERNEL_HEIGHT_M1)?, self.size(KERNEL_WIDTH_M1)?, shape[2]])?,
            interpolation: mode.pick(0, 2, &[Some(Bilinear), None, Some(Nearest)])?.ok_or(UNUSED)?,
            axes: [
                axis([RESIZE_Y_SCALE_N_M1, RESIZE_Y_OFFSET, RESIZE_Y])?,
                axis([RESIZE_X_SCALE_N_M1, RESIZE_X_OFFSET, RESIZE_X])?,
            ],
        })
    }

    fn function(&self, mode: Bits) -> Decoded<Function> {
        use Function::*;
        Ok(match mode.field(0, 6) {
            code @ 0..8 => [Multiply, Add, Subtract, Min, Max, LeakyRelu, Abs, LeadingZeros][code as usize],
            8 => ShiftRight(self.rounding()?),
            9 => ShiftLeft,
            _ if !self.is_u85() => return Err(RESERVED),
            10 => ShiftRightLogical(Element { is_signed: false, ..self.element(&IFM)? }),
            11 => Divide,
            code @ 16..20 => [Equal, NotEqual, AtLeast, Greater][code as usize - 16],
            code @ 33..37 => [And, Or, Xor, Not][code as usize - 33],
            42 => AndNot,
            _ => return Err(RESERVED),
        })
    }

    fn broadcast(&self, port: &Port, shape: Shape, axes: Bits) -> Decoded<Operand> {
        self.map(port, [0, 1, 2].map(|axis| if axes.flag(axis) { 1 } else { shape[axis as usize] }))
            .map(Operand::Map)
    }

    fn u55_elementwise(&self, shape: Shape, function: Function) -> Decoded<Work> {
        let (mut operands, mut scales) =
            ([Operand::Map(self.map(&IFM, shape)?), Operand::Scalar(0)], [Scale::UNIT; 2]);
        if !function.is_unary() {
            let axes = self.bits(IFM2_BROADCAST)?;
            operands[1] = match axes.flag(7) {
                true => {
                    self.scalar(&IFM2, self.value(IFM2_SCALAR, self.element(&IFM2)?.is_signed)? as u32)?
                }
                false => self.broadcast(&IFM2, shape, axes)?,
            };
            if axes.flag(6) {
                operands.reverse();
            }
        }
        let (precision, bytes) = (self.bits(IFM_PRECISION)?, self.element(&IFM)?.bytes);
        let whole = |multiplier| Scale { multiplier, ..Scale::UNIT };
        match (function, precision.field(8, 2)) {
            (Function::LeakyRelu, _) => scales[1] = self.scale(OFM_SCALE, self.rounding()?)?,
            (Function::Add | Function::Subtract, _) if bytes > 2 => {}
            (Function::Add | Function::Subtract, 0) => {
                scales = [whole(self.payload(OPA_SCALE)? & 0xffff), whole(self.payload(OPB_SCALE)? & 0xffff)];
            }
            // One operand has a full scale, and the other a fixed shift that is one less than the headroom.
            (Function::Add | Function::Subtract, scaled @ (1 | 2)) => {
                let headroom = if bytes == 1 { 20 } else { 15 };
                let roundings = [Rounding::Double(31 - headroom), Rounding::ToZero, Rounding::Natural];
                scales = [whole(1 << (headroom - 1)); 2];
                scales[scaled as usize - 1] = self.scale(OPA_SCALE, precision.pick(14, 2, &roundings)?)?;
            }
            (_, 3) => return Err(RESERVED),
            _ => {}
        }
        Ok(Work::Elementwise { function, operands, scales })
    }

    fn u85_elementwise(&self, shape: Shape, function: Function) -> Decoded<Work> {
        let operand = |port, name| match self.bits(name)? {
            axes if axes.flag(3) => self.scalar(port, self.payload(OP_SCALAR)?),
            axes => self.broadcast(port, shape, axes),
        };
        let scale = |name| {
            let settings = self.bits(name)?;
            let double = Rounding::Double(31 - settings.field(6, 5) as u8);
            self.scale(name, if settings.flag(13) { Rounding::Natural } else { double })
        };
        let second = if function.is_unary() { Operand::Scalar(0) } else { operand(&IFM2, IFM2_BROADCAST)? };
        let scales = match function {
            Function::Multiply | Function::Divide => [Scale::UNIT; 2],
            Function::Abs | Function::LeadingZeros | Function::Not => [scale(IFM_SCALE)?, Scale::UNIT],
            _ => [scale(IFM_SCALE)?, scale(IFM2_SCALE)?],
        };
        Ok(Work::Elementwise { function, operands: [operand(&IFM, IFM_BROADCAST)?, second], scales })
    }
}

impl Function {
    fn is_unary(self) -> bool {
        matches!(self, Self::LeakyRelu | Self::Abs | Self::LeadingZeros | Self::Not)
    }
}
