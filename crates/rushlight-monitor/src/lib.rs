//! The host's side of the link to a device: it watches the stream, and runs the device's model.

mod board;
mod firmware;
mod gdb;
mod latency;
mod link;
mod monitor;
mod printer;
mod probe;
mod qemu;
mod rtt;
mod serial;
mod upload;

pub use board::{Board, Channel, Greeting, Ran};
pub use firmware::Firmware;
pub use latency::Latencies;
pub use link::LinkArgs;
pub use monitor::{Args, run, run_to};
use rushlight_wire::{Error, VERSION};
pub use upload::Receiver;

/// Any other fault spoils only its own frame.
fn refuse_other_versions(fault: Error) -> anyhow::Result<()> {
    let Error::Version(version) = fault else { return Ok(()) };
    anyhow::bail!(
        "the device speaks version {version} of the wire format and this command version {VERSION}; use the \
         rushlight that the firmware was built with"
    )
}
