//! Flash that can lose its power.

use std::cell::Cell;
use std::ops::Range;

use rushlight_update::{BLOCK_BYTES, Slot};

pub const SLOT_BYTES: usize = 64 * 1024;

/// How many more erases and writes succeed. The next is left half done, and those after it do nothing.
pub struct Power(pub Cell<i64>);

impl Power {
    pub fn on() -> Self {
        Self(Cell::new(i64::MAX))
    }
}

/// NOR flash, with pages of two sizes: a write only clears bits, and only once after an erase.
pub struct Flash<'a> {
    pub cells: &'a mut [u8],
    pub power: &'a Power,
}

impl<'a> Flash<'a> {
    pub fn pair(chip: &'a mut [u8], power: &'a Power) -> [Self; 2] {
        <[_; 2]>::from(chip.split_at_mut(SLOT_BYTES)).map(|cells| Self { cells, power })
    }

    fn change(&mut self, range: Range<usize>, target: impl Fn(usize) -> u8) -> Result<(), i32> {
        let left = self.power.0.replace(self.power.0.get() - 1);
        let mut draw = fastrand::Rng::with_seed(range.start as u64);
        for (index, cell) in self.cells[range].iter_mut().enumerate().filter(|_| left >= 0) {
            let reached = if left == 0 { draw.u8(..) | draw.u8(..) } else { 0xff };
            *cell = *cell & !reached | target(index) & reached;
        }
        if left > 0 { Ok(()) } else { Err(-5) }
    }
}

impl Slot for Flash<'_> {
    fn bytes(&self) -> &[u8] {
        self.cells
    }

    fn page(&self, offset: usize) -> Range<usize> {
        let bytes = if offset < 4096 { 1024 } else { 4096 };
        offset / bytes * bytes..(offset / bytes + 1) * bytes
    }

    fn erase(&mut self, page: Range<usize>) -> Result<(), i32> {
        assert_eq!(page, self.page(page.start));
        self.change(page, |_| 0xff)
    }

    fn write(&mut self, offset: usize, block: &[u8; BLOCK_BYTES]) -> Result<(), i32> {
        assert!(
            offset.is_multiple_of(BLOCK_BYTES) && self.cells[offset..][..BLOCK_BYTES] == [0xff; BLOCK_BYTES]
        );
        self.change(offset..offset + BLOCK_BYTES, |index| block[index])
    }
}
