use rushlight_bake::{Isa, Options, bake_for_cargo};

fn main() -> anyhow::Result<()> {
    // The kernels are those of the `rushlight` crate's feature. Any others fail the build.
    bake_for_cargo("digits.pte", "digits", Options::new(Isa::Dsp))
}
