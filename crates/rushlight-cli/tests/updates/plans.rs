//! Plans as they are stored: whole, and from the first release.

use std::path::PathBuf;
use std::{env, fs};

use rushlight::{Isa, Plan};
use rushlight_bake::{AlignedBytes, Op, Optimize, Options};
use rushlight_update::{HEADER_BYTES, Refusal};

use crate::common::checkout;
use rushlight_testbed::{Build, results};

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

/// A stride of zero lets a window be far larger than the memory that it reads.
#[test]
fn a_layer_that_would_run_for_hours_is_refused() {
    let mut build = Build::new("cases/float_max_pool/portable", Options::new(Isa::Dsp)).unwrap();
    for kernel in &mut build.baked.methods[0].kernels {
        if let Op::Pool(pool) = kernel {
            let axis = &mut pool.axes[0];
            (axis.input, axis.output, axis.kernel, pool.input[2], pool.output[2]) =
                (1 << 18, 1 << 12, 1 << 16, 0, 0);
        }
    }
    let body = AlignedBytes::from(&build.baked.update_body(&Default::default()).unwrap()[..]);
    assert!(matches!(build.firmware().verify(&body), Err(Refusal::Slow(_))));
}
