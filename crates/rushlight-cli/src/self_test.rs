//! Runs a bundle's own test cases.

use anyhow::{Context, Result, anyhow, ensure};
use rushlight::Model;
use rushlight::self_test::{each_case, room_bytes};
use rushlight_bake::AlignedBytes;
use rushlight_pte::Bundle;

use crate::cores::Place;
use crate::firmware::{Firmware, Source};
use crate::job::Job;
use crate::npu;
use crate::session::Session;

pub fn run(mut job: Job, bundle: &Bundle, place: Place) -> Result<()> {
    ensure!(
        bundle.suites().any(|suite| suite.cases().next().is_some()),
        "the bundle has no test cases; give inputs with -i"
    );
    let Place::Core(core) = place else { return on_host(&mut job, bundle) };
    let source = match &job.baked {
        Some(baked) => Source::Baked(baked, Some(bundle)),
        None => Source::Semihosting,
    };
    let session = Session::new(core, Firmware::Standalone(source), job.npu)?;
    let mut arguments = Vec::new();
    if job.baked.is_none() {
        std::fs::write(session.file("model.bpte"), &**job.files.program.whole())?;
        arguments.extend(["-m".into(), "model.bpte".into()]);
        arguments.extend(session.add_data(&job.files)?.into_iter().flat_map(|name| ["--data".into(), name]));
    }
    let status = session.command(&arguments)?.status().context("cannot start the simulator")?;
    ensure!(status.success(), "the bundle has not passed on {}", core.name);
    Ok(())
}

fn on_host(job: &mut Job, bundle: &Bundle) -> Result<()> {
    npu::install_simulator();
    let mut failures = 0;
    for suite in bundle.suites() {
        job.method = suite.method().into();
        job.with_plan(|plan| {
            let [mut arena, mut room] = [plan.arena_bytes, room_bytes(plan)].map(AlignedBytes::zeroed);
            let mut model = Model::new(plan, &mut arena)?;
            let read = each_case(&suite, &mut |case| {
                let mut log = String::new();
                failures += usize::from(case.check(&mut model, &mut room, &mut log) != Ok(true));
                print!("{log}");
            });
            read.map_err(|index| anyhow!("test case {index} is corrupt"))
        })
        .with_context(|| format!("cannot test the method {:?}", job.method))?;
    }
    ensure!(failures == 0, "{failures} of the bundle's test cases failed");
    Ok(())
}
