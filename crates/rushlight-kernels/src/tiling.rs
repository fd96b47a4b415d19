//! How the tuned kernels cut up a layer, and the scratch memory that takes. The host plans with
//! this, so it builds for every target.

use crate::int8::{Conv, Depthwise, Matrix, Segments};
use crate::operation::product;
use crate::{BLOCK, Isa};

pub(crate) const VECTOR: usize = 16;

/// One pixel's 32-bit sums for a [`crate::Block`] of channels.
pub(crate) type Sums = [i32; BLOCK];

fn total<const N: usize>(parts: [usize; N]) -> usize {
    parts.into_iter().fold(0, usize::saturating_add)
}

/// Helium multiplies three pixels by two channels at a time, through a table that points at each
/// pixel's segments: in the image itself where it can, and otherwise at a staged copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvTiling {
    /// Pixels in a tile: a multiple of three.
    pub pixels: usize,
    /// Every window is staged as one segment, because the image's segments are too short.
    pub gathered: bool,
    pub staging_bytes: usize,
}

impl ConvTiling {
    pub(crate) const SMALLEST: Self = Self { pixels: 3, gathered: false, staging_bytes: 0 };
    const MOST_PIXELS: usize = 48;
    const LEAST_PIXELS: usize = 12;
    const MOST_GOAL_BYTES: usize = 4096;
    /// The DSP kernel widens this many pixels at a time.
    pub(crate) const DSP_PIXELS: usize = 4;

    pub(crate) fn choose(conv: &Conv) -> Self {
        let Segments { count, bytes, .. } = conv.segments();
        // Instructions for each pixel, in sixths: a vector costs 11 for three pixels of two channels.
        let multiply = |segments: usize, bytes: usize| {
            product([segments, bytes.div_ceil(VECTOR) * 11 + 1, conv.outputs.next_multiple_of(4)])
        };
        let direct = total([multiply(count, bytes), product([6 * 4, count])]);
        let copy = product([6, count, 5 + 3 * bytes.div_ceil(VECTOR)]);
        let gathered = count > 1 && total([multiply(1, conv.depth()), copy]) < direct;

        let mut pixels = Self::MOST_PIXELS.min((conv.window.output_pixels().div_ceil(3) * 3) as usize);
        // Tiles shrink towards `LEAST_PIXELS` to keep their scratch in proportion to the tensors.
        let pixel_bytes = conv.output_channels().max(conv.input_channels()) as u64;
        let goal = (conv.window.output_pixels().saturating_mul(pixel_bytes) / 4)
            .clamp(2048, Self::MOST_GOAL_BYTES as u64) as usize;
        let goal = goal.max(conv.depth().saturating_mul(9));
        loop {
            let tiling = Self::with_pixels(conv, gathered, pixels);
            if pixels <= Self::LEAST_PIXELS || tiling.scratch_bytes(conv, Isa::Helium) <= goal {
                return tiling;
            }
            pixels -= 3;
        }
    }

    pub fn with_pixels(conv: &Conv, gathered: bool, pixels: usize) -> Self {
        let (x, segments) = (&conv.window.x, conv.segments());
        let staging_bytes = if gathered {
            product([pixels, conv.depth()])
        } else {
            // One segment of padding, and those that a side of the image cuts.
            let sides = x.output - x.interior().len();
            let cut = if segments.taps > 1 { pixels.min(pixels.div_ceil(x.output) * sides) } else { 0 };
            total([if conv.window.is_padded() { segments.bytes } else { 0 }, product([cut, conv.depth()])])
        };
        Self { pixels, gathered, staging_bytes }
    }

    /// The segments that the table holds for each pixel, as a count and a length.
    pub fn table_shape(&self, conv: &Conv) -> (usize, usize) {
        let segments = conv.segments();
        if self.gathered { (1, conv.depth()) } else { (segments.count, segments.bytes) }
    }

    /// The fours of pixels that Helium's sliding loop takes at a time, in the scratch that this tiling
    /// has, or `None` if that loop does not suit the layer.
    pub fn sliding_fours(&self, conv: &Conv) -> Option<usize> {
        let (y, x) = (&conv.window.y, &conv.window.x);
        let slides = x.kernel == 3 && x.stride == 1 && x.dilation == 1 && x.output >= 4;
        // A load steps at most 127 bytes, and only a window's outer columns may be padding.
        let fits = conv.groups == 1
            && (VECTOR..128).contains(&conv.inputs)
            && x.padding <= 1
            && x.output < x.input + x.padding;
        let room =
            self.scratch_bytes(conv, Isa::Helium).checked_sub(4 * conv.inputs).filter(|_| slides && fits)?;
        room.checked_div(4 * size_of::<Sums>() + 4 * (3 * y.kernel + 1)).filter(|&fours| fours > 0)
    }

    /// What `choose` aims for at most, or else what its smallest tile can take.
    pub(crate) fn most_scratch_bytes(conv: &Conv, isa: Isa) -> usize {
        let pixel = total([size_of::<Sums>(), product([4, conv.segments().count]), conv.depth()]);
        if isa == Isa::Helium {
            product([Self::LEAST_PIXELS + 1, pixel]).max(Self::MOST_GOAL_BYTES)
        } else {
            0
        }
    }

    /// The windows that the DSP kernel gathers at a time: none if it can read the input as it is.
    pub(crate) fn dsp_patches(conv: &Conv) -> usize {
        const GOAL_BYTES: usize = 1280;
        let fours = (GOAL_BYTES / Self::DSP_PIXELS / conv.depth().max(1)).clamp(1, 8);
        if conv.window.is_pointwise() && conv.depth().is_multiple_of(8) {
            0
        } else {
            fours * Self::DSP_PIXELS
        }
    }

    pub(crate) fn scratch_bytes(&self, conv: &Conv, isa: Isa) -> usize {
        match isa {
            Isa::Plain => 0,
            // Four pixels in 16 bits, a last filter that is safe to read past, and the patches.
            Isa::Dsp => product([
                conv.depth().next_multiple_of(8),
                2 * Self::DSP_PIXELS + 1 + Self::dsp_patches(conv),
            ]),
            Isa::Helium => {
                let table = product([self.pixels, self.table_shape(conv).0, 4]);
                total([self.pixels * size_of::<Sums>(), table, self.staging_bytes])
            }
        }
    }
}

/// Helium works on sixteen channels at a time. It interleaves four rows of the window, so that a
/// channel's column is one word and a gather of four words is a 4x4 window for one dot product.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DepthwiseTiling {
    /// Groups of four rows in the window.
    pub layers: usize,
    /// The spare fourth row lets one gather serve two output rows.
    pub paired: bool,
    /// Output columns in a tile.
    pub columns: usize,
    /// The input columns under them.
    pub sources: usize,
}

/// A column of four rows, for sixteen channels.
pub(crate) type Column = [u32; VECTOR];

impl DepthwiseTiling {
    const MOST_COLUMNS: usize = 28;

    pub fn new(depthwise: &Depthwise) -> Self {
        let (y, x) = (&depthwise.window.y, &depthwise.window.x);
        let layers = y.kernel.div_ceil(4);
        let paired = y.kernel <= 3 && x.kernel <= 4 && y.stride == 1 && y.dilation == 1 && x.stride == 1;
        let most = (Self::MOST_COLUMNS / x.stride.max(1)).max(1);
        let columns = x.output.div_ceil(x.output.div_ceil(most).max(1));
        Self { layers, paired, columns, sources: (columns - 1) * x.stride + x.reach() }
    }

    pub fn rows(&self) -> usize {
        1 + usize::from(self.paired)
    }

    /// The channels that the DSP kernel prepares at a time.
    pub(crate) fn dsp_channels(depthwise: &Depthwise) -> usize {
        depthwise.channels.next_multiple_of(4).min(32)
    }

    /// The columns of weights: the window's, then zeros up to a whole gather.
    pub(crate) fn weight_columns(&self, depthwise: &Depthwise) -> usize {
        (self.layers * depthwise.window.x.kernel).next_multiple_of(4)
    }

    /// That of the widest row that is still one tile.
    pub(crate) fn most_scratch_bytes(depthwise: &Depthwise, isa: Isa) -> usize {
        let mut narrow = *depthwise;
        narrow.window.x.output =
            narrow.window.x.output.min((Self::MOST_COLUMNS / narrow.window.x.stride).max(1));
        Self::scratch_bytes(&narrow, isa)
    }

    pub(crate) fn scratch_bytes(depthwise: &Depthwise, isa: Isa) -> usize {
        match isa {
            Isa::Plain => 0,
            // Three words for each tap, each channel's weights in 16 bits and its four parameters, and padding.
            Isa::Dsp => {
                let (pairs, channels) = (depthwise.window.taps().div_ceil(2), Self::dsp_channels(depthwise));
                total([product([pairs, 24]), product([channels, pairs + 4, 4]), channels])
            }
            Isa::Helium => {
                let tiling = Self::new(depthwise);
                let weights = tiling.weight_columns(depthwise);
                let columns = total([weights, product([tiling.layers, tiling.sources])]);
                let sums = tiling.rows() * tiling.columns * size_of::<Sums>();
                total([product([columns, size_of::<Column>()]), sums, product([weights, 4])])
            }
        }
    }
}

/// Helium keeps the sums of this many outputs of a linear layer at a time.
pub(crate) const LINEAR_OUTPUTS: usize = 160;

pub(crate) fn linear_scratch_bytes(matrix: &Matrix, isa: Isa) -> usize {
    match isa {
        Isa::Plain => 0,
        Isa::Dsp => product([matrix.inputs & !7, 2]),
        Isa::Helium => LINEAR_OUTPUTS.min(matrix.outputs) * 4,
    }
}
