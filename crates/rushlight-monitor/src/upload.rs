//! Sends a signed image to a board, and carries on from wherever an earlier attempt stopped.

use std::ops::Range;

use anyhow::{Result, bail};
use rushlight_update::{HEADER_BYTES, Header, checksum};
use rushlight_wire::{Answer, MAX_CHUNK_BYTES, Request, Running};

use crate::board::{Channel, Closed, Greeting};
use crate::link::LinkArgs;

const MAX_RESETS: usize = 5;

/// A board that takes updates.
pub struct Receiver {
    channel: Channel,
    pub greeting: Greeting,
    pub running: Running,
}

impl Receiver {
    pub fn connect(args: &LinkArgs) -> Result<Self> {
        let (mut channel, greeting) = Channel::connect(args)?;
        let running = channel.ask(Request::Version, |answer| {
            if let Answer::Version(running) = answer { Some(running) } else { None }
        })?;
        Ok(Self { channel, greeting, running })
    }

    /// The page at `start`, and whether the board has its bytes already.
    fn page(&mut self, image: &[u8], start: usize) -> Result<(Range<usize>, bool)> {
        self.channel.ask(Request::Page { offset: start as u32 }, |answer| {
            let Answer::Page { end, checksum: theirs } = answer else { return None };
            let bytes = image.get(start..end as usize).filter(|bytes| !bytes.is_empty())?;
            Some((start..end as usize, checksum(bytes) == theirs))
        })
    }

    fn attempt(&mut self, image: &[u8], sent: &mut usize, progress: &mut dyn FnMut(usize)) -> Result<()> {
        let version = Header::read(image)?.version;
        self.channel.order(Request::Begin { header: &image[..HEADER_BYTES] })?;
        let mut next = Some(self.page(image, HEADER_BYTES)?);
        while let Some((page, is_there)) = next {
            next = (page.end < image.len()).then(|| self.page(image, page.end)).transpose()?;
            // The last page before a gap may have lost its power as it was written, and only seem right.
            if !(is_there && next.as_ref().is_some_and(|(_, is_there)| *is_there)) {
                for (offset, bytes) in
                    page.clone().step_by(MAX_CHUNK_BYTES).zip(image[page.clone()].chunks(MAX_CHUNK_BYTES))
                {
                    self.channel.order(Request::Upload { offset: offset as u32, bytes })?;
                    *sent += bytes.len();
                    progress(offset + bytes.len());
                }
            }
            progress(page.end);
        }
        self.channel.order(Request::Commit { version })
    }

    /// Tells `progress` how much of the image the board has. Gives how many bytes had to be sent.
    pub fn upload(&mut self, image: &[u8], progress: &mut dyn FnMut(usize)) -> Result<usize> {
        let mut sent = HEADER_BYTES;
        for _ in 0..MAX_RESETS {
            match self.attempt(image, &mut sent, progress) {
                Err(error) if error.is::<Closed>() => eprintln!("the board was reset; resuming"),
                result => return result.map(|()| sent),
            }
        }
        bail!("the board was reset {MAX_RESETS} times; upload again to resume")
    }
}
