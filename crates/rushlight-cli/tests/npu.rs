//! The Ethos-U delegate through the Rust API: its memory, its state, its faults and its refusals.

mod common;

use common::checkout;
use std::cell::Cell;
use std::{fs, thread};

use rushlight::ethosu::payload::{FAST_SCRATCH, SCRATCH, STATE, WEIGHTS};
use rushlight::ethosu::{self, Fault, Job, Npu, Region};
use rushlight::kernels::NpuJob;
use rushlight::load::{Loader, NpuChoice, Operators, npu_payload};
use rushlight::{Error, Input, Isa, Model, Output, Plan, Program};
use rushlight_bake::{AlignedBytes, Op, Optimize, Options, bake, with_loaded};
use rushlight_cli::npu::Simulator;

const OPTIONS: Options = Options { isa: Isa::Helium, optimize: Optimize::Speed, int8_io: false };

thread_local! {
    /// What this thread's next job fails with.
    static FAULT: Cell<Option<Fault>> = const { Cell::new(None) };
}

/// Holds each job to what a driver relies on.
struct Strict;

impl Npu for Strict {
    fn run(&self, job: &Job) -> Result<(), Fault> {
        let Region::ReadOnly(weights) = job.regions[WEIGHTS] else { panic!("the weights are writable") };
        assert!([job.actions, weights].iter().all(|bytes| bytes.as_ptr().addr().is_multiple_of(16)));
        assert_eq!(job.regions[FAST_SCRATCH].size(), 0);
        for region in [SCRATCH, STATE] {
            if let Region::Writable(bytes) = job.regions[region] {
                assert!(bytes.as_ptr().addr().is_multiple_of(NpuJob::ALIGNMENT));
            }
        }
        assert!(job.regions[SCRATCH].size().is_multiple_of(NpuJob::ALIGNMENT));
        FAULT.take().map_or_else(|| Simulator.run(job), Err)
    }
}

fn read(case: &str) -> AlignedBytes {
    fs::read(checkout().join("tests/cases").join(case).join("model.pte")).unwrap()[..].into()
}

/// Calls `test` with the loaded plan, and then with the baked one.
fn each_form(case: &str, test: impl Fn(&Plan, bool)) {
    static INSTALL: std::sync::Once = std::sync::Once::new();
    INSTALL.call_once(|| assert!(ethosu::install(&Strict) && !ethosu::install(&Simulator)));
    let (file, loader) = (read(case), Loader::new(Operators::all()));
    let program = Program::parse(&file).unwrap();
    let loaded = |plan: &Plan| {
        test(plan, false);
        Ok(())
    };
    with_loaded(&loader, &program, "forward", loaded).unwrap();
    let baked = bake(&loader, &program, OPTIONS).unwrap();
    baked.methods[0].with_plan(&baked.weights, |plan| test(plan, true));
}

fn dirty_arena(plan: &Plan) -> AlignedBytes {
    vec![0x7b; plan.arena_bytes][..].into()
}

fn call(model: &mut Model) -> Result<Vec<Vec<u8>>, Error> {
    let plan = model.plan();
    // Each byte is small, so that floats are finite.
    let bytes = |len: usize| {
        AlignedBytes::from(&(0..len).map(|at| 0x38 + (at * 7 % 9) as u8).collect::<Vec<_>>()[..])
    };
    let [given, mut rooms] = [plan.inputs, plan.outputs]
        .map(|infos| infos.iter().map(|info| bytes(info.bytes())).collect::<Vec<_>>());
    let inputs: Vec<_> =
        plan.inputs.iter().zip(&given).map(|(info, bytes)| Input::from_bytes(info.dtype, bytes)).collect();
    let outputs =
        plan.outputs.iter().zip(&mut rooms).map(|(info, room)| Output::from_bytes(info.dtype, room));
    model.run(&inputs, &mut outputs.collect::<Vec<_>>())?;
    Ok(rooms.iter().map(|room| room.to_vec()).collect())
}

fn names(plan: &Plan) -> Vec<&'static str> {
    plan.steps.iter().map(|step| Op::of(plan.kernels[usize::from(step.kernel)]).name()).collect()
}

#[test]
fn a_fully_delegated_model_copies_nothing_and_needs_only_the_scratch() {
    for flow in ["ethos-u55", "ethos-u65", "ethos-u85"] {
        let case = format!("npu_classifier/{flow}");
        let file = read(&case);
        let delegate = Program::parse(&file).unwrap().default_method().unwrap().delegates().next().unwrap();
        let scratch_bytes = npu_payload(&delegate, &[]).unwrap().scratch_bytes as usize;
        each_form(&case, |plan, _| {
            assert_eq!(names(plan), ["Quantize", "NpuJob", "Dequantize"]);
            let [quantize, job, dequantize] = plan.steps else { unreachable!() };
            assert!(job.write.contains(&quantize.write) && job.write.contains(&dequantize.reads[0]));
            assert_eq!(plan.arena_bytes, scratch_bytes.next_multiple_of(NpuJob::ALIGNMENT));
            // Only this flow has a Dedicated_Sram mode.
            assert_eq!(plan.fast_scratch_bytes() > 0, flow == "ethos-u65");
        });
    }
}

#[test]
fn the_operators_between_partitions_use_the_jobs_own_memory() {
    // The delegate's jobs, and its copies.
    let counts = |plan: &Plan| {
        let steps = || plan.steps.iter().zip(names(plan));
        let jobs: Vec<_> =
            steps().filter(|(_, name)| *name == "NpuJob").map(|(step, _)| step.instruction).collect();
        (jobs.len(), steps().filter(|(step, _)| jobs.contains(&step.instruction)).count() - jobs.len())
    };
    each_form("npu_tensors/ethos-u85", |plan, _| assert_eq!(counts(plan), (1, 0)));
    each_form("npu_buffer/ethos-u55", |plan, is_baked| assert!(!is_baked || counts(plan) == (2, 0)));
    // Both jobs need one tensor. Loaded jobs share their scratch, so there an early input must wait outside too.
    each_form("npu_partitions/ethos-u55", |plan, is_baked| {
        assert_eq!(counts(plan), (2, if is_baked { 1 } else { 3 }))
    });
    // A loaded script has no steps to count, but baking takes its places as they are.
    each_form("npu_branch/ethos-u55", |plan, is_baked| {
        assert!(plan.script.is_some());
        assert_eq!(counts(plan), (if is_baked { 2 } else { 0 }, 0));
    });
}

#[test]
fn the_npus_state_is_kept_between_calls_and_can_be_reset() {
    each_form("npu_state/ethos-u55-int8", |plan, _| {
        let mut arena = dirty_arena(plan);
        let mut model = Model::new(plan, &mut arena).unwrap();
        let (first, second) = (call(&mut model).unwrap(), call(&mut model).unwrap());
        assert_ne!(first, second);
        model.reset();
        assert_eq!([call(&mut model).unwrap(), call(&mut model).unwrap()], [first, second]);
        let job = plan.steps.iter().find(|step| step.scratch.len > 0).unwrap();
        assert!(job.scratch.span().end <= plan.state_bytes() && plan.state_bytes() <= job.write.span().start);
    });
}

#[test]
fn a_fault_reaches_its_own_thread_and_the_next_call_succeeds() {
    for case in ["npu_partitions/ethos-u65", "npu_branch/ethos-u55"] {
        each_form(case, |plan, _| {
            let work = |position| {
                let mut arena = dirty_arena(plan);
                let mut model = Model::new(plan, &mut arena).unwrap();
                let expected = call(&mut model).unwrap();
                for fault in [Fault::Stopped { status: 4, position }, Fault::TimedOut { status: 1, position }]
                {
                    FAULT.set(Some(fault));
                    assert_eq!(call(&mut model), Err(Error::Npu(fault)));
                    assert_eq!(call(&mut model).unwrap(), expected);
                }
            };
            thread::scope(|scope| {
                [8, 16].into_iter().for_each(|position| _ = scope.spawn(move || work(position)))
            });
        });
    }
}

#[test]
fn an_arena_off_a_cache_line_is_refused() {
    each_form("npu_classifier/ethos-u55", |plan, _| {
        let mut arena = AlignedBytes::zeroed(plan.arena_bytes + 16);
        let error = call(&mut Model::new(plan, &mut arena[16..]).unwrap()).unwrap_err();
        assert_eq!(error.to_string(), "the arena is not aligned to 32 bytes, as the NPU needs");
    });
}

/// Why a file is refused, which is the same loaded and baked.
fn refusal(file: &[u8], npu: NpuChoice) -> String {
    let (program, loader) =
        (Program::parse(file).unwrap(), Loader::new(Operators { npu, ..Operators::all() }));
    let loaded = with_loaded(&loader, &program, "forward", |_| Ok(())).unwrap_err().to_string();
    assert_eq!(bake(&loader, &program, OPTIONS).err().unwrap().to_string(), loaded);
    let (context, reason) = loaded.split_once(" cannot run: ").unwrap();
    assert!(context.starts_with("the Ethos-U delegate (instruction "), "{loaded}");
    reason.into()
}

#[test]
fn a_model_for_another_npu_is_refused_with_both_sides_named() {
    let only = |name, memory_mode| NpuChoice::Only {
        variant: ethosu::Variant::try_from(name).unwrap(),
        memory_mode,
    };
    for case in ["npu_classifier/ethos-u55", "npu_branch/ethos-u55"] {
        let file = read(case);
        for (choice, ending) in [
            (NpuChoice::None, "ethos-u55-128, and this build has no NPU"),
            (only("ethos-u55-64", None), "ethos-u55-128, and this build is for ethos-u55-64"),
            (
                only("ethos-u85-128", Some("Shared_Sram")),
                "ethos-u55-128, and this build is for ethos-u85-128",
            ),
            (
                only("ethos-u55-128", Some("Sram_Only")),
                "the memory mode Shared_Sram, and this build is for Sram_Only",
            ),
        ] {
            assert_eq!(refusal(&file, choice), format!("it was compiled for {ending}"));
        }
        let operators = Operators { npu: only("ethos-u55-128", Some("Shared_Sram")), ..Operators::all() };
        assert!(bake(&Loader::new(operators), &Program::parse(&file).unwrap(), OPTIONS).is_ok());
    }
}

#[test]
fn a_damaged_payload_or_stream_is_refused_before_it_runs() {
    let file = read("npu_state/ethos-u55-int8");
    let find = |from: usize, bytes: &[u8]| {
        from + file[from..].windows(bytes.len()).position(|each| each == bytes).unwrap()
    };
    let start = find(0, b"vela_bin_stream");
    let header = |name: &str| find(start, format!("{name}\0").as_bytes());
    let data = |name| header(name) + 32;
    // The transfer that keeps the state sets its target's region to 5.
    let target_region = find(data("cmd_data"), &[0x31, 1, 5, 0]) + 2;
    let port = |table, field: usize| data(table) + 4 + 4 * field;
    let damages: [(usize, &[u8], &str); 16] = [
        (start, b"x", "its payload is not Vela's"),
        (header("weight_data") + 18, &[1], "its payload is cut short"),
        (header("inputs"), b"\x1b", "a block \"\\x1bnputs\" that is unknown"),
        (header("outputs"), b"inputs\0", "a block \"inputs\" that is unknown, repeated"),
        (header("weight_data") + 20, &[1], "its block \"weight_data\" is in a .ptd file"),
        (header("scratch_size") + 16, &[3], "a size in its payload is not a word"),
        (data("persistent_size"), &[16], "the initial value of its state has the wrong size"),
        (data("inputs"), &[2], "a table of its tensors has the wrong length"),
        (port("outputs", 7) + 2, &[1], "one of its tensors lies outside its scratch"),
        (port("outputs", 8), &[4], "one of its tensors is in a region of its own"),
        (port("inputs", 5), &[1], "does not have the size that Vela compiled for"),
        (data("cmd_data"), b"x", "driver actions are not Vela's"),
        (data("cmd_data") + 32, &[0xff, 0], "at byte 0 of the command stream"),
        (target_region, &[0], "its command stream writes to its weights"),
        (target_region, &[3], "its command stream reaches byte 256 of region 3, which has 0"),
        (target_region + 14, &[16], "its command stream reaches byte 272 of region 5, which has 256"),
    ];
    for (at, bytes, expected) in damages {
        let mut damaged = file.clone();
        damaged[at..][..bytes.len()].copy_from_slice(bytes);
        let reason = refusal(&damaged, NpuChoice::Any);
        assert!(reason.contains(expected), "{reason:?} lacks {expected:?}");
    }
    let shifted = AlignedBytes::from(&[&[0; 4], &file[..]].concat()[..]);
    assert!(refusal(&shifted[4..], NpuChoice::Any).ends_with("place each file at a multiple of 16"));
}
