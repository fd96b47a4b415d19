//! The fields of a graph that we read, by slot. Enumerations are read as their numbers.

use rushlight_pte::schema::Field;
use rushlight_pte::{schema, wire_type};

pub const IDENTIFIER: &[u8; 4] = b"TOSA";

schema! {
    table TosaGraph { 1 regions: [TosaRegion]; }
    table TosaRegion { 1 blocks: [TosaBasicBlock]; }
    table TosaBasicBlock {
        1 operators: [TosaOperator];
        2 tensors: [TosaTensor];
        3 inputs: [string];
        4 outputs: [string];
        5 shapes: [TosaShape];
    }
    table TosaTensor { 0 name: string; 1 shape: [int]; 2 r#type: uint; 3 data: [ubyte]; }
    table TosaShape { 0 name: string; 1 rank: uint; 2 data: [ubyte]; }
    table TosaOperator {
        0 op: uint;
        3 inputs: [string];
        4 outputs: [string];
        union 1 attribute: Attribute {
            1 ArgMaxAttribute,
            2 AvgPool2dAttribute,
            3 Conv2dAttribute,
            4 Conv3dAttribute,
            5 DepthwiseConv2dAttribute,
            8 MaxPool2dAttribute,
            10 TransposeConv2dAttribute,
            11 ClampAttribute,
            16 ArithmeticRightShiftAttribute,
            26 MaximumAttribute,
            27 MinimumAttribute,
            49 ReduceAllAttribute,
            50 ReduceAnyAttribute,
            51 ReduceMaxAttribute,
            52 ReduceMinAttribute,
            53 ReduceProductAttribute,
            54 ReduceSumAttribute,
            55 ConcatAttribute,
            58 ReverseAttribute,
            61 TransposeAttribute,
            64 ResizeAttribute,
            66 RescaleAttribute,
            95 MaxPool2dAdaptiveAttribute,
        }
    }

    table ArgMaxAttribute { 0 axis: int; 1 nan_mode: uint; }
    table AvgPool2dAttribute { 0 kernel: [int]; 1 stride: [int]; 2 pad: [int]; }
    table Conv2dAttribute { 0 pad: [int]; 1 stride: [int]; 2 dilation: [int]; }
    table Conv3dAttribute { 0 pad: [int]; 1 stride: [int]; 2 dilation: [int]; }
    table DepthwiseConv2dAttribute { 0 pad: [int]; 1 stride: [int]; 2 dilation: [int]; }
    table MaxPool2dAttribute { 0 kernel: [int]; 1 stride: [int]; 2 pad: [int]; 3 nan_mode: uint; }
    table TransposeConv2dAttribute { 0 out_pad: [int]; 1 stride: [int]; }
    table ClampAttribute { 0 min_val: [ubyte]; 1 max_val: [ubyte]; 2 nan_mode: uint; }
    table ArithmeticRightShiftAttribute { 0 round: bool; }
    table MaximumAttribute { 0 nan_mode: uint; }
    table MinimumAttribute { 0 nan_mode: uint; }
    table ReduceAllAttribute { 0 axis: int; }
    table ReduceAnyAttribute { 0 axis: int; }
    table ReduceMaxAttribute { 0 axis: int; 1 nan_mode: uint; }
    table ReduceMinAttribute { 0 axis: int; 1 nan_mode: uint; }
    table ReduceProductAttribute { 0 axis: int; }
    table ReduceSumAttribute { 0 axis: int; }
    table ConcatAttribute { 0 axis: int; }
    table ReverseAttribute { 0 axis: int; }
    table TransposeAttribute { 0 perms: [int]; }
    table ResizeAttribute { 0 mode: uint; }
    table RescaleAttribute {
        1 rounding_mode: uint;
        2 per_channel: bool;
        3 input_unsigned: bool;
        4 output_unsigned: bool;
    }
    table MaxPool2dAdaptiveAttribute { 0 nan_mode: uint; }
}

/// What every release has in the same place.
pub mod header {
    use super::*;

    schema! {
        table TosaGraph { 0 version: Version; }
        table Version { 0 _major: int; 1 _minor: int; }
    }
}
