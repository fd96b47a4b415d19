//! The baked model, when the application shares it with the link to the host or with the shell.

pub(crate) mod glue;
#[cfg(feature = "link")]
pub mod link;
#[cfg(feature = "server")]
pub(crate) mod server;
#[cfg(feature = "shell")]
mod shell;

use rushlight::{Error, Input, Model, Output, Plan};
pub use rushlight_link::Statistics;
pub use rushlight_wire::Inference;

use self::glue::{Lock, Locked, rushlight_glue_cycles};

#[cfg(feature = "update")]
use crate::update::with_model;

static IS_TAKEN: Locked<bool> = Locked::new(Lock::Model, false);
static STATISTICS: Locked<Statistics> = Locked::new(Lock::Statistics, Statistics::ZERO);

#[cfg(not(feature = "update"))]
fn with_model<T>(work: impl FnOnce(&mut Model<'static>) -> T) -> T {
    static MODEL: Locked<Option<Model>> = Locked::new(Lock::Model, None);
    MODEL.with(|model| {
        work(model.get_or_insert_with(|| crate::arena::baked_model().expect("only this takes the arena")))
    })
}

fn record(result: Result<(u32, f32), Error>, label: Option<u32>, cycles: u32) -> Result<Inference, Error> {
    STATISTICS.with(|statistics| {
        let largest = result.inspect_err(|error| {
            statistics.failures = statistics.failures.wrapping_add(1);
            glue::log_failure(error);
        })?;
        let inference = statistics.add(largest, label, cycles);
        #[cfg(feature = "link")]
        link::offer(&link::Message::Inference(inference));
        Ok(inference)
    })
}

/// Of every call since boot: the application's, the host's and the shell's.
pub fn statistics() -> Statistics {
    STATISTICS.with(|statistics| *statistics)
}

/// The rate of the clock that times inferences.
pub fn cycles_per_second() -> u32 {
    glue::identity().cycles_per_second
}

/// The application's instance of the baked model. A call waits for any that the host or the shell is making.
pub struct LiveModel(());

/// The baked model's default method, ready to run. Only the first call, from Rust or C, gets it.
pub fn baked_model() -> Option<LiveModel> {
    IS_TAKEN.with(|is_taken| !core::mem::replace(is_taken, true)).then_some(LiveModel(()))
}

impl LiveModel {
    /// With updates it is the built-in one, whose tensors they all have.
    pub fn plan(&self) -> &'static Plan<'static> {
        #[cfg(feature = "update")]
        return &crate::model::PLAN;
        #[cfg(not(feature = "update"))]
        with_model(|model| model.plan())
    }

    /// Runs one inference, which is timed, counted and streamed.
    pub fn run(&mut self, inputs: &[Input], outputs: &mut [Output]) -> Result<(), Error> {
        self.classify(inputs, outputs, None).map(drop)
    }

    /// The same, with the true class if that is known. It gives what it streamed.
    pub fn classify(
        &mut self,
        inputs: &[Input],
        outputs: &mut [Output],
        label: Option<u32>,
    ) -> Result<Inference, Error> {
        self.recorded(outputs, label, |model, outputs| model.run(inputs, outputs))
    }

    /// Holds the model while `work` uses it. Calls that are made there are not counted.
    #[cfg(not(feature = "update"))]
    pub fn with<T>(&mut self, work: impl FnOnce(&mut Model<'static>) -> T) -> T {
        with_model(work)
    }

    /// Holds the model while `work` uses it. An update may replace its plan afterwards.
    #[cfg(feature = "update")]
    pub fn with<T>(&mut self, work: impl FnOnce(&mut Model) -> T) -> T {
        with_model(work)
    }

    pub(crate) fn recorded(
        &mut self,
        outputs: &mut [Output],
        label: Option<u32>,
        run: impl FnOnce(&mut Model, &mut [Output]) -> Result<(), Error>,
    ) -> Result<Inference, Error> {
        let (result, cycles) = with_model(|model| {
            let since = rushlight_glue_cycles();
            let result = run(model, outputs);
            let cycles = rushlight_glue_cycles().wrapping_sub(since);
            (result.map(|()| rushlight_link::top_of(model, outputs)), cycles)
        });
        record(result, label, cycles)
    }
}
