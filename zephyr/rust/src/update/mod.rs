//! Replaces the baked model with a signed one, which then runs from flash: [`begin`], [`write`], [`commit`].
//! Inference goes on meanwhile, and after any refusal. No interrupt may call these.

mod glue;

use rushlight::Model;
use rushlight_update::{Current, Firmware, Manifest, Updater};
pub use rushlight_update::{HEADER_BYTES, Page, Refusal, checksum};

use self::glue::{Partition, log, on_update_stack};
use crate::live::glue::{Lock, Locked};
use crate::model::PLAN;

#[allow(
    unsafe_code,
    dead_code,
    reason = "the host finds the manifest by name, and only a server has state of its own"
)]
pub(crate) mod provided {
    include!(concat!(env!("RUSHLIGHT_BAKED_DIR"), "/update.rs"));
}

struct Instance {
    arena: Option<&'static mut [u8]>,
    current: Option<Current<Partition>>,
    /// The arena holds the current model's state.
    is_started: bool,
}

static INSTANCE: Locked<Instance> =
    Locked::new(Lock::Model, Instance { arena: None, current: None, is_started: false });
static UPDATER: Locked<Option<Updater<Partition>>> = Locked::new(Lock::Update, None);

fn firmware() -> Firmware<'static> {
    // Opaque, so that the linker keeps it for the host.
    let manifest = Manifest::read(core::hint::black_box(&provided::MANIFEST[..])).unwrap_or_default();
    Firmware { manifest, kinds: &provided::KINDS, inputs: PLAN.inputs, outputs: PLAN.outputs }
}

pub(crate) fn with_model<T>(work: impl FnOnce(&mut Model) -> T) -> T {
    INSTANCE.with(|Instance { arena, current, is_started }| {
        let arena =
            arena.get_or_insert_with(|| crate::arena::take_arena().expect("only this takes the arena"));
        let run = |plan: &rushlight::Plan| {
            let mut model = Model::resume(plan, arena).expect("only a plan that fits is taken");
            if !core::mem::replace(is_started, true) {
                model.reset();
            }
            work(&mut model)
        };
        match current {
            Some(current) => current.with_plan(&PLAN, &provided::KINDS, run),
            None => run(&PLAN),
        }
    })
}

/// Waits for any inference, and holds off the next.
fn switch(change: impl FnOnce(&mut Option<Current<Partition>>)) {
    let apply = || {
        INSTANCE.with(|instance| {
            change(&mut instance.current);
            instance.is_started = false;
            instance.current.as_ref().and_then(Current::origin).unwrap_or(crate::model::ORIGIN)
        })
    };
    #[cfg(feature = "server")]
    crate::live::server::with(|server| server.replace_model(apply()));
    #[cfg(not(feature = "server"))]
    apply();
}

fn boot(slots: [Partition; 2]) {
    UPDATER.with(|updater| {
        let refused = |version, refusal| {
            log(format_args!("the stored model of version {version} is passed over: {refusal}"))
        };
        let (current, spare) = on_update_stack(|| rushlight_update::boot(&firmware(), slots, refused));
        switch(|place| *place = Some(current));
        *updater = Some(spare);
    })
}

fn with_updater<T>(work: impl FnOnce(&mut Updater<Partition>) -> Result<T, Refusal>) -> Result<T, Refusal> {
    UPDATER.with(|updater| work(updater.as_mut().ok_or(Refusal::NotBegun)?))
}

/// Of the model that runs.
pub fn version() -> u32 {
    with_updater(|updater| Ok(updater.version())).unwrap_or_else(|_| firmware().manifest.version)
}

/// Takes the first [`HEADER_BYTES`] of a signed model, and checks its signature, its version and its size.
pub fn begin(header: &[u8]) -> Result<(), Refusal> {
    with_updater(|updater| on_update_stack(|| updater.begin(&firmware(), header)))
}

/// What the slot holds from `offset` to the end of its page. A sender that resumes can skip a page that is right.
pub fn page(offset: usize) -> Result<Page, Refusal> {
    with_updater(|updater| updater.page(offset))
}

/// Takes the file's bytes from `offset`: those after the last ones, or from the start of a later page.
pub fn write(offset: usize, bytes: &[u8]) -> Result<(), Refusal> {
    with_updater(|updater| updater.write(offset, bytes))
}

/// Verifies the model and switches to it. Its state starts afresh.
pub fn commit() -> Result<(), Refusal> {
    with_updater(|updater| {
        let committed = on_update_stack(|| updater.commit(&firmware()))?;
        switch(|current| {
            current.iter_mut().zip([committed]).for_each(|(current, committed)| committed.switch(current))
        });
        Ok(())
    })
}

#[cfg(feature = "link")]
pub(crate) struct OverTheLink;

#[cfg(feature = "link")]
impl rushlight_link::update::Updates for OverTheLink {
    fn running(&self) -> rushlight_wire::Running {
        let rushlight::Origin { is_small, int8_io, .. } = crate::model::ORIGIN;
        rushlight_wire::Running { version: version(), is_small, int8_io }
    }

    fn begin(&self, header: &[u8]) -> Result<(), Refusal> {
        begin(header)
    }

    fn page(&self, offset: usize) -> Result<Page, Refusal> {
        page(offset)
    }

    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Refusal> {
        write(offset, bytes)
    }

    fn commit(&self) -> Result<(), Refusal> {
        commit()
    }
}
