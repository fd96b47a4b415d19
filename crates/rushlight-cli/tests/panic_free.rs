//! Links baked models against a panic handler that cannot be linked.

mod common;

use common::{assert_says, checkout};
use rushlight_cli::cores::Core;
use rushlight_cli::files::FileArgs;

fn link(model: &str, core: &str, options: &[&str]) -> anyhow::Result<()> {
    let files = FileArgs { model: Some(checkout().join("tests").join(model)), data: Vec::new() };
    rushlight_cli::firmware::link_panic_free(&files.read()?, Core::named(core).unwrap(), options)
}

/// The benchmarks do this for each of their models.
#[test]
fn baked_models_have_no_path_to_a_panic() {
    for case in ["inverted_residual/cortex-m", "float_conv_transposed/portable"] {
        for core in ["cortex-m55", "cortex-m4"] {
            let linked = link(&format!("cases/{case}/model.pte"), core, &[]);
            linked.unwrap_or_else(|error| panic!("{case} on {core}: {error:#}"));
        }
    }
}

#[test]
fn a_path_to_a_panic_fails_the_link() {
    let checking = ["--config", "profile.release.overflow-checks=true"];
    let error = link("programs/tally.pte", "cortex-m55", &checking).unwrap_err();
    assert_says(&format!("{error:#}"), &["rushlight_can_panic"]);
}
