//! A model that is part of the image.

use core::ops::Range;

use rushlight::Plan;
use rushlight_runner::Bulk;

use crate::arguments::Arguments;

mod baked {
    include!(concat!(env!("RUSHLIGHT_MODEL"), "/model.rs"));
}

pub fn reserved() -> Range<usize> {
    0..0
}

pub struct Source;

impl Source {
    pub fn find(_: &Bulk, arguments: &Arguments) -> Self {
        if arguments.model.is_some() || !arguments.data.is_empty() {
            refuse!("this runner has its model baked in, so it takes no -m or --data");
        }
        Self
    }

    pub fn plan(&self, _: &Bulk, method: Option<&str>) -> &'static Plan<'static> {
        let name = method.unwrap_or(baked::PLAN.name);
        baked::METHODS
            .iter()
            .find(|plan| plan.name == name)
            .unwrap_or_else(|| refuse!("there is no method {name:?}"))
    }

    /// How many test cases failed, if it has any.
    #[cfg(feature = "self-test")]
    pub fn self_test(&self, bulk: &Bulk) -> Option<usize> {
        #[allow(dead_code)]
        mod cases {
            include!(concat!(env!("RUSHLIGHT_MODEL"), "/self_test.rs"));
        }
        let mut failures = 0;
        for (plan, suite) in baked::METHODS.iter().zip(cases::SUITES) {
            suite.iter().copied().for_each(crate::checker(bulk, plan, &mut failures));
        }
        Some(failures)
    }

    #[cfg(not(feature = "self-test"))]
    pub fn self_test(&self, _: &Bulk) -> Option<usize> {
        None
    }
}
