//! A model that is a file on the host, or that something has put in memory.

use core::fmt::Display;
use core::mem::MaybeUninit;
use core::ops::Range;

use heapless::Vec;
use rushlight::load::{Loader, MAX_DATA_FILES, Operators};
use rushlight::self_test::each_case;
use rushlight::{Bundle, DataFile, Plan, Program};
use rushlight_runner::{Bulk, bulk_memory};

use crate::arguments::Arguments;
use crate::files;

/// 0 if the model is a file.
const ADDRESS: usize = rushlight_runner::number(env!("RUSHLIGHT_MODEL_ADDRESS"));

/// A model at an address has a quarter of the bulk memory.
pub fn reserved() -> Range<usize> {
    if ADDRESS == 0 { 0..0 } else { ADDRESS..bulk_memory().end.min(ADDRESS + bulk_memory().len() / 4) }
}

pub struct Source {
    bundle: Option<Bundle<'static>>,
    program: Program<'static>,
    data: Vec<DataFile<'static>, MAX_DATA_FILES>,
}

fn accepted<T>(name: &dyn Display, result: Result<T, impl Display>) -> T {
    result.unwrap_or_else(|error| refuse!("{name}: {error}"))
}

impl Source {
    pub fn find(bulk: &Bulk, arguments: &Arguments) -> Self {
        rushlight_runner::start_heap(bulk);
        let read = |name| files::read(name, |length| bulk.aligned_bytes(length));
        let at_address = format_args!("the model at {ADDRESS:#x}");
        let (name, file): (&dyn Display, _) = match (&arguments.model, ADDRESS) {
            (Some(name), 0) => (name, read(name)),
            (None, 0) => refuse!("name a model with -m"),
            (Some(_), _) => refuse!("this runner takes {at_address}, and no -m"),
            // SAFETY: it is RAM, which `Bulk` was told to leave alone.
            (None, _) => (&at_address, unsafe {
                core::slice::from_raw_parts(core::ptr::with_exposed_provenance(ADDRESS), reserved().len())
            }),
        };
        let bundle = accepted(name, Bundle::parse(file));
        let program = accepted(name, Program::parse(bundle.map_or(file, |bundle| bundle.program)));
        let data = arguments.data.iter().map(|name| accepted(name, DataFile::parse(read(name)))).collect();
        Self { bundle, program, data }
    }

    pub fn plan(&self, bulk: &Bulk, method: Option<&str>) -> &'static Plan<'static> {
        let name = method.or(self.program.default_method().map(|method| method.name())).unwrap_or_default();
        let (loader, what) =
            (Loader { operators: Operators::all(), data: &self.data }, format_args!("the method {name:?}"));
        let memory =
            bulk.filled(accepted(&what, loader.memory_needed(&self.program, name)), MaybeUninit::uninit());
        bulk.keep(accepted(&what, loader.load(&self.program, name, memory)))
    }

    /// How many test cases failed, if it has any.
    pub fn self_test(&self, bulk: &Bulk) -> Option<usize> {
        let (bundle, mut failures) = (self.bundle?, 0);
        bundle.suites().flat_map(|suite| suite.cases()).next()?;
        for suite in bundle.suites() {
            let plan = self.plan(bulk, Some(suite.method()));
            each_case(&suite, &mut crate::checker(bulk, plan, &mut failures))
                .unwrap_or_else(|index| refuse!("test case {index} is corrupt"));
        }
        Some(failures)
    }
}
