//! The bodies of updates, as if the owner had signed them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rushlight::{Isa, Plan};
use rushlight_bake::{AlignedBytes, Optimize, Options, interface_tensors};
use rushlight_testbed::{Build, checkout};
use rushlight_update::{Firmware, Kind, Manifest, Summary};

use crate::running::{MOST_BYTES, is_quick, is_small, run, seed_of};

static BUILDS: LazyLock<Vec<Build>> = LazyLock::new(|| {
    crate::npu::install();
    let ways = [Options::new(Isa::Helium), Options { optimize: Optimize::Size, ..Options::new(Isa::Dsp) }];
    let mut models = crate::files::paths("pte");
    models.retain(|path| path.starts_with(checkout()) && path.ends_with("model.pte"));
    let builds = models
        .iter()
        .zip(ways.iter().cycle())
        .flat_map(|(path, &way)| Build::new(path.parent().unwrap(), way));
    builds.collect()
});

static KINDS: LazyLock<BTreeMap<&str, Kind>> = LazyLock::new(|| {
    let of_build = |build: &'static Build| build.firmware().manifest.kinds.lines().zip(build.kinds.clone());
    BUILDS.iter().flat_map(of_build).collect()
});

/// The firmware has whatever interface, NPU and kernels the body asks for.
fn verify_and_run(body: &[u8]) -> Option<()> {
    let Summary { isa, npu, memory_mode, interface, kinds, .. } = Summary::read(body).ok()?;
    let known = kinds.lines().filter_map(|name| Some((format!("{name}\n"), *KINDS.get(name)?)));
    let (names, kinds): (String, Vec<_>) = known.unzip();
    let (inputs, outputs) = &interface_tensors(interface)?;
    let [arena_bytes, state_bytes, fast_scratch_bytes] = [MOST_BYTES; 3];
    let sizes = Manifest { arena_bytes, state_bytes, fast_scratch_bytes, ..Manifest::default() };
    let manifest = Manifest { isa, npu, memory_mode, interface, kinds: &names, ..sizes };
    let built_in = Some(Plan { inputs, outputs, ..Plan::EMPTY }).filter(is_small)?;
    let verified = Firmware { manifest, kinds: &kinds, inputs, outputs }.verify(body);
    verified.map_err(|refusal| refusal.to_string()).ok()?.with_plan(body, &built_in, &kinds, |plan| {
        let mut is_slow = false;
        for step in plan.steps {
            plan.stored?.lend(step.kernel, &mut |kernel| is_slow |= !is_quick(kernel));
        }
        (!is_slow).then(|| _ = run(plan, seed_of(body)))
    })
}

pub fn body(input: &[u8]) -> bool {
    verify_and_run(&AlignedBytes::from(input)).is_some()
}

pub fn bodies() -> Vec<Vec<u8>> {
    BUILDS.iter().map(|build| build.body.to_vec()).collect()
}
