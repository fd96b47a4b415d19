//! What a command makes the NPU do, in terms that all three products share.

/// Height, width and depth, or a position along them.
pub type Shape = [u32; 3];

/// The channels that lie together in the NHCWB16 layout.
pub const BRICK: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Region(u8),
    /// The NPU's own, for lookup tables.
    Tables,
    /// The U85's, between chained operations.
    Chain(u8),
    /// The U85's, between operations that add to the same sums.
    Accumulators,
}

pub const TABLES_BYTES: usize = 2048;
pub const CHAINS: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub memory: Memory,
    pub start: i64,
    pub len: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Element {
    pub bytes: u8,
    pub is_signed: bool,
}

impl Element {
    /// Takes the low bits of `value` as an element.
    pub fn wrap(self, value: i64) -> i64 {
        let spare = 64 - 8 * u32::from(self.bytes);
        if self.is_signed { value << spare >> spare } else { ((value as u64) << spare >> spare) as i64 }
    }
}

/// A tensor in up to four tiles, which lets it wrap around a rolling buffer.
#[derive(Clone, Copy, Debug)]
pub struct FeatureMap {
    pub memory: Memory,
    pub element: Element,
    pub zero_point: i32,
    /// The part that the operation touches. An axis that is broadcast has a size of one.
    pub shape: Shape,
    /// Top left, top right, bottom left and bottom right.
    pub bases: [i64; 4],
    /// Of the top tiles.
    pub heights: [u32; 2],
    /// Of the left tiles.
    pub width: u32,
    /// In bytes: a row, a pixel and a brick of channels.
    pub strides: [i64; 3],
    /// Whether it is NHCWB16, in which the last brick is whole.
    pub is_bricked: bool,
}

impl FeatureMap {
    pub(super) fn dense(memory: Memory, element: Element, zero_point: i32, shape: Shape) -> Self {
        let [height, width, depth] = shape;
        let bytes = i64::from(element.bytes);
        let pixel = i64::from(depth) * bytes;
        let strides = [i64::from(width) * pixel, pixel, i64::from(BRICK) * bytes];
        let (bases, heights) = ([0; 4], [height; 2]);
        Self { memory, element, zero_point, shape, bases, heights, width, strides, is_bricked: false }
    }

    #[inline]
    pub fn address(&self, [y, x, channel]: Shape) -> i64 {
        let (right, x) = if x < self.width { (0, x) } else { (1, x - self.width) };
        let (bottom, y) = if y < self.heights[right] { (0, y) } else { (2, y - self.heights[right]) };
        self.bases[right + bottom]
            + i64::from(y) * self.strides[0]
            + i64::from(x) * self.strides[1]
            + i64::from(channel / BRICK) * self.strides[2]
            + i64::from(channel % BRICK * u32::from(self.element.bytes))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Operand {
    Map(FeatureMap),
    /// Less its zero point.
    Scalar(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Halves go up.
    Natural,
    /// Halves go away from zero.
    Symmetric,
    /// As if rounded at this bit, and then again with halves going away from zero.
    Double(u8),
    /// The same, with halves going up both times.
    DoubleUp(u8),
    ToZero,
    Down,
}

/// Multiplies, then shifts right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scale {
    pub multiplier: u32,
    pub shift: u8,
    pub rounding: Rounding,
}

impl Scale {
    pub const UNIT: Self = Self { multiplier: 1, shift: 0, rounding: Rounding::Natural };
}

/// How a kernel moves along the height or the width.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub taps: u32,
    pub stride: u32,
    pub dilation: u32,
    /// Before the first input.
    pub padding: u32,
    /// Of the input once it is upscaled, without padding.
    pub size: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upscale {
    None,
    /// Each input twice along each axis.
    Nearest,
    /// A zero after each input along each axis.
    Zeros,
}

#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub axes: [Axis; 2],
    pub upscale: Upscale,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traversal {
    DepthFirst,
    PartKernelFirst,
    Depthwise,
}

/// Encoded weights, and what decides their order.
#[derive(Clone, Copy, Debug)]
pub struct Weights {
    /// One for each decoder. An unused one is empty.
    pub streams: [Span; 4],
    pub decoders: u32,
    /// For the U85's fast decoder, which has one stream in place of all the others.
    pub is_fast: bool,
    pub is_sparse: bool,
    pub traversal: Traversal,
    /// The output channels of a block, and of a microblock.
    pub block_depth: u32,
    pub microblock_depth: u32,
    /// Larger kernels are split into squares of this side, dilation included.
    pub subkernel: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pooling {
    Max,
    Min,
    Sum,
    /// Of the inputs that are not padding.
    Average,
    /// Over the channels too.
    ReduceSum,
    /// Along the height (0) or the width (1).
    ArgMax(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Multiply,
    Add,
    Subtract,
    Min,
    Max,
    /// Scales a positive value with the first operand's scale, and a negative one with the second's.
    LeakyRelu,
    Abs,
    LeadingZeros,
    ShiftRight(Rounding),
    ShiftLeft,
    /// Of an element's own bits.
    ShiftRightLogical(Element),
    Divide,
    Equal,
    NotEqual,
    AtLeast,
    Greater,
    And,
    Or,
    Xor,
    Not,
    AndNot,
}

/// Output `i` lies at `(i * step + offset) / divisor` in the input.
#[derive(Clone, Copy, Debug)]
pub struct Sampling {
    pub step: i32,
    pub offset: i32,
    pub divisor: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    Bilinear,
    Nearest,
}

#[derive(Clone, Copy, Debug)]
pub enum Work {
    Convolution {
        input: FeatureMap,
        window: Window,
        weights: Weights,
    },
    /// Each row of `weights` has a pixel for each output channel.
    Product {
        input: FeatureMap,
        weights: FeatureMap,
    },
    Pool {
        input: FeatureMap,
        window: Window,
        pooling: Pooling,
    },
    Elementwise {
        function: Function,
        operands: [Operand; 2],
        scales: [Scale; 2],
    },
    Resize {
        input: FeatureMap,
        interpolation: Interpolation,
        axes: [Sampling; 2],
    },
    /// Passes the initial sums on.
    Nothing,
}

/// Ten bytes for each channel: a bias, a multiplier and a shift.
#[derive(Clone, Copy, Debug)]
pub struct ChannelScales {
    /// The channels alternate between two on a U65 with two cores.
    pub streams: [Span; 2],
    pub cores: u32,
    pub bias_bytes: u8,
    pub multiplier_bits: u8,
}

#[derive(Clone, Copy, Debug)]
pub enum Activation {
    None,
    /// 256 entries from `start` in [`Memory::Tables`], for inputs from `first` on.
    Table {
        start: u32,
        first: i32,
    },
    /// 512 bases and slopes. A 32-bit result keeps the seven bits of fraction.
    Interpolated,
    /// Tanh or sigmoid, whose arithmetic Arm does not publish.
    BuiltIn,
}

/// What happens to each sum, in the order of these fields.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    /// If set, these give the multiplier and shift in place of `scale`.
    pub channels: Option<ChannelScales>,
    pub scale: Scale,
    /// Applies once the map's zero point is added. Without it, the value wraps.
    pub clamp: Option<[i32; 2]>,
    pub activation: Activation,
    pub reversed_axis: Option<usize>,
    /// For each axis of the map, the axis of the result.
    pub order: [usize; 3],
    pub map: FeatureMap,
}

#[derive(Clone, Copy, Debug)]
pub struct Computation {
    /// Of the result, before any transposition.
    pub shape: Shape,
    pub initial: Option<FeatureMap>,
    pub work: Work,
    pub output: Output,
}

/// One side of a transfer.
#[derive(Clone, Copy, Debug)]
pub struct Lines {
    pub first: Span,
    /// Between planes, and between the lines of one.
    pub strides: [i64; 2],
    pub is_indexed: bool,
}

/// For each line of a transfer, a 32-bit number that picks the line on its indexed side.
#[derive(Clone, Copy, Debug)]
pub struct Indices {
    pub lines: Lines,
    pub largest: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    /// Planes, and the lines in each.
    pub counts: [u32; 2],
    pub source: Lines,
    pub target: Lines,
    pub indices: Option<Indices>,
}

#[allow(clippy::large_enum_variant)]
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Compute(Computation),
    Transfer(Transfer),
    /// A conditional one is taken if the last result was true.
    Branch {
        target: u32,
        is_conditional: bool,
    },
    Stop,
}
