//! VGF delegates. They are for Vulkan devices, so they run only on the host, through Arm's ML SDK.

mod contents;
mod delegate;
pub mod listing;
pub mod sdk;
mod worker;

use anyhow::{Result, ensure};
use rushlight::load::{Loader, Operators};
use rushlight::{Extension, Program};

const BACKEND: &str = "VgfBackend";

pub const EMULATED: &str = "VGF runs on Arm's emulation layer over lavapipe: it models results, not timing.";
pub const HOST_ONLY: &str = "it has a VGF delegate, which needs a GPU or NPU with a Vulkan driver, and a \
     microcontroller has neither; export the model for the core or its NPU instead, such as with --target \
     cortex-m55 or --target ethos-u85-256";

/// Whether the program has a VGF delegate that the application does not define itself.
pub fn is_needed(loader: &Loader, program: &Program) -> bool {
    loader.operators.extension(BACKEND, "").is_none()
        && program.methods().any(|method| method.needs().backends().any(|backend| backend == BACKEND))
}

pub fn refuse_for_firmware(loader: &Loader, program: &Program) -> Result<()> {
    ensure!(!is_needed(loader, program), HOST_ONLY);
    Ok(())
}

/// Gives `work` a loader that also has the delegate.
pub fn on_host<T>(loader: &Loader, work: impl FnOnce(&Loader) -> T) -> T {
    let extensions =
        &[loader.operators.extensions, &[Extension { name: BACKEND, run: delegate::run }]].concat();
    work(&Loader { operators: Operators { extensions, ..loader.operators }, ..*loader })
}
