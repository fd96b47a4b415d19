//! A process of its own, since an NPU cannot be uninstalled.

mod common;

use common::checkout;
use std::fs;

use rushlight::load::{Loader, Operators};
use rushlight::{Input, Model, Output, Program};
use rushlight_bake::{AlignedBytes, with_loaded};

#[test]
fn a_job_without_an_npu_is_an_error() {
    let file = fs::read(checkout().join("tests/cases/npu_classifier/ethos-u55/model.pte")).unwrap();
    let file = AlignedBytes::from(&file[..]);
    let error =
        with_loaded(&Loader::new(Operators::all()), &Program::parse(&file).unwrap(), "forward", |plan| {
            let mut arena = AlignedBytes::zeroed(plan.arena_bytes);
            Ok(Model::new(plan, &mut arena)?
                .run(&[Input::new(&[0f32; 192])], &mut [Output::new(&mut [0f32; 5])])?)
        });
    assert_eq!(error.unwrap_err().to_string(), "the model needs an Ethos-U NPU, and none has been installed");
}
