//! One call's inputs and outputs, as raw files in the model's dim order.

use heapless::Vec;
use rushlight::lower::Scalar;
use rushlight::{DType, Input, MAX_TENSORS, Model, Output, Plan, TensorInfo};
use rushlight_runner::Bulk;
use semihosting::println;

use crate::arguments::Arguments;
use crate::files;

pub struct Tensors {
    inputs: &'static mut [u8],
    outputs: &'static mut [u8],
}

fn fill_with_ones(info: &TensorInfo, room: &mut [u8]) {
    let one = u128::from(Scalar::Int(1).bits(info.dtype)).to_le_bytes();
    room.chunks_exact_mut(info.dtype.size())
        .for_each(|element| element.copy_from_slice(&one[..element.len()]));
}

fn print(output: usize, info: &TensorInfo, bytes: &[u8]) {
    for (index, element) in bytes.chunks_exact(info.dtype.size()).enumerate() {
        match (Scalar::read(element, info.dtype), info.dtype) {
            (_, DType::C64 | DType::C128) => refuse!("output {output} is complex; save it with -o"),
            (Scalar::Double(value), _) => println!("Output[{output}][{index}]: (float) {value:.6}"),
            (Scalar::Int(value), DType::I8) => println!("Output[{output}][{index}]: (char) {value}"),
            (Scalar::Int(value), _) => println!("Output[{output}][{index}]: (int) {value}"),
            (Scalar::Bool(value), _) => {
                println!("Output[{output}][{index}]: (bool) {value:5} ({:#x})", u8::from(value))
            }
        }
    }
}

impl Tensors {
    pub fn new(bulk: &Bulk, plan: &Plan) -> Self {
        let [inputs, outputs] =
            [plan.inputs, plan.outputs].map(|infos| bulk.bytes(TensorInfo::room_for(infos)));
        Self { inputs, outputs }
    }

    pub fn call(&mut self, model: &mut Model, arguments: &Arguments) {
        let (plan, names) = (model.plan(), &arguments.inputs);
        if names.is_empty() && !plan.inputs.is_empty() {
            println!("No -i was given, so the inputs are all ones.");
        } else if names.len() != plan.inputs.len() {
            refuse!("the model has {} input(s), and {} file(s) were given", plan.inputs.len(), names.len());
        }
        let read = |(index, (info, room)): (usize, (&TensorInfo, _))| {
            let room: &mut [u8] = room;
            let Some(name) = names.get(index) else {
                fill_with_ones(info, room);
                return Input::from_bytes(info.dtype, room);
            };
            let fitting = |length| {
                if length != room.len() {
                    refuse!(
                        "{name} has {length} bytes, and input {index}, {} {:?}, has {}",
                        info.dtype,
                        info.shape(),
                        room.len()
                    );
                }
                room
            };
            Input::from_bytes(info.dtype, files::read(name, fitting))
        };
        let inputs: Vec<_, MAX_TENSORS> =
            TensorInfo::share_out(plan.inputs, self.inputs).enumerate().map(read).collect();
        let outputs = TensorInfo::share_out(plan.outputs, self.outputs);
        let mut outputs: Vec<_, MAX_TENSORS> =
            outputs.map(|(info, room)| Output::from_bytes(info.dtype, room)).collect();
        model.run(&inputs, &mut outputs).unwrap_or_else(|error| refuse!("{error}"));

        for (index, (output, info)) in
            outputs.iter().zip((0..).map_while(|index| model.output(index))).enumerate()
        {
            let bytes = &output.bytes()[..info.bytes()];
            match arguments.output {
                Some(base) => files::write(&format_args!("{base}-{index}.bin"), bytes),
                None => print(index, &info, bytes),
            }
        }
    }
}
