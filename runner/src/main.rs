//! Runs a model over semihosting. It reads each call's inputs from `inputs.bin`, after the number
//! of calls, and appends its outputs to `outputs.bin`. `memory.bin` gets the RAM that it all took.
#![no_std]
#![no_main]

use core::ffi::CStr;

use rushlight::kernels::Kernel;
use rushlight::{DType, Error, Input, Model, Output, Plan, TensorInfo};
use rushlight_runner::{Bulk, fail, measure};
use semihosting::fs::File;
use semihosting::io::{Read, Write};

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    fail("the firmware panicked")
}

fn checked<T, E>(result: Result<T, E>, otherwise: &str) -> T {
    result.unwrap_or_else(|_| fail(otherwise))
}

const FILES: &str = "the firmware cannot reach its files";

#[inline(never)]
fn read(bulk: &Bulk, name: &CStr) -> &'static [u8] {
    let mut file = checked(File::open(name), FILES);
    let bytes = bulk.bytes(checked(file.metadata(), FILES).len() as usize);
    checked(file.read_exact(bytes), FILES);
    bytes
}

/// What the size of the code is counted from; the rest of this crate is harness.
#[unsafe(export_name = "rushlight_infer")]
#[inline(never)]
fn infer(model: &mut Model<source::Kernels>, inputs: &[Input], outputs: &mut [Output]) -> Result<(), Error> {
    model.run(inputs, outputs)
}

#[unsafe(export_name = "rushlight_prepare")]
#[inline(never)]
fn prepare<'a>(
    plan: &'a Plan<source::Kernels>,
    arena: &'a mut [u8],
) -> Result<Model<'a, source::Kernels>, Error> {
    Model::new(plan, arena)
}

#[cfg(not(feature = "load"))]
mod source {
    use super::*;

    pub type Kernels = &'static dyn Kernel;

    mod baked {
        include!(concat!(env!("RUSHLIGHT_MODEL"), "/model.rs"));
    }

    /// The plan, and the RAM that it takes.
    pub fn plan(_: &Bulk, method: &[u8], stack_bytes: &mut usize) -> (&'static Plan<'static>, usize) {
        let plan = core::hint::black_box(&baked::METHODS).iter().find(|plan| plan.name.as_bytes() == method);
        measure(stack_bytes, || (*checked(plan.ok_or(()), "there is no such method"), 0))
    }
}

#[cfg(feature = "load")]
mod source {
    use core::mem::MaybeUninit;

    use rushlight::{Op, Program, load};

    use super::*;

    pub type Kernels = Op;

    #[unsafe(export_name = "rushlight_load")]
    #[inline(never)]
    fn verify_and_load<'a>(
        file: &'a [u8],
        method: &str,
        memory: &'a mut [MaybeUninit<u8>],
    ) -> Option<Plan<'a, Op>> {
        load::load(&Program::parse(file).ok()?, method, memory).ok()
    }

    /// The plan, and the RAM that it takes.
    pub fn plan(bulk: &Bulk, method: &[u8], stack_bytes: &mut usize) -> (Plan<'static, Op>, usize) {
        const REFUSED: &str = "the device refused the model";
        rushlight_runner::start_heap(bulk);
        let (file, method) = (read(bulk, c"model.pte"), checked(str::from_utf8(method), REFUSED));
        let bytes = checked(load::memory_needed(&checked(Program::parse(file), REFUSED), method), REFUSED);
        let memory = bulk.filled(bytes, MaybeUninit::uninit());
        (checked(measure(stack_bytes, || verify_and_load(file, method, memory)).ok_or(()), REFUSED), bytes)
    }
}

#[inline(never)]
fn serve<K: Kernel>(bulk: &Bulk, plan: &Plan<K>, mut infer: impl FnMut(&[Input], &mut [Output])) {
    let (mut source, mut sink) =
        (checked(File::open(c"inputs.bin"), FILES), checked(File::create(c"outputs.bin"), FILES));
    let buffers = |infos: &[TensorInfo]| -> [&mut [u8]; 32] {
        core::array::from_fn(|index| bulk.bytes(infos.get(index).map_or(0, TensorInfo::bytes)))
    };
    let dtype = |infos: &[TensorInfo], index: usize| infos.get(index).map_or(DType::U8, |info| info.dtype);
    let (mut given, mut results, mut calls) = (buffers(plan.inputs), buffers(plan.outputs), [0; 4]);
    checked(source.read_exact(&mut calls), FILES);
    for _ in 0..u32::from_le_bytes(calls) {
        given.iter_mut().for_each(|bytes| checked(source.read_exact(bytes), FILES));
        let inputs: [_; 32] =
            core::array::from_fn(|index| Input::from_bytes(dtype(plan.inputs, index), given[index]));
        let mut rooms = results.iter_mut();
        let mut outputs: [_; 32] = core::array::from_fn(|index| {
            Output::from_bytes(dtype(plan.outputs, index), rooms.next().map_or(&mut [], |bytes| bytes))
        });
        infer(&inputs[..plan.inputs.len()], &mut outputs[..plan.outputs.len()]);
        results.iter().for_each(|bytes| checked(sink.write_all(bytes), FILES));
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let (bulk, mut stack_bytes) = (Bulk::start(), 0);
    let (plan, plan_bytes) = source::plan(&bulk, read(&bulk, c"method.txt"), &mut stack_bytes);
    let plan: &Plan<_> = core::borrow::Borrow::borrow(&plan);
    let arena = bulk.bytes(plan.arena_bytes);
    let mut model = checked(measure(&mut stack_bytes, || prepare(plan, arena)), "the arena was refused");
    serve(&bulk, plan, |inputs, outputs| {
        checked(measure(&mut stack_bytes, || infer(&mut model, inputs, outputs)), "inference failed");
    });
    let memory = [plan.arena_bytes, plan_bytes + size_of_val(&model), stack_bytes];
    checked(checked(File::create(c"memory.bin"), FILES).write_all(bytemuck::cast_slice(&memory)), FILES);
    semihosting::process::exit(0)
}
