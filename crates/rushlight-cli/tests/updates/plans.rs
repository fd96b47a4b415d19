//! Plans as they are stored: whole, mutated, and from the first release.

use std::path::PathBuf;
use std::{env, fs, panic};

use rushlight::{Isa, Plan};
use rushlight_bake::{AlignedBytes, Op, Optimize, Options};
use rushlight_update::{HEADER_BYTES, Refusal};

use crate::common::checkout;
use crate::device::{Build, results};

/// Every case under `root` that can be an update.
fn builds(root: PathBuf, options: Options) -> impl Iterator<Item = (PathBuf, Build)> {
    let folders = |parent: PathBuf| {
        fs::read_dir(parent).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir())
    };
    let mut cases: Vec<_> = folders(root).flat_map(folders).collect();
    cases.retain(|case| {
        !case.to_string_lossy().contains("/vgf-")
            && fs::read_dir(case)
                .unwrap()
                .flatten()
                .all(|file| file.path().extension() != Some("ptd".as_ref()))
    });
    cases.sort();
    cases.into_iter().filter_map(move |case| match Build::new(&case, options) {
        Ok(build) => Some((case, build)),
        Err(error) if format!("{error:#}").contains("updates take") => None,
        Err(error) => panic!("{error:#}"),
    })
}

#[test]
fn a_stored_plan_gives_what_the_built_in_one_does() {
    let mut count = 0;
    let corpus = env::var_os("RUSHLIGHT_CORPUS").map(|corpus| PathBuf::from(corpus).join("cases"));
    let roots =
        ["tests/cases", "tests/older-exporter"].map(|root| checkout().join(root)).into_iter().chain(corpus);
    // Baking for size interleaves more layers.
    let ways = [Options::new(Isa::Helium), Options { optimize: Optimize::Size, ..Options::new(Isa::Dsp) }];
    for (case, build) in roots.flat_map(|root| ways.map(|options| builds(root.clone(), options))).flatten() {
        let verified =
            build.firmware().verify(&build.body).unwrap_or_else(|refusal| panic!("{case:?}: {refusal}"));
        assert_eq!(verified.origin, build.baked.origin());
        let [stored, own] = build
            .built_in(|plan| [verified.with_plan(&build.body, plan, &build.kinds, results), results(plan)]);
        let is_random = build.baked.methods[0].kernels.iter().any(|op| matches!(op, Op::Random(_)));
        assert!(stored == own || is_random, "{case:?}");
        count += usize::from(own.is_ok());
    }
    assert!(count > 250, "{count}");
}

/// As if the owner had signed it. A panic includes any overflow, in this profile.
#[test]
fn a_mutated_plan_is_refused_or_runs() {
    let rounds = if env::var_os("RUSHLIGHT_FULL").is_some() { 1000 } else { 60 };
    let (mut draw, mut counts, mut faults) = (fastrand::Rng::with_seed(1), [0; 2], Vec::new());
    for (case, build) in builds(checkout().join("tests/cases"), Options::new(Isa::Helium))
        .filter(|(_, build)| build.body.len() < 40_000)
    {
        let whole: &[u32] = bytemuck::cast_slice(&build.body);
        let after_weights = 8 + whole[0] as usize / 4;
        for _ in 0..rounds {
            let mut body = build.body.clone();
            let words: &mut [u32] = bytemuck::cast_slice_mut(&mut body);
            let first = if draw.u8(..) < 16 { 0 } else { after_weights };
            let at = draw.usize(first..words.len());
            let old = words[at];
            let others = [
                0,
                1,
                3,
                old ^ 1 << draw.u32(..32),
                old.wrapping_add(1),
                old.wrapping_sub(1),
                old / 2,
                1 << draw.u32(..29),
                !0,
            ];
            words[at] = draw.choice(others).unwrap();
            let new = words[at];
            let attempt = || {
                let verified = build.firmware().verify(&body)?;
                let _ = build.built_in(|plan| verified.with_plan(&body, plan, &build.kinds, results));
                Ok::<_, Refusal>(())
            };
            match panic::catch_unwind(panic::AssertUnwindSafe(attempt)) {
                Ok(verdict) => counts[usize::from(verdict.is_ok())] += 1,
                Err(_) => faults.push(format!("{}: word {at} from {old} to {new}", case.display())),
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
    assert!(counts.iter().all(|&count| count > 20 * rounds), "{counts:?}");
    println!("{} refused, {} run", counts[0], counts[1]);
}

/// These files are never made again. Each is named after its case.
#[test]
fn images_in_the_first_format_still_run() {
    let images: Vec<_> = fs::read_dir(checkout().join("tests/slots/format-1"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    assert!(!images.is_empty());
    for path in images {
        let case = checkout()
            .join("tests/cases")
            .join(path.file_stem().unwrap().to_str().unwrap().replace('.', "/"));
        let (build, image) = (
            Build::new(&case, Options::new(Isa::Helium)).unwrap(),
            AlignedBytes::from(&fs::read(&path).unwrap()[..]),
        );
        let mut firmware = build.firmware();
        (firmware.manifest.arena_bytes, firmware.manifest.state_bytes) = (1 << 20, 1 << 20);
        let verified = firmware.check(&image, 0).unwrap_or_else(|refusal| panic!("{path:?}: {refusal}"));
        let stored = |plan: &Plan| verified.with_plan(&image[HEADER_BYTES..], plan, &build.kinds, results);
        assert_eq!(build.built_in(stored), Ok(build.built_in(results).unwrap()), "{path:?}");
    }
}
