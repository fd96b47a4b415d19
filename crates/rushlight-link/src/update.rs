//! Takes an update from a host.

use core::fmt::Write;

use heapless::String;
use rushlight_update::{Page, Refusal};
use rushlight_wire::{Answer, Request, Running};

/// A device's [`Updater`](rushlight_update::Updater), behind its locks.
pub trait Updates {
    fn running(&self) -> Running;
    fn begin(&self, header: &[u8]) -> Result<(), Refusal>;
    fn page(&self, offset: usize) -> Result<Page, Refusal>;
    fn write(&self, offset: usize, bytes: &[u8]) -> Result<(), Refusal>;
    /// Also switches to the new model.
    fn commit(&self) -> Result<(), Refusal>;
}

/// Does nothing unless the request [is for updates](Request::is_for_updates).
pub fn answer(updates: &impl Updates, request: Request, reply: impl FnOnce(Answer)) {
    let done = |()| Answer::Done;
    let result = match request {
        Request::Version => Ok(Answer::Version(updates.running())),
        Request::Begin { header } => updates.begin(header).map(done),
        Request::Page { offset } => updates
            .page(offset as usize)
            .map(|Page { end, checksum }| Answer::Page { end: end as u32, checksum }),
        Request::Upload { offset, bytes } => updates.write(offset as usize, bytes).map(done),
        Request::Commit { version } if version == updates.running().version => Ok(Answer::Done),
        Request::Commit { .. } => updates.commit().map(done),
        _ => return,
    };
    match result {
        Ok(answer) => reply(answer),
        Err(Refusal::NotBegun) => reply(Answer::Closed),
        Err(refusal) => {
            let mut text = String::<160>::new();
            // Its start says enough.
            let _ = write!(text, "{refusal}");
            reply(Answer::Refused(&text))
        }
    }
}
