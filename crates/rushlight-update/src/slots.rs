//! Two slots in flash. An update touches only the one that is not running, and its header goes in last. At any
//! moment the highest version that passes every check is whole, and that is the one that boots.

use core::mem;

use rushlight::{Origin, Plan};

use crate::{Firmware, HEADER_BYTES, Header, Kind, Refusal, Verified};

/// Flash is written in blocks of this size, at multiples of it.
pub const BLOCK_BYTES: usize = 32;

/// A partition that the core can read in place. Errors are the platform's own numbers.
pub trait Slot {
    fn bytes(&self) -> &[u8];
    /// Where the page that holds `offset` lies.
    fn page(&self, offset: usize) -> core::ops::Range<usize>;
    fn erase(&mut self, page: core::ops::Range<usize>) -> Result<(), i32>;
    fn write(&mut self, offset: usize, block: &[u8; BLOCK_BYTES]) -> Result<(), i32>;
}

/// The model that runs: the one in its slot, or else the built-in one.
pub struct Current<S> {
    slot: S,
    model: Option<Verified>,
}

impl<S: Slot> Current<S> {
    /// `None` for the built-in model.
    pub fn origin(&self) -> Option<Origin> {
        self.model.as_ref().map(|model| model.origin)
    }

    pub fn with_plan<T>(&self, built_in: &Plan, kinds: &[Kind], work: impl FnOnce(&Plan) -> T) -> T {
        let body = self.slot.bytes().get(HEADER_BYTES..).unwrap_or_default();
        match &self.model {
            Some(model) => model.with_plan(body, built_in, kinds, work),
            None => work(built_in),
        }
    }
}

/// Finds the newest model that the firmware can run. `refused` hears of any newer one, by its version.
pub fn boot<S: Slot>(
    firmware: &Firmware,
    mut slots: [S; 2],
    mut refused: impl FnMut(u32, Refusal),
) -> (Current<S>, Updater<S>) {
    let (mut running, mut model) = (firmware.manifest.version, None);
    let claimed = |slot: &S| match Header::read(slot.bytes()) {
        Ok(header) => header.version,
        Err(Refusal::Format(_)) => u32::MAX,
        Err(_) => 0,
    };
    if claimed(&slots[0]) < claimed(&slots[1]) {
        slots.reverse();
    }
    for _ in 0..2 {
        let version = claimed(&slots[0]);
        if version > running {
            match firmware.check(slots[0].bytes(), running) {
                Ok(verified) => {
                    (running, model) = (version, Some(verified));
                    break;
                }
                Err(refusal) => refused(version, refusal),
            }
        }
        slots.reverse();
    }
    let [slot, spare] = slots;
    (Current { slot, model }, Updater { spare, running, transfer: None })
}

struct Transfer {
    header: Header,
    /// The next byte that is due. Those since the last whole block wait in `block`.
    next: usize,
    block: [u8; BLOCK_BYTES],
    /// The flash from the last whole block up to here is erased.
    erased_to: usize,
}

/// Receives images in the spare slot. Making a call twice does no harm, so a transport can repeat one.
pub struct Updater<S> {
    spare: S,
    running: u32,
    transfer: Option<Transfer>,
}

/// What the spare slot holds from some offset to the end of its page, or of the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Page {
    pub end: usize,
    pub checksum: u32,
}

/// CRC-32, as zlib's.
pub fn checksum(bytes: &[u8]) -> u32 {
    crc::Crc::<u32, crc::NoTable>::new(&crc::CRC_32_ISO_HDLC).checksum(bytes)
}

impl Transfer {
    fn erase_to(&mut self, slot: &mut impl Slot, end: usize) -> Result<(), i32> {
        while self.erased_to < end {
            let page = slot.page(self.erased_to);
            slot.erase(page.clone())?;
            self.erased_to = page.end.max(self.erased_to + 1);
        }
        Ok(())
    }

    fn append(&mut self, slot: &mut impl Slot, bytes: &[u8]) -> Result<(), i32> {
        for &byte in bytes {
            self.block[self.next % BLOCK_BYTES] = byte;
            self.next += 1;
            if self.next.is_multiple_of(BLOCK_BYTES) {
                self.erase_to(slot, self.next)?;
                slot.write(self.next - BLOCK_BYTES, &self.block)?;
            }
        }
        Ok(())
    }
}

impl<S: Slot> Updater<S> {
    /// Of the model that runs.
    pub fn version(&self) -> u32 {
        self.running
    }

    /// Takes an image's first [`HEADER_BYTES`]. Nothing is erased unless the owner signed them.
    pub fn begin(&mut self, firmware: &Firmware, header: &[u8]) -> Result<(), Refusal> {
        let header = Header::read(header)?;
        header.accept(&firmware.manifest.key, self.running, self.spare.bytes().len())?;
        self.transfer = None;
        let mut transfer = Transfer { header, next: HEADER_BYTES, block: [0; _], erased_to: 0 };
        transfer.erase_to(&mut self.spare, HEADER_BYTES).map_err(Refusal::Flash)?;
        self.transfer = Some(transfer);
        Ok(())
    }

    /// Lets a sender skip the pages that an earlier attempt left.
    pub fn page(&self, offset: usize) -> Result<Page, Refusal> {
        let total = self.transfer.as_ref().ok_or(Refusal::NotBegun)?.header.bytes as usize;
        let rest = self
            .spare
            .bytes()
            .get(offset..total)
            .filter(|rest| !rest.is_empty())
            .ok_or(Refusal::PastTheEnd(total))?;
        let bytes = rest.get(..self.spare.page(offset).end.saturating_sub(offset)).unwrap_or(rest);
        Ok(Page { end: offset + bytes.len(), checksum: checksum(bytes) })
    }

    /// Takes any number of the image's bytes: those after the last ones, or those from the start of a later page.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<(), Refusal> {
        let transfer = self.transfer.as_mut().ok_or(Refusal::NotBegun)?;
        let total = transfer.header.bytes as usize;
        let end =
            offset.checked_add(bytes.len()).filter(|&end| end <= total).ok_or(Refusal::PastTheEnd(total))?;
        if end == transfer.next || bytes.is_empty() {
            return Ok(());
        }
        if offset != transfer.next {
            if offset < transfer.next || self.spare.page(offset).start != offset {
                return Err(Refusal::Order { given: offset, expected: transfer.next });
            }
            (transfer.next, transfer.erased_to) = (offset, offset);
        }
        let result = transfer.append(&mut self.spare, bytes);
        result.inspect_err(|_| self.transfer = None).map_err(Refusal::Flash)
    }

    /// Verifies what was written, and then makes it the model that boots.
    pub fn commit(&mut self, firmware: &Firmware) -> Result<Committed<'_, S>, Refusal> {
        let header = self.transfer.as_ref().ok_or(Refusal::NotBegun)?.header;
        let model = firmware.verify(header.body(self.spare.bytes())?)?;
        self.transfer = None;
        let bytes = bytemuck::bytes_of(&header);
        // Backwards, so that the magic number is not there before the rest.
        for (index, block) in bytes.as_chunks().0.iter().enumerate().rev() {
            self.spare.write(index * BLOCK_BYTES, block).map_err(Refusal::Flash)?;
        }
        if !self.spare.bytes().starts_with(bytes) {
            return Err(Refusal::Corrupt);
        }
        Ok(Committed { updater: self, version: header.version, model })
    }
}

#[must_use = "the old model runs until the switch"]
pub struct Committed<'a, S> {
    updater: &'a mut Updater<S>,
    version: u32,
    model: Verified,
}

impl<S> Committed<'_, S> {
    /// It takes no time, so inference need only be held off for this. The arena's state is then the old model's.
    pub fn switch(self, current: &mut Current<S>) {
        mem::swap(&mut current.slot, &mut self.updater.spare);
        (current.model, self.updater.running) = (Some(self.model), self.version);
    }
}
