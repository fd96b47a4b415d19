//! The fields of a program file that we read, by slot. An absent scalar is zero.

pub use crate::table::Field;
use crate::{schema, wire_type};

pub const IDENTIFIER: &[u8; 4] = b"ET12";

schema! {
    table Program {
        1 execution_plan: [ExecutionPlan];
        2 constant_buffer: [Buffer];
        3 backend_delegate_data: [BackendDelegateInlineData];
        4 segments: [DataSegment];
        5 constant_segment: SubsegmentOffsets;
        6 mutable_data_segments: [SubsegmentOffsets];
    }
    table BackendDelegateInlineData { 0 data: [ubyte]; }
    table Buffer { 0 storage: [ubyte]; }
    table DataSegment { 0 offset: ulong; 1 size: ulong; }
    table SubsegmentOffsets { 0 segment_index: uint; 1 offsets: [ulong]; }

    table ExecutionPlan {
        0 name: string;
        2 values: [EValue];
        3 inputs: [int];
        4 outputs: [int];
        5 chains: [Chain];
        6 operators: [Operator];
        7 delegates: [BackendDelegate];
        8 non_const_buffer_sizes: [long];
    }
    table Operator { 0 name: string; 1 overload: string; }
    table BackendDelegate {
        0 id: string;
        1 processed: BackendDelegateDataReference;
        2 compile_specs: [CompileSpec];
    }
    table BackendDelegateDataReference { 0 location: byte; 1 index: uint; }
    table CompileSpec { 0 key: string; 1 value: [ubyte]; }
    table Chain { 2 instructions: [Instruction]; }
}

/// A method's instructions and values.
pub mod method {
    use super::{Field, wire_type};
    use crate::lazy::{Damaged, Read, Table, lazy_schema, read_type};

    lazy_schema! {
        table Instruction {
            union 0 instr_args: InstructionArguments {
                1 KernelCall,
                2 DelegateCall,
                3 MoveCall,
                4 JumpFalseCall,
                5 FreeCall,
            }
        }
        table KernelCall { 0 op_index: int; 1 args: [int]; }
        table DelegateCall { 0 delegate_index: int; 1 args: [int]; }
        table MoveCall { 0 move_from: int; 1 move_to: int; }
        table JumpFalseCall { 0 cond_value_index: int; 1 destination_instruction: int; }
        table FreeCall {}

        table EValue {
            union 0 val: KernelTypes {
                1 Null,
                2 Int,
                3 Bool,
                4 Double,
                5 Tensor,
                6 String,
                7 IntList,
                8 DoubleList,
                9 BoolList,
                10 TensorList,
                11 OptionalTensorList,
            }
        }
        table Null {}
        table Int { 0 int_val: long; }
        table Bool { 0 bool_val: bool; }
        table Double { 0 double_val: double; }
        table IntList { 0 items: [long]; }
        table String { 0 string_val: string; }
        table DoubleList { 0 items: [double]; }
        table BoolList { 0 items: [bool]; }
        table OptionalTensorList { 0 items: [int]; }
        table TensorList { 0 items: [int]; }
        table Tensor {
            0 scalar_type: byte;
            1 storage_offset: int;
            2 sizes: [int];
            3 dim_order: [ubyte];
            5 data_buffer_idx: uint;
            6 allocation_info: AllocationDetails;
            8 shape_dynamism: byte;
            9 extra_tensor_info: ExtraTensorInfo;
        }
        table AllocationDetails { 0 memory_id: uint; 1 memory_offset_low: uint; 2 memory_offset_high: uint; }
        table ExtraTensorInfo { 0 mutable_data_segments_idx: ulong; 1 fully_qualified_name: string; 2 location: byte; }
    }
}

/// The same for a data (`.ptd`) file.
pub mod data {
    use super::*;

    pub const IDENTIFIER: &[u8; 4] = b"FT01";

    schema! {
        table FlatTensor { 1 segments: [DataSegment]; 2 named_data: [NamedData]; }
        table NamedData { 0 key: string; 1 segment_index: uint; 2 tensor_layout: TensorLayout; }
        table TensorLayout { 0 scalar_type: byte; 1 sizes: [int]; 2 dim_order: [ubyte]; }
    }
}

/// Likewise for a bundled program.
pub mod bundle {
    use super::*;

    pub const IDENTIFIER: &[u8; 4] = b"BP08";

    schema! {
        table BundledProgram { 1 method_test_suites: [BundledMethodTestSuite]; 2 program: [ubyte]; }
        table BundledMethodTestSuite { 0 method_name: string; 1 test_cases: [BundledMethodTestCase]; }
        table BundledMethodTestCase { 0 inputs: [Value]; 1 expected_outputs: [Value]; }
        table Value { union 0 val: ValueUnion { 1 Tensor, 2 Int, 3 Bool, 4 Double, } }
        table Tensor { 0 scalar_type: byte; 1 sizes: [int]; 2 data: [ubyte]; 3 dim_order: [ubyte]; }
        table Int { 0 int_val: long; }
        table Bool { 0 bool_val: bool; }
        table Double { 0 double_val: double; }
    }
}
