//! Runs a model over semihosting. It reads each call's inputs from `inputs.bin`, after the number of
//! calls, and appends its outputs to `outputs.bin`. A tensor there is its shape, then its bytes.
//! `memory.bin` gets the RAM that it all took.
#![no_std]
#![no_main]

use core::ffi::CStr;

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
fn read(bulk: &Bulk, name: &CStr) -> Option<&'static [u8]> {
    let mut file = File::open(name).ok()?;
    let bytes = bulk.aligned_bytes(checked(file.metadata(), FILES).len() as usize);
    checked(file.read_exact(bytes), FILES);
    Some(bytes)
}

/// What the size of the code is counted from; the rest of this crate is harness.
#[unsafe(export_name = "rushlight_infer")]
#[inline(never)]
fn infer(
    model: &mut Model,
    inputs: &[Input],
    shapes: &[&[u32]],
    outputs: &mut [Output],
) -> Result<(), Error> {
    if cfg!(feature = "dynamic") {
        model.run_shaped(inputs, shapes, outputs)
    } else {
        model.run(inputs, outputs)
    }
}

#[unsafe(export_name = "rushlight_prepare")]
#[inline(never)]
fn prepare<'a>(plan: &'a Plan, arena: &'a mut [u8]) -> Result<Model<'a>, Error> {
    Model::new(plan, arena)
}

#[cfg(not(feature = "load"))]
mod source {
    use super::*;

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

    use rushlight::load::{Loader, MAX_DATA_FILES, Operators};
    use rushlight::{DataFile, Program};

    use super::*;

    fn operators() -> Operators<'static> {
        #[cfg(feature = "selected")]
        return include!(concat!(env!("RUSHLIGHT_MODEL"), ".rs"));
        #[cfg(not(feature = "selected"))]
        Operators::all()
    }

    #[unsafe(export_name = "rushlight_load")]
    #[inline(never)]
    fn verify_and_load<'a>(
        loader: &Loader<'a, '_>,
        file: &'a [u8],
        method: &str,
        memory: &'a mut [MaybeUninit<u8>],
    ) -> Option<Plan<'a>> {
        loader.load(&Program::parse(file).ok()?, method, memory).ok()
    }

    /// The plan, and the RAM that it takes. The data files are `a.ptd` and so on.
    pub fn plan(bulk: &Bulk, method: &[u8], stack_bytes: &mut usize) -> (Plan<'static>, usize) {
        const REFUSED: &str = "the device refused the model";
        rushlight_runner::start_heap(bulk);
        let (file, method) =
            (checked(read(bulk, c"model.pte").ok_or(()), FILES), checked(str::from_utf8(method), REFUSED));
        let data = &mut bulk.filled(1, heapless::Vec::<_, MAX_DATA_FILES>::new())[0];
        let read_data =
            |letter| read(bulk, CStr::from_bytes_with_nul(&[letter, b'.', b'p', b't', b'd', 0]).ok()?);
        data.extend(
            (b'a'..)
                .take(MAX_DATA_FILES)
                .map_while(read_data)
                .map(|file| checked(DataFile::parse(file), REFUSED)),
        );
        let loader = Loader { operators: operators(), data };
        let bytes = checked(loader.memory_needed(&checked(Program::parse(file), REFUSED), method), REFUSED);
        let memory = bulk.filled(bytes, MaybeUninit::uninit());
        (
            checked(
                measure(stack_bytes, || verify_and_load(&loader, file, method, memory)).ok_or(()),
                REFUSED,
            ),
            bytes,
        )
    }
}

fn bytes_of(dtype: DType, shape: &[u32]) -> usize {
    shape.iter().product::<u32>() as usize * dtype.size()
}

#[inline(never)]
fn serve(bulk: &Bulk, model: &mut Model, stack_bytes: &mut usize) {
    let (mut source, mut sink) =
        (checked(File::open(c"inputs.bin"), FILES), checked(File::create(c"outputs.bin"), FILES));
    let buffers = |infos: &[TensorInfo]| -> [&mut [u8]; 32] {
        core::array::from_fn(|index| {
            bulk.bytes(infos.get(index).map_or(0, |info| bytes_of(info.dtype, info.shape())))
        })
    };
    let plan = model.plan();
    let (mut given, mut results, mut sizes, mut calls) =
        (buffers(plan.inputs), buffers(plan.outputs), [[1u32; 8]; 32], [0; 4]);
    checked(source.read_exact(&mut calls), FILES);
    for _ in 0..u32::from_le_bytes(calls) {
        let (mut inputs, mut shapes) = ([Input::from_bytes(DType::U8, &[]); 32], [&[][..]; 32]);
        for (index, ((info, room), sizes)) in plan.inputs.iter().zip(&mut given).zip(&mut sizes).enumerate() {
            let shape = checked(sizes.get_mut(..info.shape().len()).ok_or(()), FILES);
            checked(source.read_exact(bytemuck::cast_slice_mut(shape)), FILES);
            let bytes = checked(room.get_mut(..bytes_of(info.dtype, shape)).ok_or(()), FILES);
            checked(source.read_exact(bytes), FILES);
            (inputs[index], shapes[index]) = (Input::from_bytes(info.dtype, bytes), shape);
        }
        let mut rooms = plan.outputs.iter().zip(&mut results);
        let mut outputs: [_; 32] = core::array::from_fn(|_| {
            rooms.next().map_or(Output::from_bytes(DType::U8, &mut []), |(info, room)| {
                Output::from_bytes(info.dtype, room)
            })
        });
        let (count, outputs) = (plan.inputs.len(), &mut outputs[..plan.outputs.len()]);
        let (inputs, shapes) = (&inputs[..count], &shapes[..count]);
        checked(measure(stack_bytes, || infer(model, inputs, shapes, outputs)), "inference failed");
        for (index, (bound, room)) in plan.outputs.iter().zip(&results).enumerate() {
            let info = if cfg!(feature = "dynamic") {
                checked(model.output(index).ok_or(()), FILES)
            } else {
                *bound
            };
            checked(sink.write_all(bytemuck::cast_slice(info.shape())), FILES);
            checked(
                sink.write_all(checked(room.get(..bytes_of(info.dtype, info.shape())).ok_or(()), FILES)),
                FILES,
            );
        }
    }
}

#[cortex_m_rt::entry]
fn main() -> ! {
    let (bulk, mut stack_bytes) = (Bulk::start(), 0);
    #[cfg(feature = "ethos-u")]
    rushlight_runner::npu::install(&bulk);
    let (plan, plan_bytes) =
        source::plan(&bulk, checked(read(&bulk, c"method.txt").ok_or(()), FILES), &mut stack_bytes);
    let plan: &Plan = core::borrow::Borrow::borrow(&plan);
    let arena = bulk.arena(plan.arena_bytes);
    let mut model = checked(measure(&mut stack_bytes, || prepare(plan, arena)), "the arena was refused");
    serve(&bulk, &mut model, &mut stack_bytes);
    let memory = [plan.arena_bytes, plan_bytes + size_of_val(&model), stack_bytes];
    checked(checked(File::create(c"memory.bin"), FILES).write_all(bytemuck::cast_slice(&memory)), FILES);
    semihosting::process::exit(0)
}
