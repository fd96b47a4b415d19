//! The Rust API, baked and loaded: state, dynamic shapes, data files, extensions and chosen operators.

mod common;

use std::fs;
use std::mem::MaybeUninit;

use common::checkout;
use rushlight::load::{LoadError, Loader, Operators};
use rushlight::lower::{dtypes_for, operator};
use rushlight::{DType, DataFile, Error, Extension, Input, Isa, Model, Output, Plan, Problem, Program};
use rushlight_bake::{AlignedBytes, Op, Optimize, Options, bake, with_loaded};
use rushlight_cli::job::{Tensor, run_plan};

fn read(path: &str) -> AlignedBytes {
    fs::read(checkout().join("tests").join(path)).unwrap()[..].into()
}

/// Calls `test` with a method's loaded plan and its baked one, each beside that of a second method.
fn each_form(loader: &Loader, file: &[u8], second: &str, test: impl Fn(&Plan, &Plan)) {
    let program = Program::parse(file).unwrap();
    let both = |first: &Plan| {
        with_loaded(loader, &program, second, |second| {
            test(first, second);
            Ok(())
        })
    };
    with_loaded(loader, &program, "forward", both).unwrap();
    let baked =
        bake(loader, &program, Options { isa: Isa::Plain, optimize: Optimize::Speed, int8_io: false })
            .unwrap();
    baked.methods[0].with_plan(&baked.weights, |first| {
        baked.method(second).unwrap().with_plan(&baked.weights, |second| test(first, second))
    });
}

fn dirty_arena() -> AlignedBytes {
    [0x7b; 1024][..].into()
}

fn call<const N: usize>(model: &mut Model, input: [f32; N]) -> Result<[f32; N], Error> {
    let mut output = [0.0; N];
    model.run(&[Input::new(&input)], &mut [Output::new(&mut output)]).map(|()| output)
}

#[test]
fn a_buffer_starts_at_its_initial_value_is_shared_between_methods_and_resets() {
    each_form(&Loader::new(Operators::all()), &read("programs/tally.pte"), "scale", |add, scale| {
        let mut arena = dirty_arena();
        let mut model = Model::new(add, &mut arena).unwrap();
        assert_eq!(
            [call(&mut model, [1.0, 2.0]), call(&mut model, [1.0, 2.0])],
            [Ok([11.0, 22.0]), Ok([12.0, 24.0])]
        );
        model.switch_to(scale).unwrap();
        assert_eq!(call(&mut model, [2.0, 0.5]), Ok([24.0, 12.0]));
        model.switch_to(add).unwrap();
        assert_eq!(call(&mut model, [1.0, 1.0]), Ok([25.0, 13.0]));
        model.reset();
        assert_eq!(call(&mut model, [0.0, 0.0]), Ok([10.0, 20.0]));
        assert!((8..=16).contains(&add.state_bytes()));
    });
}

#[test]
fn a_cancelled_call_leaves_no_buffer_half_updated() {
    each_form(&Loader::new(Operators::all()), &read("programs/tally.pte"), "scale", |add, _| {
        let (mut arena, mut sums) = (dirty_arena(), [0f32; 2]);
        let mut model = Model::new(add, &mut arena).unwrap();
        let mut attempt = |mut allowed: usize| {
            model.reset();
            call(&mut model, [5.0, 5.0]).unwrap();
            let cancels = || allowed.checked_sub(1).map(|left| allowed = left).is_none();
            let result = model.run_cancellable(
                &[Input::new(&[1f32, 2.0])],
                &[],
                &mut [Output::new(&mut sums)],
                cancels,
            );
            (result, call(&mut model, [0.0, 0.0]).unwrap())
        };
        assert!(add.steps.len() > 1 || add.script.is_some());
        let outcomes: Vec<_> = (0..40).map(&mut attempt).collect();
        let cancelled =
            outcomes.iter().take_while(|&&outcome| outcome == (Err(Error::Cancelled), [10.0, 20.0])).count();
        assert!((add.parts()..40).contains(&cancelled), "{outcomes:?}");
        assert!(outcomes[cancelled..].iter().all(|&outcome| outcome == (Ok(()), [16.0, 27.0])));
    });
}

#[test]
fn a_dynamic_batch_takes_any_size_up_to_its_bound() {
    let weights = read("programs/batch.ptd");
    let loader = Loader { operators: Operators::all(), data: &[DataFile::parse(&weights).unwrap()] };
    each_form(&loader, &read("programs/batch.pte"), "forward", |plan, _| {
        let (mut arena, rows, mut sums) =
            (dirty_arena(), [1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 10.0], [0f32; 4]);
        let mut model = Model::new(plan, &mut arena).unwrap();
        for count in [2, 4, 0, 1] {
            sums.fill(-1.0);
            model
                .run_shaped(
                    &[Input::new(&rows[..2 * count])],
                    &[&[count as u32, 2]],
                    &mut [Output::new(&mut sums)],
                )
                .unwrap();
            assert_eq!(model.output(0).unwrap().shape(), [count as u32, 1]);
            assert_eq!(sums[..count], [5.5, 11.5, 17.5, 23.5][..count]);
        }
        assert_eq!(
            model.run_shaped(&[Input::new(&rows)], &[&[5, 2]], &mut [Output::new(&mut sums)]),
            Err(Error::Shape(0))
        );
        // Without shapes, it runs at its largest.
        model.run(&[Input::new(&rows[..8])], &mut [Output::new(&mut sums)]).unwrap();
        assert_eq!(sums[3], 23.5);
    });
}

rushlight::extension!(rushlight_extension_demo_scale_out, |call| {
    let factor = call.number(1)? as f32;
    let ([values], [out]) = call.tensors([0], [2])?;
    let values: &[f32] = bytemuck::cast_slice(values);
    if values[0].is_nan() {
        return Err("it was given NaN".into());
    }
    bytemuck::cast_slice_mut::<_, f32>(out)
        .iter_mut()
        .zip(values)
        .for_each(|(out, value)| *out = value * factor);
    Ok(())
});

rushlight::extension!(rushlight_extension_Offset, |call| {
    let offset = bytemuck::pod_read_unaligned::<f32>(call.payload())
        * f32::from(call.compile_spec(b"times").unwrap()[0]);
    assert!(call.compile_spec(b"other").is_none() && call.tensors([1], [1]).is_err());
    let ([values], [out]) = call.tensors([0], [1])?;
    let values: &[f32] = bytemuck::cast_slice(values);
    bytemuck::cast_slice_mut::<_, f32>(out)
        .iter_mut()
        .zip(values)
        .for_each(|(out, value)| *out = value + offset);
    Ok(())
});

#[test]
fn an_application_adds_its_own_operator_and_delegate() {
    let extensions = &[
        Extension { name: "demo::scale.out", run: rushlight_extension_demo_scale_out },
        Extension { name: "Offset", run: rushlight_extension_Offset },
    ];
    each_form(
        &Loader::new(Operators { extensions, ..Operators::all() }),
        &read("programs/extended.pte"),
        "forward",
        |plan, _| {
            let mut arena = dirty_arena();
            let mut model = Model::new(plan, &mut arena).unwrap();
            assert_eq!(call(&mut model, [1.0, -1.0, 2.0, 0.0]), Ok([3.5, 0.5, 6.5, 0.5]));
            assert_eq!(
                call(&mut model, [f32::NAN; 4]),
                Err(Error::Instruction { index: 0, problem: Problem::Other("it was given NaN") })
            );
        },
    );
}

#[test]
fn a_loader_refuses_what_was_left_out_of_it_by_name() {
    const FLOATS: u32 = dtypes_for(DType::F32);
    let table = const {
        &[
            operator::<FLOATS>("aten::add.out"),
            operator::<FLOATS>("aten::copy_"),
            operator::<FLOATS>("aten::mul.out"),
            operator::<FLOATS>("aten::_to_copy.out"),
        ]
    };
    let (tally, batch, weights) =
        (read("programs/tally.pte"), read("programs/batch.pte"), read("programs/batch.ptd"));
    let refusal = |operators, file: &[u8]| {
        let loader = Loader { operators, data: &[DataFile::parse(&weights).unwrap()] };
        loader.memory_needed(&Program::parse(file).unwrap(), "forward").unwrap_err().to_string()
    };
    let chosen = Operators { table, ..Operators::EMPTY };
    assert!(
        refusal(Operators { table: &table[1..], ..chosen }, &tally)
            .ends_with("does not have:\n  operator aten::add.out")
    );
    assert!(refusal(chosen, &tally).ends_with("it is not supported for int64 in this build"));
    assert!(
        refusal(Operators { scripts: None, ..Operators::all() }, &batch)
            .contains("dynamic shapes, which this build leaves out")
    );
}

#[test]
fn a_model_at_an_unaligned_address_gives_the_same_outputs() {
    let weights = read("programs/batch.ptd");
    let folders = |path| fs::read_dir(path).into_iter().flatten().map(|entry| entry.unwrap().path());
    // An NPU reads its file in place, so there it must be aligned.
    let is_for_cpu =
        |case: &std::path::PathBuf| !case.file_name().unwrap().to_str().unwrap().starts_with("ethos-u");
    let cases = folders(checkout().join("tests/cases"))
        .flat_map(folders)
        .filter(is_for_cpu)
        .map(|case| case.join("model.pte"));
    let programs = ["tally.pte", "batch.pte"].map(|name| checkout().join("tests/programs").join(name));
    let mut compared = 0;
    for (path, file) in cases.chain(programs).filter_map(|path| fs::read(&path).ok().map(|file| (path, file)))
    {
        let outputs_at = |offset: usize| {
            let [file, weights] = [&file[..], &weights]
                .map(|bytes| AlignedBytes::from(&[&[0; 3][..offset], bytes].concat()[..]));
            let (program, data) =
                (Program::parse(&file[offset..]).unwrap(), &[DataFile::parse(&weights[offset..]).unwrap()]);
            let run = |plan: &Plan| {
                // Each byte is small, so that floats are finite.
                let input = |&info: &rushlight::TensorInfo| Tensor {
                    info,
                    bytes: (0..info.bytes()).map(|at| 0x38 + (at * 7 % 9) as u8).collect::<Vec<_>>()[..]
                        .into(),
                };
                run_plan(plan, &[plan.inputs.iter().map(input).collect()], None)
            };
            let outputs = with_loaded(
                &Loader { operators: Operators::all(), data },
                &program,
                program.default_method().unwrap().name(),
                run,
            );
            outputs.unwrap().into_iter().flatten().map(|tensor| tensor.bytes).collect::<Vec<_>>()
        };
        assert!((1..4).all(|offset| outputs_at(offset) == outputs_at(0)), "{}", path.display());
        compared += 1;
    }
    assert!(compared > 150);
}

#[test]
fn any_memory_gives_the_same_plan_or_says_how_much_is_needed() {
    for model in [
        "cases/inverted_residual/cortex-m/model.pte",
        "cases/float_batch_norm/portable/model.pte",
        "programs/tally.pte",
    ] {
        let (file, loader) = (read(model), Loader::new(Operators::all()));
        let program = &Program::parse(&file).unwrap();
        let contents = |plan: &Plan| {
            let kernels: Vec<_> = plan.kernels.iter().map(|&kernel| Op::of(kernel)).collect();
            format!("{kernels:?} {:?} {:?}", plan.steps, plan.constants[1])
        };
        let expected = with_loaded(&loader, program, "forward", |plan| Ok(contents(plan))).unwrap();
        let enough = loader.memory_needed(program, "forward").unwrap();
        for (round, bytes) in (0..enough + 100).step_by(7).chain([enough; 8]).enumerate() {
            let start = round % 8;
            match loader.load(program, "forward", &mut vec![MaybeUninit::new(0xa5); start + bytes][start..]) {
                Ok(plan) => assert_eq!(contents(&plan), expected),
                Err(LoadError::Memory { needed, given }) => {
                    assert!((needed, given) == (enough, bytes) && bytes < enough)
                }
                Err(error) => panic!("{error}"),
            }
        }
    }
}
