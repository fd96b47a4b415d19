//! Every operator's attributes, as one type.

use rushlight_pte::List;

use crate::schema::Attribute::{self, *};

const IGNORE: Option<u32> = Some(2);
const BILINEAR: Option<u32> = Some(2);
const DOUBLE_ROUND: Option<u32> = Some(3);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum RoundingMode {
    /// Also for `INEXACT_ROUND`, which allows it.
    #[default]
    Single,
    Double,
}

/// Those that an operator lacks are zero, false or empty.
#[derive(Clone, Copy, Default)]
pub struct Attributes<'a> {
    pub axis: i32,
    pub kernel: List<'a, i32>,
    pub stride: List<'a, i32>,
    /// Before and after each axis in turn. A transposed convolution's is added to its output.
    pub pad: List<'a, i32>,
    pub dilation: List<'a, i32>,
    pub permutation: List<'a, i32>,
    /// A clamp's least and greatest values, in its tensor's type.
    pub bounds: [&'a [u8]; 2],
    pub ignores_nan: bool,
    pub rounds: bool,
    pub is_bilinear: bool,
    pub rounding: RoundingMode,
    pub per_channel: bool,
    /// Of the input, then of the output.
    pub unsigned: [bool; 2],
}

impl<'a> Attributes<'a> {
    pub(crate) fn new(attribute: Option<Attribute<'a>>) -> Self {
        let mut all = Self::default();
        let (mut axis, mut nan_mode, mut window) = (None, None, [None; 4]);
        let Some(attribute) = attribute else { return all };
        match attribute {
            ArgMaxAttribute(its) => (axis, nan_mode) = (its.axis(), its.nan_mode()),
            ReduceMaxAttribute(its) => (axis, nan_mode) = (its.axis(), its.nan_mode()),
            ReduceMinAttribute(its) => (axis, nan_mode) = (its.axis(), its.nan_mode()),
            ReduceAllAttribute(its) => axis = its.axis(),
            ReduceAnyAttribute(its) => axis = its.axis(),
            ReduceProductAttribute(its) => axis = its.axis(),
            ReduceSumAttribute(its) => axis = its.axis(),
            ConcatAttribute(its) => axis = its.axis(),
            ReverseAttribute(its) => axis = its.axis(),
            MaximumAttribute(its) => nan_mode = its.nan_mode(),
            MinimumAttribute(its) => nan_mode = its.nan_mode(),
            MaxPool2dAdaptiveAttribute(its) => nan_mode = its.nan_mode(),
            AvgPool2dAttribute(its) => window = [its.kernel(), its.stride(), its.pad(), None],
            MaxPool2dAttribute(its) => {
                (window, nan_mode) = ([its.kernel(), its.stride(), its.pad(), None], its.nan_mode())
            }
            Conv2dAttribute(its) => window = [None, its.stride(), its.pad(), its.dilation()],
            Conv3dAttribute(its) => window = [None, its.stride(), its.pad(), its.dilation()],
            DepthwiseConv2dAttribute(its) => window = [None, its.stride(), its.pad(), its.dilation()],
            TransposeConv2dAttribute(its) => window = [None, its.stride(), its.out_pad(), None],
            ClampAttribute(its) => {
                all.bounds = [its.min_val(), its.max_val()].map(|bound| bound.unwrap_or_default().bytes());
                nan_mode = its.nan_mode();
            }
            ArithmeticRightShiftAttribute(its) => all.rounds = its.round().unwrap_or_default(),
            TransposeAttribute(its) => all.permutation = its.perms().unwrap_or_default(),
            ResizeAttribute(its) => all.is_bilinear = its.mode() == BILINEAR,
            RescaleAttribute(its) => {
                all.rounding = if its.rounding_mode() == DOUBLE_ROUND {
                    RoundingMode::Double
                } else {
                    RoundingMode::Single
                };
                all.per_channel = its.per_channel().unwrap_or_default();
                all.unsigned = [its.input_unsigned(), its.output_unsigned()].map(Option::unwrap_or_default);
            }
        }
        [all.kernel, all.stride, all.pad, all.dilation] = window.map(Option::unwrap_or_default);
        Self { axis: axis.unwrap_or(0), ignores_nan: nan_mode == IGNORE, ..all }
    }
}
