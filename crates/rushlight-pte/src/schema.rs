//! The fields of a program file that we read, by slot. An absent scalar is zero.

pub use crate::table::Field;
use crate::table::{schema, wire_type};

pub const IDENTIFIER: &[u8; 4] = b"ET12";

schema! {
    table Program {
        1 execution_plan: [ExecutionPlan];
        2 constant_buffer: [Buffer];
        4 segments: [DataSegment];
        5 constant_segment: SubsegmentOffsets;
    }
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
    table BackendDelegate { 0 id: string; }
    table Chain { 2 instructions: [Instruction]; }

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
    table DelegateCall { 0 delegate_index: int; }
    table MoveCall {}
    table JumpFalseCall {}
    table FreeCall {}

    table EValue {
        union 0 val: KernelTypes {
            1 Null,
            2 Int,
            3 Bool,
            4 Double,
            5 Tensor,
            7 IntList,
            10 TensorList,
        }
    }
    table Null {}
    table Int { 0 int_val: long; }
    table Bool { 0 bool_val: bool; }
    table Double { 0 double_val: double; }
    table IntList { 0 items: [long]; }
    table TensorList { 0 items: [int]; }
    table Tensor {
        0 scalar_type: byte;
        1 storage_offset: int;
        2 sizes: [int];
        3 dim_order: [ubyte];
        5 data_buffer_idx: uint;
        6 allocation_info: AllocationDetails;
        9 extra_tensor_info: ExtraTensorInfo;
    }
    table AllocationDetails { 0 memory_id: uint; 1 memory_offset_low: uint; 2 memory_offset_high: uint; }
    table ExtraTensorInfo { 2 location: byte; }
}
