//! Links baked models against a panic handler that cannot be linked.

mod common;

use std::env;
use std::path::{Path, PathBuf};

use common::{assert_says, checkout};
use rushlight_bake::{Options, bake};
use rushlight_cli::cores::Core;
use rushlight_cli::files::{Extensions, FileArgs};
use rushlight_cli::firmware::Firmware;

fn link(case: &Path, core: &str) -> anyhow::Result<()> {
    let (core, files) =
        (Core::named(core).unwrap(), FileArgs { model: Some(case.join("model.pte")), data: Vec::new() });
    files.read()?.with(&Extensions::default(), |loader, program| {
        Firmware::PanicFree(&bake(loader, program, Options::new(core.isa))?).cargo(core, &["build"], None)
    })
}

/// Without the corpus, our own cases have the kernels of its benchmark models.
#[test]
fn the_benchmark_models_have_no_path_to_a_panic() {
    let own =
        ["older-exporter/ds_cnn", "cases/inverted_residual"].map(|case| checkout().join("tests").join(case));
    let corpus = env::var_os("RUSHLIGHT_CORPUS").map(PathBuf::from).into_iter().flat_map(|corpus| {
        ["ds_cnn", "resnet8", "mobilenet_v1_025", "mobilenet_v2", "autoencoder"]
            .map(|name| corpus.join("cases").join(name))
    });
    for case in own.into_iter().chain(corpus) {
        for core in ["cortex-m55", "cortex-m4"] {
            link(&case.join("cortex-m"), core).unwrap_or_else(|error| panic!("{core}: {error:#}"));
        }
    }
}

/// A float convolution divides by sizes that only lowering has checked.
#[test]
fn a_path_to_a_panic_fails_the_link() {
    let error =
        link(&checkout().join("tests/cases/float_conv_transposed/portable"), "cortex-m55").unwrap_err();
    assert_says(&format!("{error:#}"), &["rushlight_can_panic"]);
}
