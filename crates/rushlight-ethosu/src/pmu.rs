//! The NPU's performance counters.

use crate::registers::Registers;
use crate::{Fault, Product};

/// A U85 counts this many events at once, and a U55 or U65 half as many.
pub const MAX_EVENTS: usize = 8;

/// Something to count, by its number in Arm's manual. Those named here are the same on every product.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event(pub u16);

impl Event {
    pub const NONE: Self = Self(0);
    pub const CYCLE: Self = Self(17);
    pub const NPU_IDLE: Self = Self(32);
    pub const NPU_ACTIVE: Self = Self(35);
    pub const MAC_ACTIVE: Self = Self(48);
    pub const OUTPUT_ACTIVE: Self = Self(64);
    pub const WEIGHT_DECODER_ACTIVE: Self = Self(80);
    pub const SRAM_BEATS_READ: Self = Self(130);
    pub const SRAM_BEATS_WRITTEN: Self = Self(135);
    pub const EXTERNAL_BEATS_READ: Self = Self(386);
    pub const EXTERNAL_BEATS_WRITTEN: Self = Self(391);
}

const CONTROL: usize = 0x180;
const ENABLE: usize = 0x184;
const CYCLES: usize = 0x1a0;
const CYCLES_START_AND_STOP: usize = 0x1a8;
const COUNTS: usize = 0x300;
const EVENTS: usize = 0x380;

/// How far those registers are moved on a product, and how many events it counts.
fn layout(product: Product) -> (usize, usize) {
    if product == Product::U85 { (0x1000, MAX_EVENTS) } else { (0, MAX_EVENTS / 2) }
}

/// Totals over jobs, faulty ones included. Each job resets the NPU and its counters, so a driver adds
/// them up here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Counters {
    events: [Event; MAX_EVENTS],
    pub jobs: u32,
    /// Of the NPU's clock, from the start of each job until it is idle.
    pub cycles: u64,
    /// For each event, in the order given.
    pub counts: [u64; MAX_EVENTS],
}

impl Counters {
    /// Counts only jobs and cycles.
    pub const ZERO: Self =
        Self { events: [Event::NONE; MAX_EVENTS], jobs: 0, cycles: 0, counts: [0; MAX_EVENTS] };

    pub fn new(product: Product, events: &[Event]) -> Result<Self, Fault> {
        if events.len() > layout(product).1 {
            return Err(Fault::Refused("a U55 or U65 counts four events at most, and a U85 eight"));
        } else if events.iter().any(|event| event.0 >= 1 << 10) {
            return Err(Fault::Refused("an event's number must be below 1024"));
        }
        let mut counters = Self::ZERO;
        counters.events[..events.len()].copy_from_slice(events);
        Ok(counters)
    }

    /// For a driver to call after its reset, before it starts a job.
    pub fn arm(&self, registers: Registers, product: Product) {
        const CYCLE_COUNTER: u32 = 1 << 31;
        const COUNT_FROM_ZERO: u32 = 0b111;
        let (base, count) = layout(product);
        registers.write(base + CONTROL, COUNT_FROM_ZERO);
        for (index, event) in self.events.iter().take(count).enumerate() {
            registers.write(base + EVENTS + 4 * index, event.0.into());
        }
        let (start, stop) = (u32::from(Event::NPU_ACTIVE.0), u32::from(Event::NPU_IDLE.0));
        registers.write(base + CYCLES_START_AND_STOP, start | stop << 16);
        registers.write(base + ENABLE, CYCLE_COUNTER | ((1 << count) - 1));
    }

    /// For a driver to call when the job has ended, before any reset.
    pub fn collect(&mut self, registers: Registers, product: Product) {
        let (base, count) = layout(product);
        self.jobs = self.jobs.wrapping_add(1);
        self.cycles = self.cycles.wrapping_add(registers.read_pair(base + CYCLES));
        for (index, total) in self.counts.iter_mut().take(count).enumerate() {
            *total = total.wrapping_add(registers.read(base + COUNTS + 4 * index).into());
        }
        registers.write(base + CONTROL, 0);
    }
}
